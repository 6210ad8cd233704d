"""A folder of results. A report opens thousands, which `DiskTree`, resolving every path anew, is too slow for."""

import os
import re
import stat
from functools import cached_property
from pathlib import Path
from typing import Any

from eval_regression.errors import InputError
from eval_regression.files import parse_json
from eval_regression.limits import MIB, OUTPUT_BYTES

_LARGEST_FILE = 8 * OUTPUT_BYTES  # an agent's output grows when it is written as JSON


class Listing:
    """A link that leaves the workspace is as good as absent."""

    def __init__(self, path: str, workspace: Path, name: str = "") -> None:
        self.path = path
        self._workspace = workspace
        self._name = name

    @staticmethod
    def of(iteration: Path) -> "Listing":
        return Listing(str(iteration), iteration.resolve().parent)

    @cached_property
    def files(self) -> set[str]:
        return {entry.name for entry in self._entries if entry.is_file()}

    @cached_property
    def folders(self) -> set[str]:
        return {entry.name for entry in self._entries if entry.is_dir()}

    def child(self, name: str) -> "Listing":
        """One of `folders`."""
        return Listing(f"{self.path}{os.sep}{name}", self._workspace, self.place(name))

    def place(self, name: str) -> str:
        """The path from the iteration down, for messages."""
        return f"{self._name}/{name}" if self._name else name

    def read(self, name: str) -> bytes:
        path = f"{self.path}{os.sep}{name}"
        size = self._size(path)
        if size is None:
            raise InputError(f"{self.place(name)} is missing; restore it, or run it again")
        if size > _LARGEST_FILE:
            raise InputError(f"{self.place(name)}: goes over the size limit ({_LARGEST_FILE // MIB} MiB); cut it")
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(size)

    def json(self, name: str, *, unique_keys: bool = False) -> Any:
        return parse_json(self.read(name), self.place(name), unique_keys=unique_keys)

    @cached_property
    def _entries(self) -> list[os.DirEntry[str]]:
        with os.scandir(self.path) as entries:
            return [entry for entry in entries if not entry.is_symlink() or self._leads_inside(entry.path)]

    def _size(self, path: str) -> int | None:
        """None unless it is a regular file."""
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            return None
        if stat.S_ISLNK(status.st_mode) and self._leads_inside(path):
            status = Path(path).stat()
        return status.st_size if stat.S_ISREG(status.st_mode) else None

    def _leads_inside(self, link: str) -> bool:
        return os.path.exists(link) and Path(link).resolve().is_relative_to(self._workspace)  # noqa: PTH110


def natural(name: str) -> list[str]:
    """A sort key that puts `eval-2` before `eval-10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split("([0-9]+)", name)]
