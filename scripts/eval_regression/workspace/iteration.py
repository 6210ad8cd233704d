"""One `iteration-N` folder, and the state that lets an unfinished job go on in it."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from eval_regression.errors import InputError
from eval_regression.files import write_atomically
from eval_regression.workspace import cache
from eval_regression.workspace.location import make_ignored


@dataclass(frozen=True)
class Iteration:
    folder: Path

    @property
    def number(self) -> int:
        return int(self.folder.name.rpartition("-")[2])

    @property
    def state(self) -> Path:
        """Exists only until the job is done."""
        return self.folder / ".state"

    @property
    def jobs(self) -> Path:
        return self.folder / "jobs"

    @property
    def token(self) -> str:
        """Tells this iteration from every other, in any copy of the workspace."""
        return self.recall("token")

    def recall(self, name: str) -> str:
        with suppress(FileNotFoundError):
            return (self.state / name).read_text(encoding="utf-8")
        return ""

    def remember(self, name: str, value: str) -> None:
        write_atomically(self.state / name, value)

    def finish(self) -> None:
        (self.state / "fingerprint").unlink(missing_ok=True)  # first, so that nobody resumes a half-cleared one
        shutil.rmtree(self.state, ignore_errors=True)
        shutil.rmtree(self.jobs, ignore_errors=True)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other processes out. The system lets go when we die."""
        from filelock import FileLock, Timeout

        try:
            held = FileLock(self.folder / ".lock").acquire(timeout=0)
        except Timeout:
            raise InUse(f"{self.folder} is in use by another run; wait for that one to end") from None
        with held:
            yield


class InUse(InputError):
    """Another process holds the iteration."""


def iterations(workspace: Path) -> list[Iteration]:
    """The oldest first."""
    folders = (folder for folder in workspace.glob("iteration-*") if re.fullmatch(r"iteration-[0-9]+", folder.name))
    folders = (folder for folder in folders if not folder.is_symlink())
    return sorted(map(Iteration, folders), key=lambda iteration: iteration.number)


def new_iteration(workspace: Path) -> Iteration:
    """Take a number that was never used, even by an iteration that has since been deleted."""
    cache.TrialCache(workspace).create()
    counter = workspace / cache.FOLDER / "last-iteration"
    used = [iteration.number for iteration in iterations(workspace)]
    with suppress(FileNotFoundError, ValueError):
        used.append(int(counter.read_bytes()))
    number = max(used, default=0) + 1
    while not _claim(workspace / f"iteration-{number}"):
        number += 1
    write_atomically(counter, str(number))
    iteration = Iteration(workspace / f"iteration-{number}")
    make_ignored(workspace, iteration.folder)
    iteration.remember("token", os.urandom(8).hex())
    return iteration


@contextmanager
def resumed_or_new(workspace: Path, fingerprint: str) -> Iterator[Iteration]:
    """Hold the iteration in which this same job was paused or killed, or else a new one."""
    with ExitStack() as stack:
        for iteration in reversed(iterations(workspace)):
            if iteration.recall("fingerprint") == fingerprint:
                with suppress(InUse):
                    stack.enter_context(iteration.held())
                    if iteration.recall("fingerprint"):  # its owner may have finished just now
                        break
        else:
            iteration = new_iteration(workspace)
            stack.enter_context(iteration.held())
            iteration.remember("fingerprint", fingerprint)
        yield iteration


def _claim(folder: Path) -> bool:
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    return True
