"""The score job: how good is this one version? A score of the whole suite is compared with the last one, and kept."""

import posixpath
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean

from eval_regression.codec import digest
from eval_regression.credentials import Mask
from eval_regression.edit.freezing import committed_version, edited_version, without
from eval_regression.engine.identity import case_hash, full_case_hash
from eval_regression.engine.scheduler import Engine, Round
from eval_regression.engine.trials import Request
from eval_regression.files import update_file
from eval_regression.messages import InputError, timestamp
from eval_regression.reports.summary import Answer
from eval_regression.results.record import CaseRecord, Run, graded_trials, model_of
from eval_regression.selection.choices import Choices, NoTarget, repository_path
from eval_regression.selection.setup import Setup, set_up_one_version
from eval_regression.selection.suites import choose_cases, gather_suites
from eval_regression.suite.checks import Triggered
from eval_regression.suite.discover import find_suites
from eval_regression.suite.model import Case, Depth
from eval_regression.tree import Tree, is_within, tree_path
from eval_regression.trend.diff import SuiteCase, SuiteCases
from eval_regression.trend.from_results import record_score
from eval_regression.trial import Transcript
from eval_regression.versions.git import Repository, find_root
from eval_regression.versions.targets import Target, all_targets
from eval_regression.versions.version import Version
from eval_regression.workflows.comparison.gaming import Outline, outline, skill_lines
from eval_regression.workflows.job import JobEnd, OnOneTarget, Session
from eval_regression.workflows.score.card import CaseScore, Mark, Rates, Repeats, Scorecard, mark_trial
from eval_regression.workflows.score.history import PastScore, Progress, StoredScore, append_history, read_history
from eval_regression.workflows.score.report import ScoreResult, trend_json
from eval_regression.workspace.cache import NEW, OLD, Purpose
from eval_regression.workspace.layout import case_folder, write_runs

_SKILL_ALONE = "Answer from the skill alone. Use no other knowledge, and say so if the skill does not cover this."
_GAP_CRITERIA = (
    "The transcript is the text of the agent's instructions, not its answer. "
    "Pass if they hold any guidance on this, however weak or even wrong. Fail only if they are silent on it."
)
_MOST_CHARACTERS = 400_000
_YAML = (".yaml", ".yml")
_LAST_SCORING_COMMIT = ("log", "-1", "--no-patch", "--no-show-signature", "--format=%H", "-G(pass_rate|last_eval):")


class SeveralTargets(InputError):
    def __init__(self, names: list[str]) -> None:
        super().__init__(f"several targets have evals ({', '.join(names)}); name one")
        self.names = names


def set_up_score(choices: Choices) -> Setup:
    """Outside any skill or plugin, no name means the one target that has a suite."""
    try:
        return set_up_one_version(choices)
    except NoTarget:
        with choices.open_tree() as now:
            top = now.repository.root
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
    return {it.id: SuiteCase(it.name, it.skill, case_hash(it), full_case_hash(it), it.file) for it in cases}


@dataclass(frozen=True)
class Keeping:
    suites: tuple[str, ...]
    write: bool = True
    record_trend: bool = True
    accept: bool = False
    """The person vouches for a jump that the gaming gate would suspect."""


def suites_on_disk(setup: Setup) -> tuple[str, ...]:
    """Call this at the start, because --evals counts from the working directory."""
    if not setup.choices.evals:
        return tuple(str(Path(setup.top, suite)) for suite in setup.suites)
    given = Path(setup.choices.evals).resolve()
    return (str(given / "evals.json" if (given / "evals.json").is_file() else given),)


@dataclass(frozen=True)
class Scored:
    cases: Sequence[CaseRecord]
    """`new` holds the trials of the version, and `old` those with no skill."""
    trials: str
    """Names this very set of trials."""
    gaps: frozenset[str]


