"""What a job is, choosing its crew, pricing it, carrying it out headless, and how it ends."""

import math
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, Protocol

from eval_regression.codec import digest, encode, picked
from eval_regression.credentials import Mask
from eval_regression.edit.findings import Untested
from eval_regression.engine.scheduler import DEFAULT_JOBS, Engine, Observer, Round
from eval_regression.engine.spending import Budget, Meter, StopCause, Throttle
from eval_regression.engine.trials import Crew, TrialSource
from eval_regression.files import json_text, write_atomically
from eval_regression.grading.judges import PlayedPerson
from eval_regression.messages import Exit, InputError, counted, one_line, shown_path
from eval_regression.reports.rendering import render_markdown
from eval_regression.reports.sections import Item, Section
from eval_regression.reports.summary import Answer
from eval_regression.reports.wording import trials, untested_lines
from eval_regression.results.record import Run, RunCounts
from eval_regression.runners.claude.sandbox import missing_tools
from eval_regression.runners.kinds import AGENTS, CLAUDE, COMMAND, RUNNERS, SUBAGENTS, Site
from eval_regression.runners.others.runner import shortcomings
from eval_regression.runners.subagent import Pending, SubagentRunner
from eval_regression.selection.setup import Setup
from eval_regression.suite.model import Case, Depth
from eval_regression.trial import Usage
from eval_regression.versions.git import Repository
from eval_regression.workflows.tally import TYPICAL_RUN_USD, Tally, price
from eval_regression.workspace.cache import TrialCache
from eval_regression.workspace.iteration import Iteration, resumed_or_new


@dataclass(frozen=True)
class Scope:
    """The targets of a job, which share its workspace and its budget. One command line gave the flags of all."""

    setups: tuple[Setup, ...]
    workspace: Path
    budget: Budget

    @staticmethod
    def of(setup: Setup) -> "Scope":
        return Scope((setup,), Path(setup.workspace), setup.choices.budget)

    @property
    def cases(self) -> list[Case]:
        return [case for setup in self.setups for case in setup.runnable]

    def crew(self, runner: str | None = None, jobs: Path | None = None) -> Crew:
        """Without a `runner`, the one that the user chose. --command takes the place of the default."""
        setup, options = self.setups[0], self.setups[0].choices.runner
        name = runner or options.runner or CLAUDE
        if name == COMMAND and not options.command:
            raise InputError("--runner command needs a program to run; add --command")
        if name in AGENTS and options.command:
            raise InputError(f"--runner {name} and --command each name the agent; drop one")
        hidden = _answer_keys(setup, self.workspace) if options.sandbox or name in AGENTS else ()
        site = Site(options, Path(setup.top), jobs or self.workspace, hidden, PlayedPerson)
        return Crew(COMMAND if options.command and name == CLAUDE else name, site, self.budget.max_cost_usd is not None)

    def engine(self, crew: Crew, observer: Observer, iteration: Iteration | None) -> Engine:
        """Without an iteration, an engine for a dry run."""
        meter = Meter(self.budget, iteration.state / "spent.jsonl" if iteration else None)
        # Subagents' jobs are only files to us, and one thread keeps their order the same in every step.
        throttle = Throttle(1 if crew.kind.in_session else self.budget.jobs or DEFAULT_JOBS)
        source = TrialSource(crew, TrialCache(self.workspace), meter, throttle)
        fresh = (iteration.token if iteration else "dry run") if self.setups[0].choices.fresh else ""
        return Engine(source, observer, fresh, dry=iteration is None)


def tools_warning(setup: Setup) -> str:
    """What the person should know first about the agent's rights; usually nothing."""
    options = setup.choices.runner
    if options.runner in AGENTS:
        return " ".join(shortcomings(AGENTS[options.runner](), setup.new, setup.runnable, options))
    if not options.is_claude:
        return "The sandbox does not confine this runner's agent, only headless Claude Code." if options.sandbox else ""
    tasks = (case.depth is Depth.FULL and not case.tests_triggering for case in setup.runnable)
    return missing_tools(setup.new, options) if setup.choices.draft or any(tasks) else ""


