"""A folder of files, on disk or in git, that nothing can reach out of. Paths are relative, and "" is the top."""

import os
import posixpath
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path, PureWindowsPath
from typing import TypeVar
from weakref import WeakKeyDictionary

from eval_regression.limits import MIB, SUITE_FILE_BYTES, WAYS_TO_A_LINK
from eval_regression.messages import InputError

T = TypeVar("T")


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool = False


RepoPath = str
StagedPath = str  # a file's place in the folder in which a version is staged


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
            if not self.is_dir(resolved):
                yield path
            elif resolved not in above and not is_within(above[-1], resolved):
                entry = posixpath.join(above[-1], posixpath.basename(path))
                followed[entry] += entry != resolved
                if followed[entry] > WAYS_TO_A_LINK:
                    raise InputError(f"{entry}: other links lead to this one in too many ways; remove some")
                pending += [(child, (*above, resolved)) for child in reversed(self.children(path))]

    def unignored(self, paths: Iterable[str]) -> list[str]:
        return list(paths)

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

    def text(self, path: str) -> bytes:
        """The content of a file, or nothing if it is absent, binary or too large for anyone to read as text."""
        resolved = self.resolve(path)
        file = None if resolved is None or self.is_dir(resolved) else self._file(resolved, SUITE_FILE_BYTES)
        return file.content if file and b"\0" not in file.content else b""


def per_tree(function: Callable[..., T]) -> Callable[..., T]:
    """Keep what a function of a tree and some paths returns, for as long as the tree lives."""
    known: WeakKeyDictionary[Tree, dict[tuple[Hashable, ...], T]] = WeakKeyDictionary()

    @wraps(function)
    def remembered(tree: Tree, *paths: Hashable) -> T:
        results = known.setdefault(tree, {})
        if paths not in results:
            results[paths] = function(tree, *paths)
        return results[paths]

    return remembered


class ListedTree(Tree):
    """A tree that is known by the sorted list of its files. A folder is worked out only when it is asked for."""

    def __init__(self, paths: Iterable[str], links: Collection[str] = ()) -> None:
        self.paths = sorted(paths)
        self.links: Collection[str] = links

    @cached_property
    def names(self) -> frozenset[str]:
        """Of all of its files and folders."""
        return frozenset("/".join(self.paths).split("/"))

    def ending(self, *suffixes: str) -> list[str]:
        return [path for path in self.paths if path.endswith(suffixes)]

    def _is_folder(self, path: str) -> bool:
        at = bisect_left(self.paths, path + "/")
        return not path or (at < len(self.paths) and self.paths[at].startswith(path + "/"))

    def is_dir(self, path: str) -> bool:
        resolved = self.resolve(path)
        return resolved is not None and self._is_folder(resolved)

    def _names(self, resolved: str) -> list[str] | None:
        if not self._is_folder(resolved):
            return None
        prefix, names = resolved and resolved + "/", set()
        at = bisect_left(self.paths, prefix)
        while at < len(self.paths) and self.paths[at].startswith(prefix):
            name, slash, _ = self.paths[at][len(prefix) :].partition("/")
            names.add(name)
            at = bisect_left(self.paths, f"{prefix}{name}0", at) if slash else at + 1  # "0" follows "/"
        return sorted(names)


class MemoryTree(ListedTree):
    def __init__(self, files: Mapping[str, File]) -> None:
        super().__init__(files)
        self._files = files

    def resolve(self, path: str) -> str | None:
        normal = inside(path)
        return normal if normal is not None and (normal in self._files or self._is_folder(normal)) else None

    def _file(self, resolved: str, limit: int) -> File | None:
        return self._files[resolved] if len(self._files[resolved].content) <= limit else None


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


def inside(path: str) -> str | None:
    """The relative path in its normal form, or None if it is absolute or climbs out."""
    normal = posixpath.normpath(path)
    if normal.startswith(("/", "../")) or normal == ".." or "\0" in normal:
        return None
    if os.name == "nt" and (PureWindowsPath(normal).anchor or ".." in PureWindowsPath(normal).parts):
        return None
    return "" if normal == "." else normal


def tree_path(path: Path, top: Path) -> str:
    return "/".join(path.relative_to(top).parts)


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


def relative(path: str, folder: str) -> str:
    return path[len(folder) :].lstrip("/")