@dataclass(frozen=True)
class Score(OnOneTarget):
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
        runs = engine.gather(wanted, Round("Scoring"))
        engine.forget_unfinished((wanted[name], run) for name, run in runs.items())

        def trials(case: Case, side: int) -> tuple[Run, ...]:
            return tuple(filter(None, (runs.get((case.id, side, number)) for number in range(self.repeats.trials))))

        records = [CaseRecord(case, trials(case, OLD), trials(case, NEW)) for case in cases]
        names = [str(request.slot) for request in wanted.values()]
        return Scored(records, digest(names), _find_gaps(engine, self.setup.new, records))

    def conclude(self, measured: Scored, session: Session) -> Answer:
        setup, records = self.setup, Mask()(measured.cases)

        def score(case: Case, runs: Sequence[Run]) -> CaseScore:
            return CaseScore(case, tuple(run.trial for run in runs), self.repeats, case.id in measured.gaps)

        bare = tuple(score(each.case, each.old) for each in records if self._runs_without_skill(each.case))
        card = Scorecard(tuple(score(each.case, each.new) for each in records), bare)
        runs, notes = [run for record in records for run in (*record.new, *record.old)], []
        if self.discrimination and not card.without_skill:
            notes.append("Discrimination was not measured: every case tests triggering or starts with a slash command.")
        end, keeper = JobEnd.of(setup, session, runs, notes), _Keeper(setup, self.keeping)
        result = ScoreResult(setup, card, self.repeats, self.threshold, keeper.version, model_of(runs), timestamp())
        if card.rates and not (setup.partial or result.lacks_fixture):
            result = keeper.keep(result, card.rates, measured.trials)
            if not result.gaming_suspected:
                keeper.record_trend(result, records, session.source.crew.judge_name(setup.runnable))
        _write_trials(session.iteration.folder, records)
        return result.answer(replace(end, notes=(*end.notes, *keeper.notes), written=tuple(keeper.written)))

    def _runs_without_skill(self, case: Case) -> bool:
        """A skill that is not there can neither trigger nor be called by its command, which would prove nothing."""
        about_triggering = any(isinstance(assertion.check, Triggered) for assertion in case.assertions)
        return self.discrimination and not about_triggering and not case.slash_command

    def _requests(self, engine: Engine, version: Version, case: Case) -> list[Request]:
        """A comparison's screening trials come first. Its later ones exist because one failed, so they are biased."""
        if version.files and case.depth is Depth.DECIDE and case.file.endswith(_YAML):  # a scenario
            case = replace(case, prompt=f"{case.prompt}\n\n{_SKILL_ALONE}")
        series = engine.series("score", case, (version,), borrow=[Purpose.SCREEN])
        screening = sorted(series.borrowed_slots(), key=lambda slot: (slot.number, str(slot)))
        own = (series.slot(number, Purpose.SCORE) for number in range(1, self.repeats.trials + 1))
        slots = [*screening, *own]
        return [Request(version, case, slot) for slot in slots[: self.repeats.trials]]


def _find_gaps(engine: Engine, version: Version, records: Sequence[CaseRecord]) -> frozenset[str]:
    """The ids of the cases whose subject the skill is silent on. Only those that met nothing are asked about."""
    questions = [case for each in records if _met_nothing(each) and (case := _gap_question(each.case)).assertions]
    if not questions:
        return frozenset()
    text = Transcript("\n".join(skill_lines(version))[:_MOST_CHARACTERS])
    slots = {case.id: engine.series("gap", case, [version]).slot(1) for case in questions}
    wanted = {case.id: Request(version, case, slots[case.id], "the skill's text", given=text) for case in questions}
    runs = engine.gather(wanted, Round("Looking for gaps in the skill"))
    judged = {name: run.trial.grades.values() for name, run in runs.items() if run.trial.finished}
    return frozenset(name for name, grades in judged.items() if not any(grade.passed for grade in grades))


def _met_nothing(record: CaseRecord) -> bool:
    return any(mark_trial(record.case, each.grades, silent=True) is Mark.GAP for each in graded_trials(record.new))


def _gap_question(case: Case) -> Case:
    expected = (each for each in case.assertions if each.kind == "judge" and not each.anti_pattern)
    assertions = tuple(replace(each, criteria=_GAP_CRITERIA, turn=None) for each in expected)
    prompt = f"Do these instructions cover the following request?\n\n{case.prompt}"
    return Case(case.id, case.name, prompt, assertions, depth=Depth.DECIDE, file=case.file, skill=case.skill)


def _write_trials(folder: Path, records: Sequence[CaseRecord]) -> None:
    for record in records:
        for name, runs in (("with_skill", record.new), ("without_skill", record.old)):
            place = folder / case_folder(record.case) / name
            if place.exists():  # from an earlier, paused part of this job
                shutil.rmtree(place)
            if runs:
                write_runs(place, record.case, runs)


