"""A folder of results, listed once. A report opens thousands, and `DiskTree` resolves every path anew."""

import os
import re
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
        self.name = name
        """Its path below the iteration, for messages."""
        self._workspace = workspace
        self.files: set[str] = set()
        self.folders: set[str] = set()
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.is_symlink() and not self._leads_inside(entry.path):
                    continue
                if entry.is_file():
                    self.files.add(entry.name)
                elif entry.is_dir():
                    self.folders.add(entry.name)

    @staticmethod
    def of(iteration: Path) -> "Listing":
        return Listing(str(iteration), iteration.resolve().parent)

    def child(self, name: str) -> "Listing":
        return Listing(f"{self.path}{os.sep}{name}", self._workspace, self.place(name))

    def place(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name

    def run_folders(self) -> list[str]:
        """`run-1`, `run-2` and so on, in order."""
        return sorted((name for name in self.folders if re.fullmatch("run[-_]?[0-9]+", name)), key=natural)

    def read(self, name: str) -> bytes:
        if name not in self.files:
            raise InputError(f"{self.place(name)} is missing; restore it, or run it again")
        with open(f"{self.path}{os.sep}{name}", "rb", buffering=0) as file:  # noqa: PTH123
            if os.fstat(file.fileno()).st_size > _LARGEST_FILE:
                raise InputError(f"{self.place(name)}: goes over the size limit ({_LARGEST_FILE // MIB} MiB); cut it")
            return file.read()

    def json(self, name: str, *, unique_keys: bool = False) -> Any:
        return parse_json(self.read(name), self.place(name), unique_keys=unique_keys)

    def _leads_inside(self, link: str) -> bool:
        return os.path.exists(link) and Path(link).resolve().is_relative_to(self._workspace)  # noqa: PTH110


def natural(name: str) -> list[str]:
    """A sort key that puts `eval-2` before `eval-10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split("([0-9]+)", name)]
