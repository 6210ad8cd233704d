"""The score job: how good is this one version?"""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from eval_regression.codec import digest
from eval_regression.credentials import Mask
from eval_regression.edit.freezing import edited_version
from eval_regression.engine.identity import case_hash, full_case_hash
from eval_regression.engine.scheduler import Engine
from eval_regression.engine.trials import Request
from eval_regression.errors import InputError
from eval_regression.results.record import CaseRecord, Run
from eval_regression.selection.choices import Choices, plain_top
from eval_regression.selection.lookup import NoTarget
from eval_regression.selection.setup import Setup, set_up_one_version
from eval_regression.selection.suites import choose_cases, gather_suites, skip_reason
from eval_regression.suite.checks import Triggered
from eval_regression.suite.discover import find_suites
from eval_regression.suite.model import Case, Depth
from eval_regression.text import timestamp
from eval_regression.tree import Tree
from eval_regression.trend.diff import SuiteCase, SuiteCases
from eval_regression.versions.git import Repository
from eval_regression.versions.manifests import declared_version
from eval_regression.versions.targets import Target, all_targets
from eval_regression.versions.version import Version
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.ending import JobEnd
from eval_regression.workflows.job import Session
from eval_regression.workflows.score.card import CaseScore, Repeats, Scorecard, find_gaps
from eval_regression.workflows.score.progress import ScoreResult
from eval_regression.workflows.score.report import score_answer
from eval_regression.workflows.score.saving import Keeping, ScoreKeeper, stated_version
from eval_regression.workspace.cache import NEW, OLD, Purpose
from eval_regression.workspace.layout import case_folder, write_runs


class SeveralTargets(InputError):
    """The person has to choose."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(f"several targets have evals ({', '.join(names)}); name one")
        self.names = names


def set_up_score(choices: Choices) -> Setup:
    """Outside any skill or plugin, no name means the one target that has a suite."""
    try:
        return set_up_one_version(choices)
    except NoTarget:
        with Repository(Path.cwd(), plain_top(None)) as repository:
            top, now = repository.root, repository.working_tree()
            targets = [target for target in all_targets(now, top) if find_suites(now, target.path)]
        if not targets or choices.evals:
            raise
    if len(targets) > 1:
        distinct = len({target.name for target in targets}) == len(targets)
        raise SeveralTargets([target.name if distinct else target.path for target in targets])
    return set_up_one_version(replace(choices, target=str(top / targets[0].path)))


def suite_cases(top: Path, now: Tree, target: Target) -> SuiteCases:
    try:
        cases = choose_cases(gather_suites(top, now, target, None), edited_version(now, target), (), (), None)
    except InputError:
        return {}
    return {
        case.id: SuiteCase(case.name, case.skill, case_hash(case), full_case_hash(case), case.file) for case in cases
    }


_SKILL_ALONE = "Answer from the skill alone. Use no other knowledge, and say so if the skill does not cover this."


@dataclass(frozen=True)
class Scored:
    cases: Sequence[CaseRecord]
    """`new` holds the trials of the version, and `old` those with no skill."""
    trials: str
    """Names this very set of trials."""
    gaps: frozenset[str]


@dataclass(frozen=True)
class Score:
    setup: Setup
    keeping: Keeping
    repeats: Repeats = field(default_factory=Repeats)
    discrimination: bool = False
    threshold: float | None = None

    def measure(self, engine: Engine) -> Scored:
        """Every trial is known from the start, so one round asks for all of them."""
        cases = self.setup.runnable
        wanted = {
            (case.id, side, number): request
            for case in cases
            for side, version in ((OLD, self.setup.old), (NEW, self.setup.new))
            if side == NEW or self._runs_without_skill(case)
            for number, request in enumerate(self._requests(engine, version, case))
        }
        runs = engine.gather(wanted, "Scoring")
        engine.forget_unfinished((wanted[name], run) for name, run in runs.items())

        def trials(case: Case, side: int) -> tuple[Run, ...]:
            return tuple(filter(None, (runs.get((case.id, side, number)) for number in range(self.repeats.trials))))

        records = [CaseRecord(case, trials(case, OLD), trials(case, NEW)) for case in cases]
        return Scored(
            records,
            digest([str(request.slot) for request in wanted.values()]),
            find_gaps(engine, self.setup.new, records),
        )

    def conclude(self, measured: Scored, session: Session) -> Answer:
        records = Mask()(measured.cases)
        result = self._result(records, measured.gaps, session)
        if result.card.complete and not (result.partial or result.lacks_fixture):
            result = ScoreKeeper(self.setup, self.keeping).keep(result, records, measured.trials)
        _write_trials(session.iteration.folder, records)
        return score_answer(result)

    def _runs_without_skill(self, case: Case) -> bool:
        """A skill that is not there can neither trigger nor be called by its command, which would prove nothing."""
        about_triggering = any(isinstance(assertion.check, Triggered) for assertion in case.assertions)
        return self.discrimination and not about_triggering and not case.slash_command

    def _requests(self, engine: Engine, version: Version, case: Case) -> list[Request]:
        """A comparison's screening trials come first, in their order.

        Its later trials exist because an earlier one failed, so taking the newest would give failures a second chance.
        """
        if version.files and case.depth is Depth.DECIDE and case.file.endswith((".yaml", ".yml")):  # a scenario
            case = replace(case, prompt=f"{case.prompt}\n\n{_SKILL_ALONE}")
        series = engine.series("score", case, (version,), borrow=[Purpose.SCREEN])
        screening = sorted(series.borrowed_slots(), key=lambda slot: (slot.number, str(slot)))
        own = (series.slot(number, Purpose.SCORE) for number in range(1, self.repeats.trials + 1))
        slots = [*screening, *own]
        return [Request(version, case, slot) for slot in slots[: self.repeats.trials]]

    def _result(self, records: Sequence[CaseRecord], gaps: frozenset[str], session: Session) -> ScoreResult:
        setup = self.setup
        runs = [run for record in records for run in (*record.new, *record.old)]
        return ScoreResult(
            JobEnd.of(setup, session, runs, self._notes()),
            version=declared_version(setup.new) or stated_version(self.keeping.suites),
            model=next((run.trial.model for run in runs if run.trial.model), None),
            judge=session.judge,
            date=timestamp(),
            card=self._card(records, gaps),
            repeats=self.repeats,
            skipped=tuple((case, reason) for case in setup.cases if (reason := skip_reason(case))),
            partial=setup.partial,
            threshold=self.threshold,
        )

    def _card(self, records: Sequence[CaseRecord], gaps: frozenset[str]) -> Scorecard:
        def score(case: Case, runs: Sequence[Run]) -> CaseScore:
            return CaseScore(case, tuple(run.trial for run in runs), self.repeats, case.id in gaps)

        return Scorecard(
            tuple(score(each.case, each.new) for each in records),
            tuple(score(each.case, each.old) for each in records if self._runs_without_skill(each.case)),
        )

    def _notes(self) -> Iterator[str]:
        if self.discrimination and not any(map(self._runs_without_skill, self.setup.runnable)):
            yield "Discrimination was not measured: every case tests triggering or starts with a slash command."


def _write_trials(folder: Path, records: Sequence[CaseRecord]) -> None:
    for record in records:
        for name, runs in (("with_skill", record.new), ("without_skill", record.old)):
            place = folder / case_folder(record.case) / name
            if place.exists():  # from an earlier, paused part of this job
                shutil.rmtree(place)
            if runs:
                write_runs(place, record.case, runs)
