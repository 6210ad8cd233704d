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
    """The same as `old` if the file only gained or lost the right to be run."""
    former_path: str
    """In the old version's staged folder."""


def file_edits(old: Version, new: Version) -> Iterator[FileEdit]:
    """A moved skill's files are compared with what they were before the move."""
    moves = {before: after for after, before in {**old.renamed, new.target: old.target}.items() if before != after}

    def today(path: str) -> str:
        folder = next((each for each in moves if is_within(path, each)), None)
        return path if folder is None else f"{moves[folder]}/{path[len(folder) :].lstrip('/')}".lstrip("/")

    earlier = {today(path): path for path in old.files}
    for path in sorted({*earlier, *new.files}):
        before, after = old.files[earlier[path]] if path in earlier else None, new.files.get(path)
        if before != after:
            yield FileEdit(
                path, before.content if before else None, after.content if after else None, earlier.get(path, path)
            )
