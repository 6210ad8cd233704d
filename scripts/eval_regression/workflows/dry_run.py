"""--dry-run: what a job would pay for, found by running it until it first would."""

import math
from collections.abc import Callable, Mapping, Sequence

from eval_regression.codec import encode
from eval_regression.edit.untested import Untested
from eval_regression.engine.scheduler import DEFAULT_JOBS, Engine, Round
from eval_regression.engine.trials import Crew
from eval_regression.reports.wording import untested_lines
from eval_regression.selection.setup import Setup
from eval_regression.selection.suites import skip_reason
from eval_regression.text import counted, one_line
from eval_regression.trial import Usage
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.job import Scope, choose_in_session, make_crew, make_engine
from eval_regression.workflows.tally import TYPICAL_RUN_USD, Tally, price


def dry_run(setup: Setup, measure: Callable[[Engine], object]) -> Answer:
    batch = first_paid_round(setup, measure)
    if batch is None:
        return plan_answer(setup, None, 0, "", {"planned_regrades": 0})
    seconds = _seconds(setup, batch.runs, batch.each)
    time = "" if seconds is None else f", about {seconds:.0f} s"
    text = f"{batch.notice} {batch.label} would take {batch.cost}{time}.\nIt takes more if something looks broken."
    return plan_answer(setup, batch, batch.runs, text, {"planned_regrades": batch.regrades})


def expected_usd(plan: Answer) -> float:
    known = plan.document["estimated_cost_usd"]
    return float(plan.document["planned_runs"] * TYPICAL_RUN_USD if known is None else known)


def first_paid_round(setup: Setup, measure: Callable[[Engine], object]) -> Round | None:
    """None if the cache serves the whole job. Nothing is paid or written."""
    try:
        measure(make_engine(Scope.of(setup), _crew(setup), _Halting(), None))
    except _WouldPay as stop:
        return stop.batch
    return None


def plan_answer(setup: Setup, batch: Round | None, runs: int, text: str, figures: Mapping[str, int]) -> Answer:
    each = batch.each if batch else Usage(0, 0.0, 0.0)
    skipped = len(setup.cases) - len(setup.runnable)
    cases = counted(len(setup.runnable), "case") + (f", {skipped} more skipped" if skipped else "")
    crew = _crew(setup)
    blocked = {case.name: why for case in setup.cases if (why := skip_reason(case) or crew.runner(case).obstacle(case))}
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
    return make_crew(scope, choose_in_session(scope)[0] if setup.choices.in_steps else None)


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
    lines = [
        f"{size}, {price(runs, cost)}, and more if any looks broken.",
        *(f"  {each.text.splitlines()[0]}" for each in answers),
        *(f"Not tested: {line}" for line in untested_lines(untested)),
    ]
    return Answer("\n".join(lines), document)
