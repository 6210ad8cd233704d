"""The targets of a run as one job, with one budget and one bound on false alarms. Each keeps its own workspace."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from eval_regression.codec import UNHASHED
from eval_regression.credentials import Mask
from eval_regression.edit.findings import Why
from eval_regression.edit.reached import RepositoryEdit
from eval_regression.engine.identity import case_hash, full_case_hash
from eval_regression.engine.scheduler import Engine
from eval_regression.engine.spending import Budget
from eval_regression.engine.trials import TrialSource
from eval_regression.messages import InputError, program, shown_path, timestamp
from eval_regression.reports.save import result_json, save_plan, save_reports
from eval_regression.reports.summary import Answer
from eval_regression.results.record import CaseRecord, Header, Run
from eval_regression.results.result import Gate, Overall, Result
from eval_regression.runners.claude.runner import rehearse
from eval_regression.runners.kinds import AGENTS, CLAUDE, SUBAGENTS
from eval_regression.selection.choices import Choices, default_workspace, refuse_orphans
from eval_regression.selection.setup import Setup, beyond_any_target, called, set_up_comparison, set_up_target
from eval_regression.selection.suites import NoneChosen
from eval_regression.suite.model import NoCases
from eval_regression.trend.from_results import record_comparison
from eval_regression.verdict.evidence import Policy
from eval_regression.versions.targets import Target
from eval_regression.workflows.blame.job import Searched, search_causes, with_causes
from eval_regression.workflows.comparison.job import compare, decide_comparison, decide_without_trials, keep_reads
from eval_regression.workflows.drafting.for_edit import Reading, keep, read_edit
from eval_regression.workflows.job import Scope, Session, dry_run, dry_run_of_several
from eval_regression.workspace.cache import TrialCache
from eval_regression.workspace.iteration import iterations, new_iteration
from eval_regression.workspace.layout import link_to_plan, save_metadata, write_record, write_snapshot
from eval_regression.workspace.read import Listing, read_own, saved_header


@dataclass(frozen=True)
class Measured:
    reading: Reading
    cases: Sequence[CaseRecord]
    searched: Searched
    source: TrialSource


@dataclass(frozen=True)
class Stages:
    setup: Setup
    policy: Policy
    gate: Gate = field(default_factory=Gate)
    record_trend: bool = True
    blames: bool = False
    earlier: tuple[CaseRecord, ...] = ()
    """The trials of a comparison on subagents, which a headless job cannot replay."""

    @property
    def blame_command(self) -> str:
        choices = self.setup.choices
        return Mask()(f"{program()} {shlex.join(['blame', *filter(None, [choices.target]), *choices.replay])}")

    def measure(self, engine: Engine, alone: bool = False) -> Measured:
        reading = read_edit(engine, self.setup, alone)
        setup = reading.setup
        policy = replace(self.policy, name_all=True) if self.blames else self.policy
        cases = self.earlier or compare(engine, setup, policy, reading.claims or ())
        confirmed = policy.confirm and not self.earlier  # another runner has to show the drop for itself
        searched = search_causes(engine, setup.edit, policy, cases, confirmed) if self.blames else Searched()
        return Measured(reading, cases, searched, engine.source)

    def conclude(self, measured: Measured, session: Session, moment: str) -> Result:
        """Write the iteration's files and the trend's history. All targets of a plan have one `moment`."""
        reading, setup, folder = measured.reading, measured.reading.setup, session.iteration.folder
        session = replace(session, source=measured.source, runner=SUBAGENTS if self.earlier else session.runner)
        result = decide_comparison(setup, self.policy, measured.cases, session, claims=reading.claims, timestamp=moment)
        result = self._blamed(result, measured.searched)
        keep(reading, result, folder)
        write_snapshot(folder, setup.old)
        write_record(folder, result.record)
        result = result.with_header(untested=(*result.header.untested, *keep_reads(setup, result.record)))
        # Drafted cases come and go with the edit, so they make no trend.
        if self.record_trend and not (setup.choices.draft or result.header.stopped):
            result = self._recorded(result)
        save_metadata(result, folder)
        save_reports(result, folder)
        return result.with_gate(self.gate)

    def without_trials(self) -> Result:
        return self._blamed(decide_without_trials(self.setup, self.policy), Searched()).with_gate(self.gate)

    def save_break(self) -> Result:
        iteration = new_iteration(Path(self.setup.workspace))
        result = replace(self.without_trials(), folder=iteration.folder).with_header(iteration=iteration.number)
        save_metadata(result, iteration.folder)
        save_reports(result, iteration.folder)
        iteration.finish()
        return result

    def _blamed(self, result: Result, searched: Searched) -> Result:
        return with_causes(result, self.setup, searched) if self.blames else result

    def _recorded(self, result: Result) -> Result:
        """A verdict that was paid for is not withheld because the history cannot be written."""
        try:
            record_comparison(Path(self.setup.top), result_json(result))
        except (InputError, OSError) as error:
            return result.with_header(notes=(*result.header.notes, f"The trend was not recorded: {error}"))
        return result


_Staging = Callable[[Setup, Policy], Stages]


def after_latest(job: Stages, *, own_policy: bool) -> Stages:
    """Take over the latest comparison's runner and intent and, unless the user has an `own_policy`, its policy."""
    setup = job.setup
    latest = None if setup.choices.fresh else _latest(setup)
    if latest is None:
        return job
    folder, header = latest
    if header.old.content_hash != setup.sides[0].content_hash:
        again = (*setup.choices.again, f"--base={header.base}")
        setup = set_up_comparison(replace(setup.choices, base=header.base, again=again))
    if header.intent and not setup.choices.intent:
        was_given = "--intent" in (header.arguments or "")  # or else --base brings it from the commits
        again = (*setup.choices.again, *([f"--intent={header.intent}"] if was_given else []))
        setup = replace(setup, choices=replace(setup.choices, intent=header.intent, again=again))
    job = replace(job, setup=setup, policy=job.policy if own_policy else header.policy)
    runner = setup.choices.runner
    if runner.runner or runner.command or header.runner not in (CLAUDE, SUBAGENTS, *AGENTS):
        return job
    if setup.choices.in_steps or header.runner in AGENTS:
        choices = replace(setup.choices, runner=replace(runner, runner=header.runner))
        return replace(job, setup=replace(setup, choices=choices))
    if header.runner == SUBAGENTS and job.policy == header.policy and runner.model in (None, header.new.model):
        return replace(job, earlier=_trials(folder, setup))
    return job


