"""Jobs for subagents. We cannot start one ourselves: we leave a job file, and the skill dispatches it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from eval_regression.files import write_atomically
from eval_regression.runners.base import Fault

MAX_ATTEMPTS = 3


@dataclass(frozen=True)
class SubagentJob:
    agent: str
    """`executor` or `grader`."""
    folder: Path
    model: str

    @property
    def file(self) -> Path:
        return self.folder / "job.md"

    @property
    def attempts(self) -> int:
        """How often it was handed out."""
        return len(list(self.folder.glob("attempt-*")))

    def request(self, render: Callable[[], str], problem: str) -> NoReturn:
        """Ask for the job, or give it up. `problem` says what is wrong with the last attempt's result."""
        if self.attempts >= MAX_ATTEMPTS:
            self.file.unlink(missing_ok=True)
            raise Fault(f"the {self.agent} failed {MAX_ATTEMPTS} times: {problem}")
        raise Pending(self, render, problem if self.attempts else "")


def forget_attempts(jobs: Path) -> None:
    """When a job is started again, what was handed out before may never have reached a subagent."""
    for attempt in list(jobs.glob("*/attempt-*")):
        attempt.unlink()


class Pending(Exception):
    """The trial cannot go on until a subagent has done this job."""

    def __init__(self, job: SubagentJob, render: Callable[[], str], sent_back: str) -> None:
        self.job = job
        self.sent_back = sent_back
        self._render = render

    def hand_out(self) -> None:
        """Write the job's files. Only the jobs of the next batch get this far."""
        reason = f"\n## Sent back\n\nThe last attempt was refused: {self.sent_back}\n" if self.sent_back else ""
        write_atomically(self.job.file, self._render() + reason)
        (self.job.folder / f"attempt-{self.job.attempts + 1}").touch()
