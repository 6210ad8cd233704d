"""A job under way: a live bar on a terminal, plain lines anywhere else, and steps for the model that conducts."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from eval_regression.cli.console import agrees, note, safe
from eval_regression.codec import picked
from eval_regression.engine.scheduler import Round
from eval_regression.engine.spending import StopCause
from eval_regression.engine.trials import Request
from eval_regression.files import own_text
from eval_regression.messages import one_line
from eval_regression.results.record import Run
from eval_regression.workflows.job import Action, Step
from eval_regression.workflows.tally import Tally, allowance_after_a_yes

if TYPE_CHECKING:
    from rich.progress import Progress

_PLUGIN = "eval-regression"


def step_text(step: Step) -> str:
    lines = [f"STEP: {step.action.value}"]
    if step.message:
        lines.append(f"{'ASK' if step.action in (Action.ASK, Action.CHOOSE) else 'TELL'}: {step.message}")
    for number, job in enumerate(step_json(step)["jobs"], 1):
        lines.append(f"JOB {number}: subagent_type={job['subagent_type']} model={job['model']} prompt={job['prompt']}")
        if job["sent_back"]:
            lines.append(f"  sent back: {one_line(job['sent_back'], 300)}")
    if step.action is Action.NO_EVALS:
        lines.append(own_text(__file__, "no_evals.md"))
    elif step.action is Action.CHOOSE:
        lines += [f"OPTION: {one_line(option)}" for option in step.options]
    elif step.action is Action.ASK:
        lines += [f"IF YES: {step.then} --yes", f"IF NO: {step.then} --stop"]
    else:
        lines.append(f"THEN: {step.then}")
    return "\n".join(lines)


def step_json(step: Step) -> dict[str, Any]:
    return {
        "step": step.action.value,
        "iteration_dir": str(step.iteration) if step.iteration else None,
        **picked(step, "message", "options"),
        "jobs": [
            {"subagent_type": f"{_PLUGIN}:{it.job.agent}", "model": it.job.model, "prompt": str(it.job.file)}
            | {"sent_back": it.sent_back or None}
            for it in step.jobs
        ],
    }


@contextmanager
def showing_progress(allowed_usd: float) -> Iterator[Tally]:
    if not sys.stderr.isatty() or os.environ.get("CI"):
        yield _Lines(allowed_usd)
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        yield _Bar(bar, allowed_usd)


class _Lines(Tally):
    """A job may ask for its trials a few at a time, so each label and notice is said once, and the count grows."""

    def __init__(self, allowed_usd: float) -> None:
        super().__init__(allowed_usd)
        self._done = self._regrades = self._to_do = 0
        self._said: set[str] = set()

    def starting(self, batch: Round) -> None:
        news = {batch.label, batch.notice} - self._said
        self._said |= news
        if batch.notice in news and batch.notice:
            self._print(batch.notice)
        if batch.label in news:
            self._print(f"{batch.label}: {replace(batch, runs=batch.runs + batch.to_come).cost}")
        super().starting(batch)
        self._regrades += batch.regrades
        self._to_do = self.total - self.earlier + self._regrades

    def finished(self, request: Request, run: Run) -> None:
        self._done += 1
        self._print(f"  [{self._done}/{max(self._done, self._to_do)}] {_outcome(request, run)}")

    def _print(self, text: str) -> None:
        note(text)


class _Bar(_Lines):
    def __init__(self, bar: "Progress", allowed_usd: float) -> None:
        super().__init__(allowed_usd)
        self._bar = bar
        self._task = bar.add_task("Starting", total=None)

    def starting(self, batch: Round) -> None:
        super().starting(batch)
        self._bar.update(self._task, total=self._to_do, description=batch.label)

    def finished(self, request: Request, run: Run) -> None:
        self._bar.advance(self._task)
        if not run.trial.finished:
            self._print(f"  {_outcome(request, run)}")

    def ask(self, question: str, usd: float) -> None:
        self._bar.stop()
        if agrees(question):
            self.allowed_usd = allowance_after_a_yes(usd)
        else:
            self._engine.meter.halt(StopCause.PERSON, "stopped at your request")
        self._bar.start()

    def _print(self, text: str) -> None:
        self._bar.console.out(safe(text), highlight=False)


def _outcome(request: Request, run: Run) -> str:
    trial, name = run.trial, one_line(request.case.name, 50) + (f" ({request.label})" if request.label else "")
    if not trial.finished:
        return f"{name}: {trial.ending.value} ({one_line(trial.problem, 120)})"
    return f"{name}: {sum(grade.passed for grade in trial.grades.values())} of {len(trial.grades)} passed"
