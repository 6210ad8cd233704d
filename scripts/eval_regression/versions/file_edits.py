"""The old and the new content of each file that differs between two versions."""

from collections.abc import Iterator
from dataclasses import dataclass

from eval_regression.tree import is_within
from eval_regression.versions.version import Version


@dataclass(frozen=True)
class FileEdit:
    path: str
    """In the new version's staged folder."""
    old: bytes | None
    new: bytes | None


def file_edits(old: Version, new: Version) -> Iterator[FileEdit]:
    """A moved skill's files are compared with what they were before the move."""
    moves = {before: after for after, before in {**old.renamed, new.target: old.target}.items() if before != after}

    def today(path: str) -> str:
        folder = next((each for each in moves if is_within(path, each)), None)
        return path if folder is None else f"{moves[folder]}/{path[len(folder) :].lstrip('/')}".lstrip("/")

    earlier = {today(path): file.content for path, file in old.files.items()}
    for path in sorted({*earlier, *new.files}):
        before, after = earlier.get(path), new.files[path].content if path in new.files else None
        if before != after:
            yield FileEdit(path, before, after)
