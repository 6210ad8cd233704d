"""A folder of files, on disk or in git, that cannot be used to reach outside itself.

Paths are relative, with forward slashes; the empty path is the top.
"""

import os
import posixpath
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from eval_regression.errors import InputError
from eval_regression.limits import MIB, SUITE_FILE_BYTES, WAYS_TO_A_LINK


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool = False


class Tree(ABC):
    """Symbolic links are followed while they stay inside; one that leaves or dangles is as good as absent."""

    @abstractmethod
    def resolve(self, path: str) -> str | None:
        """The path without links, or None if nothing inside the tree is there."""

    @abstractmethod
    def _names(self, resolved: str) -> list[str] | None:
        """The sorted entries of a folder, or None for a file."""

    @abstractmethod
    def _file(self, resolved: str, limit: int) -> File | None:
        """The file, or None if it has more than `limit` bytes."""

    def is_dir(self, path: str) -> bool:
        resolved = self.resolve(path)
        return resolved is not None and self._names(resolved) is not None

    def is_file(self, path: str) -> bool:
        return self.resolve(path) is not None and not self.is_dir(path)

    def children(self, folder: str) -> list[str]:
        """The paths directly inside a folder, in order; none if it is no folder."""
        resolved = self.resolve(folder)
        names = None if resolved is None else self._names(resolved)
        return [posixpath.join(folder, name) for name in names or ()]

    def walk(self, folder: str = "") -> Iterator[str]:
        """Every file below a folder, in order. A link back to a folder on the way there is not followed."""
        top: tuple[str, ...] = (self.resolve(folder) or "",)
        pending = [(path, top) for path in reversed(self.children(folder))]
        followed: Counter[str] = Counter()
        while pending:
            path, above = pending.pop()
            resolved = self.resolve(path)
            if resolved is None:
                continue
            if self._names(resolved) is None:
                yield path
            elif resolved not in above and not is_within(above[-1], resolved):
                entry = posixpath.join(above[-1], posixpath.basename(path))
                followed[entry] += entry != resolved
                if followed[entry] > WAYS_TO_A_LINK:
                    raise InputError(f"{entry}: other links lead to this one in too many ways; remove some")
                pending += [(child, (*above, resolved)) for child in reversed(self.children(path))]

    def file(self, path: str, limit: int = SUITE_FILE_BYTES) -> File:
        resolved = self.resolve(path)
        if resolved is None or self._names(resolved) is not None:
            raise InputError(f"{path}: no such file inside the repository; check the path")
        file = self._file(resolved, limit)
        if file is None:
            raise InputError(f"{path}: goes over the size limit ({limit // MIB} MiB); split it or leave it out")
        return file

    def read(self, path: str) -> bytes:
        return self.file(path).content


class DiskTree(Tree):
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def resolve(self, path: str) -> str | None:
        if inside(path) is None:
            return None
        real = Path(os.path.realpath(self.root / path))
        if not real.is_relative_to(self.root) or not (os.path.isfile(real) or os.path.isdir(real)):  # noqa: PTH112, PTH113
            return None  # unlike Path's own tests, these also answer for a name that is too long
        parts = real.relative_to(self.root).parts
        return None if ".git" in parts else "/".join(parts)

    def _names(self, resolved: str) -> list[str] | None:
        folder = self.root / resolved
        return sorted(child.name for child in folder.iterdir()) if folder.is_dir() else None

    def _file(self, resolved: str, limit: int) -> File | None:
        path = self.root / resolved
        status = path.stat()
        return File(path.read_bytes(), bool(status.st_mode & 0o100)) if status.st_size <= limit else None


class NoFiles(Tree):
    def resolve(self, path: str) -> str | None:
        return None

    def _names(self, resolved: str) -> list[str] | None:
        return None

    def _file(self, resolved: str, limit: int) -> File | None:
        return None


def inside(path: str) -> str | None:
    """The relative path in its normal form, or None if it is absolute or climbs out."""
    normal = posixpath.normpath(path)
    if normal.startswith(("/", "../")) or normal == ".." or "\0" in normal:
        return None
    if os.name == "nt" and (PureWindowsPath(normal).anchor or ".." in PureWindowsPath(normal).parts):
        return None
    return "" if normal == "." else normal


def tree_path(path: Path, top: Path) -> str:
    """A path on disk, at or below `top`, as a tree names it."""
    return "/".join(path.relative_to(top).parts)


def is_within(path: str, folder: str) -> bool:
    """Whether the path is that folder or lies below it."""
    return not folder or path == folder or path.startswith(folder + "/")


def relative(path: str, folder: str) -> str:
    """The part of `path` below `folder`."""
    return path[len(folder) :].lstrip("/")
