"""`run --changed`: the jobs of several targets as one, with one budget and one bound on false alarms.

Each target keeps its own workspace, so its trials serve a later `run` or `blame` of that target alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from eval_regression.codec import encode
from eval_regression.engine.scheduler import Engine
from eval_regression.engine.spending import Budget
from eval_regression.engine.trials import TrialSource
from eval_regression.reports.combined import combined_json, combined_summary, save_combined
from eval_regression.reports.wording import untested_lines
from eval_regression.results.combined import Combined
from eval_regression.results.gate import Gate
from eval_regression.results.record import Untested
from eval_regression.results.result import Result
from eval_regression.selection.change import Change
from eval_regression.selection.setup import Setup
from eval_regression.text import counted, timestamp
from eval_regression.verdict.evidence import Policy
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.blame.job import Blame
from eval_regression.workflows.comparison.job import Comparison, blame_command
from eval_regression.workflows.crew import ChosenCrew
from eval_regression.workflows.drafting.for_edit import WithDrafts
from eval_regression.workflows.dry_run import dry_run
from eval_regression.workflows.job import Session
from eval_regression.workspace.cache import TrialCache
from eval_regression.workspace.combined import link_to_plan
from eval_regression.workspace.iteration import new_iteration

Part = Comparison | Blame | WithDrafts


@dataclass(frozen=True)
class Plan:
    setup: Setup
    parts: tuple[Part, ...]
    gate: Gate
    budget_for_each: Budget
    unreached: tuple[str, ...] = ()

    @property
    def running(self) -> list[Part]:
        """None while any target is broken: nothing is paid for until that is mended."""
        is_broken = any(part.setup.breaks for part in self.parts)
        return [part for part in self.parts if part.setup.needs_trials and not is_broken]

    @property
    def needs_trials(self) -> bool:
        return bool(self.running)

    def measure(self, engine: Engine) -> list[tuple[Any, TrialSource]]:
        sources = [self._source(engine, number, part.setup) for number, part in enumerate(self.running)]
        parts = [(source, part.measure) for source, part in zip(sources, self.running, strict=True)]
        measured: list[Any] = engine.side_by_side(parts)
        for meter in (source.meter for source in sources):
            if meter.stop and meter.resumable:
                engine.meter.halt(meter.stop.cause, meter.stop.message)
        return list(zip(measured, sources, strict=True))

    def conclude(self, measured: Sequence[tuple[Any, TrialSource]], session: Session) -> Answer:
        answers, moment = [], timestamp()
        for part, (found, source) in zip(self.running, measured, strict=True):
            iteration = new_iteration(Path(part.setup.workspace))
            judge = cast(ChosenCrew, source.crew).judge_name(part.setup.runnable)
            own = replace(session, iteration=iteration, meter=source.meter, judge=judge, moment=moment)
            answers.append(part.conclude(found, own))
            link_to_plan(iteration.folder, session.iteration.folder)
            iteration.finish()
        combined = replace(self._combined(answers), spent=session.meter.spent, folder=session.iteration.folder)
        save_combined(combined, session.iteration.folder)
        return self._answer(combined)

    def unchanged(self) -> Answer:
        waiting = (part.setup.target.path or "." for part in self.parts if part.setup.needs_trials)
        held = tuple(Untested(path, "it was not run, because another target is broken") for path in waiting)
        combined = self._combined([])
        return self._answer(replace(combined, outside=(*combined.outside, *held)))

    def _source(self, engine: Engine, number: int, setup: Setup) -> TrialSource:
        cache, crew = TrialCache(Path(setup.workspace)), cast(ChosenCrew, engine.source.crew).for_target(setup)
        if not engine.dry:
            cache.create()
            if crew is not engine.source.crew:
                crew.check(setup.runnable)
        meter = engine.meter.part(str(number), self.budget_for_each)
        return TrialSource(crew, cache, meter, setup.choices.runner.timeout, engine.throttle)

    def _combined(self, answers: Sequence[Answer]) -> Combined:
        idle = [part.unchanged() for part in self.parts if not part.setup.needs_trials]
        results = (each.result for each in (*answers, *idle) if isinstance(each.result, Result))
        setup, targets = self.setup, tuple(sorted(results, key=lambda result: result.header.path))
        return Combined(targets, setup.base or "", setup.untested, self.unreached, setup.notes, gate=self.gate)

    def _answer(self, combined: Combined) -> Answer:
        commands = {part.setup.target.path: blame_command(part.setup) for part in self.parts}
        return Answer(combined_summary(combined, commands), combined_json(combined), combined.exit(), combined)


def plan_change(
    change: Change, make_part: Callable[[Setup, Policy], Part], policy: Policy, gate: Gate, total: Budget | None
) -> Plan:
    """The user's budget is for the whole plan, unless there is a `total` besides."""
    whole, each = change.whole, Budget()
    if total:
        each = whole.choices.budget
        whole = replace(whole, choices=replace(whole.choices, budget=replace(total, jobs=each.jobs)))
    share = replace(policy, alpha=policy.alpha / max(1, sum(setup.needs_trials for setup in change.targets)))
    unbudgeted = (replace(setup, choices=replace(setup.choices, budget=Budget())) for setup in change.targets)
    return Plan(whole, tuple(make_part(setup, share) for setup in unbudgeted), gate, each, change.unreached)


def dry_run_all(plan: Plan) -> Answer:
    answers = [dry_run(part) for part in plan.running]
    targets = [each.document for each in answers]
    paying = [each for each in targets if each["planned_runs"]]
    runs = sum(each["planned_runs"] for each in targets)

    def total(name: str) -> float | None:
        """A target that has never run is priced like the others."""
        known = [each for each in paying if each[name] is not None]
        if not known:
            return None if paying else 0.0
        return float(runs * sum(each[name] for each in known) / sum(each["planned_runs"] for each in known))

    cost, untested = total("estimated_cost_usd"), plan.setup.untested
    document = {
        "dry_run": True,
        "cases": sum(each["cases"] for each in targets),
        "planned_runs": runs,
        "estimated_cost_usd": cost,
        "estimated_seconds": total("estimated_seconds"),
        "untested": encode(untested),
        "targets": targets,
    }
    price = "cost unknown" if cost is None else f"about ${cost:.2f}"
    lines = [
        f"{counted(len(targets), 'target')} would take {counted(runs, 'run')}, {price}, and more if any looks broken.",
        *(f"  {each.text.splitlines()[0]}" for each in answers),
        *(f"Not tested: {line}" for line in untested_lines(untested)),
    ]
    return Answer("\n".join(lines), document)
