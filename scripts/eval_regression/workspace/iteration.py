"""One `iteration-N` folder, and the state that lets an unfinished job go on in it."""

import filecmp
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from eval_regression.codec import digest
from eval_regression.config import claude_folder
from eval_regression.files import write_atomically
from eval_regression.messages import InputError
from eval_regression.workspace.cache import FOLDER, TrialCache, make_ignored

LOCK, _SNAPSHOT = ".lock", "skill-snapshot"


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
        """The subagents' files. Claude Code lets them write nothing below a `.claude` folder."""
        if ".claude" not in self.folder.parts and not self.folder.is_relative_to(claude_folder()):
            return self.folder / "jobs"
        return self._outside / self.folder.name / "jobs"

    @property
    def _outside(self) -> Path:
        """Named as the skills' permissions expect a workspace to be."""
        return Path(tempfile.gettempdir()).resolve() / f"eval-regression-{digest(self.token)}-workspace"

    @property
    def token(self) -> str:
        """Tells this iteration from every other, in any copy of the workspace."""
        return self.recall("token")

    def recall(self, name: str) -> str:
        with suppress(FileNotFoundError):
            return (self.state / name).read_text(encoding="utf-8", errors="replace")
        return ""

    def remember(self, name: str, value: str) -> None:
        write_atomically(self.state / name, value)

    def forget(self, *names: str) -> None:
        for name in names:
            (self.state / name).unlink(missing_ok=True)

    def make_jobs_private(self) -> None:
        """Call this before writing a job: the temporary folder is shared with other users."""
        if self.jobs.is_relative_to(self._outside):
            self._outside.mkdir(mode=0o700, exist_ok=True)

    def finish(self) -> None:
        self.forget("fingerprint")  # first, so that nobody resumes a half-cleared one
        self._share_snapshot()
        for folder in (self._outside, self.jobs, self.state):
            shutil.rmtree(folder, ignore_errors=True)

    def _share_snapshot(self) -> None:
        """Replace each file that the last snapshot has too with a hard link, where the file system has those."""
        mine = self.folder / _SNAPSHOT
        finished = [each.folder / _SNAPSHOT for each in iterations(self.folder.parent) if not each.state.exists()]
        last = next(filter(Path.is_dir, reversed(finished)), None)
        if last is None:
            return
        for file in list(mine.rglob("*")):
            twin = last / file.relative_to(mine)
            with suppress(OSError):
                if not twin.is_symlink() and filecmp.cmp(file, twin, shallow=False):
                    os.link(twin, self.state / "link")
                    (self.state / "link").replace(file)

    @contextmanager
    def held(self, wait_seconds: float = 0) -> Iterator[None]:
        """Keep other processes out. The system lets go when we die."""
        from filelock import FileLock, Timeout

        try:
            held = FileLock(self.folder / LOCK).acquire(timeout=max(wait_seconds, 0))
        except Timeout:
            raise InUse(f"{self.folder} is in use by another run; wait for that one to end") from None
        with held:
            yield


class InUse(InputError):
    """Another process holds the iteration."""


def iterations(workspace: Path) -> list[Iteration]:
    folders = (folder for folder in workspace.glob("iteration-*") if re.fullmatch(r"iteration-[0-9]+", folder.name))
    folders = (folder for folder in folders if not folder.is_symlink())
    return sorted(map(Iteration, folders), key=lambda iteration: iteration.number)


def new_iteration(workspace: Path) -> Iteration:
    """Take a number that was never used, even by an iteration that has since been deleted."""
    TrialCache(workspace).create()
    counter = workspace / FOLDER / "last-iteration"
    used = [iteration.number for iteration in iterations(workspace)]
    with suppress(FileNotFoundError, ValueError):
        used.append(int(counter.read_bytes()))
    for number in count(max(used, default=0) + 1):
        with suppress(FileExistsError):  # another run took it just now
            (workspace / f"iteration-{number}").mkdir()
            break
    write_atomically(counter, str(number))
    iteration = Iteration(workspace / f"iteration-{number}")
    make_ignored(workspace, iteration.folder)
    iteration.remember("token", os.urandom(8).hex())
    return iteration


def unfinished(workspace: Path, fingerprint: str) -> Iterator[Iteration]:
    """The iterations in which this same job is under way, the newest first."""
    return (each for each in reversed(iterations(workspace)) if each.recall("fingerprint") == fingerprint)


@contextmanager
def resumed_or_new(workspace: Path, fingerprint: str) -> Iterator[Iteration]:
    """Hold the iteration in which this same job was paused or killed, or else a new one."""
    with ExitStack() as stack:
        for iteration in unfinished(workspace, fingerprint):
            with suppress(InUse):
                stack.enter_context(iteration.held())
                if iteration.recall("fingerprint"):  # its owner may have finished just now
                    break
        else:
            iteration = new_iteration(workspace)
            stack.enter_context(iteration.held())
            iteration.remember("fingerprint", fingerprint)
        yield iteration