def _latest(setup: Setup) -> tuple[Listing, Header] | None:
    """With nothing uncommitted and no --base, a comparison of this version with any commit will do."""
    old, new = (side.content_hash for side in setup.sides)
    any_base = setup.unchanged and not setup.choices.base
    for iteration in reversed(iterations(Path(setup.workspace))):
        if header := saved_header(iteration.folder):
            fits = header.old.content_hash != new if any_base else header.old.content_hash == old
            if fits and header.new.content_hash == new and not header.stopped:
                return Listing.of(iteration.folder), header
    return None


def _trials(folder: Listing, setup: Setup) -> tuple[CaseRecord, ...]:
    """The saved trials of today's cases, or none if a case has changed since."""
    with suppress(InputError, KeyError):
        saved = {(each.case.id, each.content_hash): each for each in read_own(folder).cases}
        records = [(case, saved[case.id, case_hash(case)]) for case in setup.runnable]
        if all(each.full_hash in ("", full_case_hash(case)) for case, each in records):
            return tuple(CaseRecord(case, _reused(each.old), _reused(each.new)) for case, each in records)
    return ()


def _reused(runs: tuple[Run, ...]) -> tuple[Run, ...]:
    return tuple(replace(run, reused=True) for run in runs)


_ALL = Target("all-changed", "", "")


