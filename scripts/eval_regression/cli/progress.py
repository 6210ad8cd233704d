"""Progress on stderr: a live bar on a terminal, plain lines anywhere else."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from eval_regression.cli.console import note, safe
from eval_regression.engine.scheduler import Observer, Round
from eval_regression.engine.trials import Request
from eval_regression.results.record import Run
from eval_regression.text import one_line
from eval_regression.trial import Ending

if TYPE_CHECKING:
    from rich.progress import Progress


@contextmanager
def showing_progress() -> Iterator[Observer]:
    if not sys.stderr.isatty() or os.environ.get("CI"):
        yield _Lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        yield _Bar(bar)


class _Lines:
    """A job may ask for its trials a few at a time, so each label and notice is said once, and the count grows."""

    def __init__(self) -> None:
        self._done = self._asked = self._total = 0
        self._said: set[str] = set()

    def starting(self, batch: Round) -> None:
        self._asked += 0 if batch.forecast else batch.runs + batch.regrades
        self._total = self._asked + batch.to_come
        news = {batch.label, batch.notice} - self._said
        self._said |= news
        if batch.notice in news and batch.notice:
            self._print(batch.notice)
        if batch.label in news:
            self._print(f"{batch.label}: {replace(batch, runs=batch.runs + batch.to_come).cost}")

    def finished(self, request: Request, run: Run) -> None:
        self._done += 1
        self._print(f"  [{self._done}/{max(self._done, self._total)}] {_outcome(request, run)}")

    def _print(self, text: str) -> None:
        note(text)


class _Bar(_Lines):
    def __init__(self, bar: "Progress") -> None:
        super().__init__()
        self._bar = bar
        self._task = bar.add_task("Starting", total=None)

    def starting(self, batch: Round) -> None:
        super().starting(batch)
        self._bar.update(self._task, total=self._total, description=batch.label)

    def finished(self, request: Request, run: Run) -> None:
        self._bar.advance(self._task)
        if run.trial.ending is not Ending.FINISHED:
            self._print(f"  {_outcome(request, run)}")

    def _print(self, text: str) -> None:
        self._bar.console.out(safe(text), highlight=False)


def _outcome(request: Request, run: Run) -> str:
    trial, name = run.trial, one_line(request.case.name, 50) + (f" ({request.label})" if request.label else "")
    if trial.ending is not Ending.FINISHED:
        return f"{name}: {trial.ending.value} ({one_line(trial.problem, 120)})"
    return f"{name}: {sum(grade.passed for grade in trial.grades.values())} of {len(trial.grades)} passed"
