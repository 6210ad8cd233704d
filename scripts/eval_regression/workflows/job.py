"""What a job is, carrying one out headless, and how it ends."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from eval_regression.codec import digest, encode
from eval_regression.credentials import Mask
from eval_regression.engine.scheduler import DEFAULT_JOBS, Engine, Observer
from eval_regression.engine.spending import Meter, StopCause, Throttle
from eval_regression.engine.trials import Crew, TrialSource
from eval_regression.errors import Exit
from eval_regression.files import json_text, write_atomically
from eval_regression.reports.rendering import render_markdown
from eval_regression.reports.sections import Item, Section
from eval_regression.reports.wording import trials
from eval_regression.results.record import Run, RunCounts
from eval_regression.runners.kinds import RUNNERS
from eval_regression.selection.setup import Setup
from eval_regression.text import one_line, shown_path
from eval_regression.trial import Usage
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.crew import Scope, make_crew
from eval_regression.workflows.tally import Tally
from eval_regression.workspace.cache import TrialCache
from eval_regression.workspace.iteration import Iteration, resumed_or_new


@dataclass(frozen=True)
class Session:
    """The circumstances in which a job's trials were made."""

    iteration: Iteration
    source: TrialSource
    runner: str
    command: str
    """The one that goes on after a stop."""
    fallback: str = ""
    """Why the runner is not the one that the user would expect."""

    @property
    def meter(self) -> Meter:
        return self.source.meter

    @property
    def stopped(self) -> str:
        """Why trials that were wanted did not run, and how to go on; empty if all ran."""
        stop = self.meter.stop
        if stop is None:
            return ""
        if self.meter.resumable:
            return f"{stop.message}. To go on: {self.command}"
        return f"{stop.message}. Run it again{', without --fresh,' if ' --fresh' in self.command else ''} to go on."

    @property
    def paused(self) -> bool:
        return self.meter.stop is not None and self.meter.stop.cause is StopCause.TIME

    def notes(self, setup: Setup) -> Iterator[str]:
        """What a reader should know about the runner."""
        if self.fallback:
            yield self.fallback
        if RUNNERS[self.runner].in_session:
            yield "Subagents are not isolated: they could have read the evals or another version."
        reports_cost = RUNNERS[self.runner].reports_cost or self.meter.spent.cost_usd is not None
        if setup.choices.budget.max_cost_usd and not reports_cost:
            remedy = "" if setup.choices.budget.max_runs else "; use --max-runs"
            yield f"This runner reports no cost, so --max-cost-usd does not limit it{remedy}."


class Job(Protocol):
    """A frozen dataclass, so that it can be saved between steps."""

    @property
    def scope(self) -> Scope: ...

    def estimate(self) -> Answer:
        """The answer to --dry-run, and the price that the person is asked about."""

    def measure(self, engine: Engine) -> Any:
        """Ask for trials, and do nothing else: this is run again from its start after every pause."""

    def conclude(self, measured: Any, session: Session) -> Answer:
        """Write the results."""


@dataclass(frozen=True)
class OnOneTarget:
    setup: Setup

    @property
    def scope(self) -> Scope:
        return Scope.of(self.setup)


def carry_out(job: Job, tally: Tally, command: str) -> Answer:
    """Run the job to its end or to a stop, going on from where the same job stopped before."""
    scope = job.scope
    crew = make_crew(scope)
    crew.check(scope.cases)
    with resumed_or_new(scope.workspace, fingerprint(job)) as iteration:
        engine = make_engine(scope, crew, tally, iteration)
        tally.watch(engine, scope.budget)
        return finish(job, job.measure(engine), Session(iteration, engine.source, crew.name, command))


def finish(job: Job, measured: object, session: Session) -> Answer:
    answer = job.conclude(measured, session)
    if not session.meter.resumable:
        session.iteration.finish()
    return answer


def make_engine(scope: Scope, crew: Crew, observer: Observer, iteration: Iteration | None) -> Engine:
    """Without an iteration, an engine for a dry run."""
    meter = Meter(scope.budget, iteration.state / "spent.jsonl" if iteration else None)
    # Subagents' jobs are only files to us, and one thread keeps their order the same in every step.
    throttle = Throttle(1 if crew.kind.in_session else scope.budget.jobs or DEFAULT_JOBS)
    source = TrialSource(crew, TrialCache(scope.workspace), meter, throttle)
    fresh = (iteration.token if iteration else "dry run") if scope.setups[0].choices.fresh else ""
    return Engine(source, observer, fresh, dry=iteration is None)


def fingerprint(job: Job) -> str:
    """It leaves out the budget, which may change between two parts of one job."""
    return digest(type(job).__name__, job)


@dataclass(frozen=True)
class JobEnd:
    """How score, mutate and `init` end: with what they cost, a report and a JSON document."""

    target: str
    notes: tuple[str, ...] = ()
    runs: RunCounts = field(default_factory=RunCounts)
    spent: Usage = field(default_factory=Usage)
    stopped: str = ""
    paused: bool = False
    folder: Path | None = None
    """The iteration, if there is one."""
    written: tuple[Path, ...] = ()
    """The user's files that were changed."""

    @staticmethod
    def of(setup: Setup, session: Session, runs: Iterable[Run], notes: Iterable[str]) -> "JobEnd":
        notes, counts = (*setup.notes, *notes, *session.notes(setup)), RunCounts.of(runs)
        spent, folder = session.meter.spent, session.iteration.folder
        return JobEnd(setup.target.name, notes, counts, spent, session.stopped, session.paused, folder)

    @property
    def lines(self) -> list[str]:
        stop = [f"Stopped: {self.stopped}"] if self.stopped else []
        return [*stop, f"Trials: {trials(self.runs, self.spent)}"] if self.folder else []

    def answer(self, job: str, title: str, body: Sequence[Section], fields: Mapping[str, Any], code: Exit) -> Answer:
        """Also writes JOB.json and JOB-report.md. The document's fields may grow, but none may change."""
        notes = Section("Notes:", items=list(map(Item, self.notes)))
        common = {
            "format": 1,
            "target": self.target,
            "iteration_dir": self.folder and str(self.folder),
            "runs": encode(self.runs),
            "cost_usd": self.spent.cost_usd,
            "usage": {"spent": encode(self.spent)},
            "stopped": self.stopped or None,
            "paused": self.paused,
            "notes": list(self.notes),
        }
        title, sections, document = Mask()((title, tuple(filter(None, [*body, notes])), {**common, **fields}))
        paths = [f"Updated:      {shown_path(path)}" for path in self.written]
        if self.folder:
            report = self.folder / f"{job}-report.md"
            write_atomically(report, render_markdown("sections.md.j2", title=title, sections=sections))
            write_atomically(self.folder / f"{job}.json", json_text(document))
            paths.append(f"Full report:  {shown_path(report)}")
        blocks = [f"{one_line(title)}\n{'━' * 60}", *map(str, sections), "\n".join(paths)]
        return Answer("\n\n".join(filter(None, blocks)), document, code)