@dataclass(frozen=True)
class Plan:
    targets: tuple[Stages, ...]
    whole: Overall
    """What is known before anything runs. It has no targets yet."""
    workspace: str
    budget: Budget = field(metadata={UNHASHED: True})
    """For all targets together. Each may have one of its own besides."""

    @staticmethod
    def of(target: Stages) -> "Plan":
        return Plan((target,), Overall(alone=True), target.setup.workspace, target.setup.choices.budget)

    @property
    def running(self) -> list[Stages]:
        """None while any target is broken: nothing is paid for until that is mended."""
        is_broken = any(each.setup.breaks for each in self.targets)
        return [each for each in self.targets if each.setup.needs_trials and not is_broken]

    @property
    def scope(self) -> Scope:
        return Scope(tuple(each.setup for each in self.running), Path(self.workspace), self.budget)

    def rehearsed(self) -> "Plan":
        """With the breaks that show once the agent is started, which takes no model."""

        def tried(setup: Setup) -> Setup:
            breaks = rehearse(setup.edit, setup.runnable, setup.choices.runner) if setup.needs_trials else ()
            return replace(setup, breaks=breaks, untested=()) if breaks else setup

        return replace(self, targets=tuple(replace(each, setup=tried(each.setup)) for each in self.targets))

    def measure(self, engine: Engine) -> list[Measured]:
        if self.whole.alone:
            return [self.targets[0].measure(engine, alone=True)]
        parts = [(_own_source(engine, number, each.setup), each.measure) for number, each in enumerate(self.running)]
        measured = engine.side_by_side(parts)
        for meter in (each.source.meter for each in measured):
            if meter.stop and meter.resumable:
                engine.meter.halt(meter.stop.cause, meter.stop.message)
        return measured

    def conclude(self, measured: Sequence[Measured], session: Session) -> Answer:
        moment, folder, results = timestamp(), session.iteration.folder, []
        if self.whole.alone:
            return self._answer(Overall.of(self.targets[0].conclude(measured[0], session, moment)))
        for target, found in zip(self.running, measured, strict=True):
            iteration = new_iteration(Path(target.setup.workspace))
            results.append(target.conclude(found, replace(session, iteration=iteration), moment))
            link_to_plan(iteration.folder, folder)
            iteration.finish()
        whole = replace(self._with(results), spent=session.meter.spent, folder=folder)
        save_plan(whole, folder)
        return self._answer(whole)

    def without_trials(self, *, save: bool) -> Answer:
        """A break is saved like any verdict, or the latest reports would still be those of an earlier edit."""
        waiting = (each.setup.target.path or "." for each in self.targets if each.setup.needs_trials)
        held = tuple(Why.HELD_BACK.of(path) for path in waiting)
        broken = [each.save_break() for each in self.targets if save and each.setup.breaks]
        whole = self._with(broken)
        whole = replace(whole, outside=(*whole.outside, *held))
        if broken and not whole.alone:
            iteration = new_iteration(Path(self.workspace))
            whole = replace(whole, folder=iteration.folder)
            save_plan(whole, iteration.folder)
            for folder in filter(None, (each.folder for each in broken)):
                link_to_plan(folder, iteration.folder)
            iteration.finish()
        return self._answer(whole)

    def estimate(self) -> Answer:
        answers = [dry_run(each.setup, each.measure) for each in self.running]
        answer = answers[0] if self.whole.alone else dry_run_of_several(answers, self.whole.outside)
        return replace(answer, document={**answer.document, "targets": [each.document for each in answers]})

    def _with(self, results: Sequence[Result]) -> Overall:
        done = {each.header.path for each in results}
        rest = (each for each in self.targets if each.setup.target.path not in done)
        idle = (each.without_trials() for each in rest if not each.setup.needs_trials)
        targets = tuple(sorted((*results, *idle), key=lambda result: result.header.path))
        return Overall.of(targets[0]) if self.whole.alone else replace(self.whole, targets=targets)

    def _answer(self, whole: Overall) -> Answer:
        return Answer.of(whole, {each.setup.target.path: each.blame_command for each in self.targets})


def _own_source(engine: Engine, number: int, setup: Setup) -> TrialSource:
    cache, crew = TrialCache(Path(setup.workspace)), engine.source.crew
    if setup.choices.runner != crew.site.options:  # the sandbox may be on for one target alone
        crew = Scope.of(setup).crew(crew.name, crew.site.jobs)
        crew.check(setup.runnable)
    cache.create()
    return TrialSource(crew, cache, engine.meter.part(str(number), setup.choices.budget), engine.source.throttle)


def plan_change(
    edit: RepositoryEdit, choices: Choices, stages: _Staging, policy: Policy, gate: Gate, total: Budget | None = None
) -> Plan:
    """Every target that the edit reaches. The user's budget is for all together, unless there is a `total` besides."""
    refuse_orphans(edit)
    if not (choices.base or edit.targets):
        edit.repository.refuse_idle_gate()
    top, setups, outside = edit.repository.root, [], list(beyond_any_target(edit))
    each = choices if total else replace(choices, budget=Budget())
    for target in edit.targets:
        try:
            setups.append(set_up_target(replace(each, target=shown_path(top / target.path)), edit, target))
        except NoCases:
            outside.append(Why.NO_EVALS.of(called(target.path)))
        except NoneChosen:
            outside.append(Why.LEFT_OUT.of(target.path or ".", "--case or --tag"))
    if choices.in_steps and edit.targets and not setups:
        raise NoCases("none of the edited skills has evals")
    share = replace(policy, alpha=policy.alpha / max(1, sum(setup.needs_trials for setup in setups)))
    whole = Overall((), edit.base, tuple(outside), tuple(edit.unreached), tuple(edit.notes), gate=gate)
    workspace = Path(choices.workspace).resolve() if choices.workspace else default_workspace(top, _ALL)
    budget = replace(total, jobs=choices.budget.jobs) if total else choices.budget
    return Plan(tuple(stages(setup, share) for setup in setups), whole, str(workspace), budget)