class _Keeper:
    """A score that was paid for is never withheld: whatever cannot be read or written becomes a note."""

    def __init__(self, setup: Setup, keeping: Keeping) -> None:
        self._setup, self._keeping, self._top = setup, keeping, Path(setup.top)
        self._suites = [Path(suite) for suite in keeping.suites]
        self.notes: list[str] = []
        self.written: list[Path] = []

    @property
    def version(self) -> str | None:
        """A scenario file gives the version of a skill that has none of its own."""
        declared, suite = self._setup.new.declared_version, self._suites[0]
        with suppress(InputError, OSError):
            if not declared and suite.suffix in _YAML:
                return StoredScore(suite.read_bytes(), suite.name).value("version")
        return declared or None

    def keep(self, result: ScoreResult, rates: Rates, trials: str) -> ScoreResult:
        entry, history, past = self._entry(result, rates, trials), self._history_folder() / "history.jsonl", []
        with self._noting("The history was not read"):
            past = list(filter(entry.continues, read_history(history)))
        earlier = [each for each in past if not each.gaming_suspected]
        with self._noting("The suite's own pass_rate was not read"):
            earlier = earlier or self._stored_entry()
        if earlier:
            result = replace(result, progress=Progress(earlier, entry, self._setup.runnable, self._keeping.accept))
        entry = replace(entry, gaming_suspected=result.gaming_suspected)
        if past and replace(past[-1], date=entry.date) == entry:
            entry = past[-1]
        elif self._keeping.write:
            with self._noting("The history was not written"):
                append_history(history, entry)
                self.written.append(history)
        if self._keeping.write and not entry.gaming_suspected:
            self._write_back(result.card, entry.date.partition("T")[0])
        return result

    def record_trend(self, result: ScoreResult, records: Sequence[CaseRecord], judge: str | None) -> None:
        if self._keeping.record_trend and find_root(self._top):
            with self._noting("The trend was not recorded"):
                record_score(self._top, trend_json(result, records, judge))

    def _history_folder(self) -> Path:
        """Beside the suite, unless it would be staged with the skill there, and so count as an edit."""
        suite, target = self._suites[0], self._setup.target
        folder = suite if suite.is_dir() else suite.parent
        own = posixpath.join(target.path, "evals")
        if not folder.is_relative_to(self._top):
            return folder
        path = tree_path(folder, self._top)
        hidden = is_within(path, own) or is_within(path, posixpath.join(target.root, "evals"))
        return folder if hidden or not is_within(path, target.root) else self._top / own

    def _entry(self, result: ScoreResult, rates: Rates, trials: str) -> PastScore:
        def shares(score: CaseScore) -> dict[str, float]:
            return {each.id: round(score.tally(each).passed / len(score.trials), 4) for each in score.case.assertions}

        setup = self._setup
        return PastScore(
            skill=setup.target.name,
            date=result.date,
            pass_rate=rates.pass_rate,
            suites=tuple(suite.name for suite in self._suites),
            id=trials,
            version=result.version,
            model=result.model,
            repeats=result.repeats,
            discrimination=result.card.discrimination,
            suite_hash=digest(sorted(map(case_hash, setup.runnable))),
            outline=outline(setup.new, setup.runnable),
            assertions={score.case.id: shares(score) for score in result.card.cases},
        )

    def _stored_entry(self) -> list[PastScore]:
        """The score that the suites state. Where several do, each weighs as much as it has cases."""
        stated, rates = [], []
        for suite, path in zip(self._suites, self._setup.suites, strict=True):
            stored = StoredScore(suite.read_bytes(), suite.name) if suite.suffix in _YAML else None
            if stored and stored.pass_rate is not None:
                stated.append((suite, stored))
                rates += [stored.pass_rate for case in self._setup.runnable if case.file == path]
        if not rates:
            return []
        suite, stored = stated[0]
        date, names = stored.value("last_eval") or "", tuple(each.name for each, _ in stated)
        rate = round(fmean(rates), 12)
        return [PastScore(self._setup.target.name, date, rate, names, outline=self._outline_behind(suite, stored))]

    def _outline_behind(self, suite: Path, stored: StoredScore) -> Outline | None:
        """The skill as it was in the commit that brought the stored score; None if no commit did."""
        with Repository(self._top, plain=self._top) as repository:
            if not suite.resolve().is_relative_to(self._top) or not repository.find_commit("HEAD"):
                return None
            path = repository_path(self._top, suite)
            commit = repository.git(*_LAST_SCORING_COMMIT, "--", f":(literal){path}").strip()
            if not commit or not (then := repository.tree(commit)).is_file(path):
                return None
            if StoredScore(then.read(path), path).value("pass_rate") != stored.value("pass_rate"):
                return None
            version = committed_version(then, repository.working_tree(), self._setup.target)
        return outline(without(version, self._setup.suites), self._setup.runnable) if version.files else None

    def _write_back(self, card: Scorecard, date: str) -> None:
        for suite, path in zip(self._suites, self._setup.suites, strict=True):
            rates = [score.rates.pass_rate for score in card.cases if score.case.file == path]
            if rates and suite.suffix in _YAML:
                with self._noting("The score was not written back"):
                    if update_file(suite.resolve(), partial(_with_score, path, date, fmean(rates))):
                        self.written.append(suite)

    @contextmanager
    def _noting(self, failure: str) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self.notes.append(f"{failure}: {error}")


def _with_score(path: str, date: str, rate: float, content: bytes) -> bytes:
    return StoredScore(content, path).updated(date, rate)