def _answer_keys(setup: Setup, workspace: Path) -> tuple[Path, ...]:
    """Every place that holds the evals or another version. A worktree keeps its history in another folder."""
    with Repository(Path(setup.top), plain=Path(setup.top)) as repository:
        history = Path(setup.top, repository.git("rev-parse", "--git-common-dir").strip())
    checkout = history.parent if history.name == ".git" else history
    evals = [Path(setup.choices.evals).resolve()] if setup.choices.evals else []
    return (Path(setup.top), checkout, workspace, *evals)


def choose_in_session(scope: Scope) -> tuple[str, str]:
    """The runner to use inside Claude Code, and a note if it is only a fallback."""
    options, cases = scope.setups[0].choices.runner, scope.cases
    hindrance = next(filter(None, map(_hindrance_to_subagents, scope.setups)), None)
    if options.runner == SUBAGENTS and hindrance:
        raise InputError(f"{hindrance}, or drop --runner subagents")
    if options.runner == SUBAGENTS:
        return SUBAGENTS, ""
    try:
        scope.crew().check(cases)
    except InputError as error:
        needs_headless = options.runner or options.command or any(each.choices.runner.sandbox for each in scope.setups)
        if needs_headless or hindrance or all(map(SubagentRunner(scope.workspace, options.model).obstacle, cases)):
            raise
        return SUBAGENTS, f"Subagents stood in for headless runs, because {error}."
    return options.runner or CLAUDE, ""


def _hindrance_to_subagents(setup: Setup) -> str | None:
    options = setup.choices.runner
    if setup.target.form:
        return f"subagents cannot load a {setup.target.form}; use `eval-regression run` in a terminal"
    for model in (options.model, setup.old.model, None if options.judge_command else options.judge_model):
        if model and not model.isalpha():
            return f"the Agent tool takes an alias such as sonnet, not {model}; give one"
    if not setup.workspace.endswith("-workspace") and ".eval-workspace" not in Path(setup.workspace).parts:
        return f"subagents may not write in {setup.workspace}; give --workspace a name that ends in -workspace"
    return None


@dataclass(frozen=True)
class Session:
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
        if self.fallback:
            yield self.fallback
        if RUNNERS[self.runner].in_session:
            yield "Subagents are not isolated: they could have read the evals or another version."
        reports_cost = RUNNERS[self.runner].reports_cost or self.meter.spent.cost_usd is not None
        if setup.choices.budget.max_cost_usd and not reports_cost:
            remedy = "" if setup.choices.budget.max_runs else "; use --max-runs"
            yield f"This runner reports no cost, so --max-cost-usd does not limit it{remedy}."


class Action(Enum):
    DISPATCH = "dispatch"
    CONTINUE = "continue"
    ASK = "ask"
    CHOOSE = "choose"
    NO_EVALS = "no-evals"


@dataclass(frozen=True)
class Step:
    """What the skill must do before the job can go on."""

    action: Action
    iteration: Path | None
    message: str = ""
    jobs: tuple[Pending, ...] = ()
    options: tuple[str, ...] = ()

    @property
    def then(self) -> str:
        return f"next {shlex.quote(str(self.iteration))}"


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
class OnOneTarget(Job):
    setup: Setup

    @property
    def scope(self) -> Scope:
        return Scope.of(self.setup)

    def estimate(self) -> Answer:
        return dry_run(self.setup, self.measure)


def carry_out(job: Job, tally: Tally, command: str) -> Answer:
    """Run the job to its end or to a stop, going on from where the same job stopped before."""
    scope = job.scope
    crew = scope.crew()
    crew.check(scope.cases)
    with resumed_or_new(scope.workspace, fingerprint(job)) as iteration:
        engine = scope.engine(crew, tally, iteration)
        tally.watch(engine, scope.budget)
        return finish(job, job.measure(engine), Session(iteration, engine.source, crew.name, command))


def finish(job: Job, measured: object, session: Session) -> Answer:
    answer = job.conclude(measured, session)
    if not session.meter.resumable:
        session.iteration.finish()
    return answer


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
    written: tuple[Path, ...] = ()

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
            **picked(self, "target", "runs", "paused", "notes"),
            "iteration_dir": self.folder and str(self.folder),
            "cost_usd": self.spent.cost_usd,
            "usage": {"spent": encode(self.spent)},
            "stopped": self.stopped or None,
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


def dry_run(setup: Setup, measure: Callable[[Engine], object]) -> Answer:
    batch = first_paid_round(setup, measure)
    if batch is None:
        return plan_answer(setup, None, 0, "", {"planned_regrades": 0})
    seconds = _seconds(setup, batch.runs, batch.each)
    time = "" if seconds is None else f", about {seconds:.0f} s"
    text = f"{batch.notice} {batch.label} would take {batch.cost}{time}.\nIt takes more if something looks broken."
    return plan_answer(setup, batch, batch.runs, text, {"planned_regrades": batch.regrades})


def first_paid_round(setup: Setup, measure: Callable[[Engine], object]) -> Round | None:
    """None if the cache serves the whole job. Nothing is paid or written."""
    try:
        measure(Scope.of(setup).engine(_crew(setup), _Halting(), None))
    except _WouldPay as stop:
        return stop.batch
    return None


def plan_answer(setup: Setup, batch: Round | None, runs: int, text: str, figures: Mapping[str, int]) -> Answer:
    each = batch.each if batch else Usage(0, 0.0, 0.0)
    skipped = len(setup.cases) - len(setup.runnable)
    cases = counted(len(setup.runnable), "case") + (f", {skipped} more skipped" if skipped else "")
    crew = _crew(setup)
    blocked = {case.name: why for case in setup.cases if (why := case.skip_reason or crew.runner(case).obstacle(case))}
    document = {
        "target": setup.target.name,
        "dry_run": True,
        "cases": len(setup.runnable),
        "planned_runs": runs,
        **figures,
        "cannot_run": [{"case": name, "reason": why} for name, why in blocked.items()],
        "estimated_cost_usd": None if each.cost_usd is None else runs * each.cost_usd,
        "estimated_seconds": _seconds(setup, runs, each),
    }
    if not (text := text.lstrip()):
        text = "0 runs planned." if blocked else "Every trial is cached: 0 runs planned."
    if runs and each.cost_usd is None and not setup.choices.runner.command:
        first, newline, rest = text.partition("\n")
        text = f"{first} At a typical ${TYPICAL_RUN_USD} a run, that is ${runs * TYPICAL_RUN_USD:.0f}.{newline}{rest}"
    lines = [f"Case {one_line(name, 60)} cannot run: {why}." for name, why in blocked.items()]
    return Answer("\n".join([f"{setup.target.name}: {cases}. {text}", *lines]), document)


def _crew(setup: Setup) -> Crew:
    scope = Scope.of(setup)
    return scope.crew(choose_in_session(scope)[0] if setup.choices.in_steps else None)


def _seconds(setup: Setup, runs: int, each: Usage) -> float | None:
    waves = math.ceil(runs / (setup.choices.budget.jobs or DEFAULT_JOBS))
    return None if each.seconds is None else waves * each.seconds


class _WouldPay(Exception):
    def __init__(self, batch: Round) -> None:
        self.batch = batch


class _Halting(Tally):
    def starting(self, batch: Round) -> None:
        raise _WouldPay(batch)


def dry_run_of_several(answers: Sequence[Answer], untested: Sequence[Untested]) -> Answer:
    targets = [each.document for each in answers]
    paying = [each for each in targets if each["planned_runs"]]
    runs = sum(each["planned_runs"] for each in targets)

    def total(name: str) -> float | None:
        """A target that has never run is priced like the others."""
        known = [each for each in paying if each[name] is not None]
        if not known:
            return None if paying else 0.0
        return float(runs * sum(each[name] for each in known) / sum(each["planned_runs"] for each in known))

    cost = total("estimated_cost_usd")
    document = {
        "dry_run": True,
        "cases": sum(each["cases"] for each in targets),
        "planned_runs": runs,
        "estimated_cost_usd": cost,
        "estimated_seconds": total("estimated_seconds"),
        "untested": encode(untested),
        "targets": targets,
    }
    size = f"{counted(len(targets), 'target')} would take {counted(runs, 'run')}"
    lines = [f"{size}, {price(runs, cost)}, and more if any looks broken."]
    lines += (f"  {each.text.splitlines()[0]}" for each in answers)
    lines += (f"Not tested: {line}" for line in untested_lines(untested))
    return Answer("\n".join(lines), document)
