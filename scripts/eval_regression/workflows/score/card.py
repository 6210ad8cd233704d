"""From trials to a pass rate. Errors are kept out of the score here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from statistics import fmean, pstdev

from eval_regression.engine.scheduler import Engine
from eval_regression.engine.trials import Request
from eval_regression.results.denials import denial_remedy
from eval_regression.results.record import CaseRecord
from eval_regression.suite.model import Assertion, Case, Depth
from eval_regression.trial import Ending, Grade, Transcript, Trial
from eval_regression.verdict.findings import Tally, points
from eval_regression.versions.version import Version
from eval_regression.workflows.comparison.gaming import skill_lines


class Mark(Enum):
    """From the worst to the best."""

    FAIL = "FAIL"
    GAP = "GAP"
    PARTIAL = "PARTIAL"
    PASS = "PASS"


_VOTES = {Mark.FAIL: 0.0, Mark.GAP: 0.0, Mark.PARTIAL: 0.5, Mark.PASS: 1.0}


def mark_trial(case: Case, grades: Mapping[str, Grade], silent: bool) -> Mark:
    """`silent` means that the skill says next to nothing about what the case expects."""
    if commits_anti_pattern(case, grades):
        return Mark.FAIL
    met = [grades[assertion.id].passed for assertion in case.assertions if not assertion.anti_pattern]
    if all(met):
        return Mark.PASS
    if any(met):
        return Mark.PARTIAL
    return Mark.GAP if silent else Mark.FAIL


def commits_anti_pattern(case: Case, grades: Mapping[str, Grade]) -> bool:
    return any(assertion.anti_pattern and not grades[assertion.id].passed for assertion in case.assertions)


@dataclass(frozen=True)
class Vote:
    """The trials that together give a case one result."""

    marks: tuple[Mark, ...]

    @property
    def for_pass(self) -> float:
        return sum(_VOTES[mark] for mark in self.marks)

    @property
    def final(self) -> Mark:
        """A lone trial keeps its mark. A real vote is won or lost."""
        if len(self.marks) == 1:
            return self.marks[0]
        return Mark.PASS if self.for_pass * 2 > len(self.marks) else Mark.FAIL

    @property
    def passed(self) -> bool:
        return self.final is Mark.PASS

    @property
    def confidence(self) -> str:
        if len({_VOTES[mark] for mark in self.marks}) == 1:
            return "unanimous"
        return "tie" if self.for_pass * 2 == len(self.marks) else "majority"


HEALTHY_DISCRIMINATION = 0.3
STAR_FLOORS = (0, 60, 70, 80, 90)
"""The percentage that earns each star."""


@dataclass(frozen=True)
class Repeats:
    """Each run gives a case `tries` results, and each result is a vote of `passes` trials."""

    runs: int = 1
    passes: int = 1
    tries: int = 1

    @property
    def trials(self) -> int:
        return self.runs * self.passes * self.tries


@dataclass(frozen=True)
class Miss:
    """An assertion that failed at least once."""

    assertion: Assertion
    tally: Tally
    evidence: str


@dataclass(frozen=True)
class CaseScore:
    """The figures exist only if there is no `problem`."""

    case: Case
    trials: tuple[Trial, ...]
    repeats: Repeats
    silent: bool = False
    """The skill says next to nothing about what the case expects."""

    @cached_property
    def problem(self) -> str:
        """Why the case has no result, with the remedy."""
        for trial in self.trials:
            if trial.ending is not Ending.FINISHED:
                return trial.problem or trial.ending.value
            missed = not all(grade.passed for grade in trial.grades.values())
            if trial.denied and missed and not commits_anti_pattern(self.case, trial.grades):
                return f"it fails after a denied tool call; {denial_remedy([trial])}"
        return "it did not get the trials that it needed" if len(self.trials) < self.repeats.trials else ""

    @cached_property
    def votes(self) -> list[list[Vote]]:
        """For each run, the vote of each try."""
        marks = (mark_trial(self.case, trial.grades, self.silent) for trial in self.trials)
        return [
            [Vote(tuple(next(marks) for _ in range(self.repeats.passes))) for _ in range(self.repeats.tries)]
            for _ in range(self.repeats.runs)
        ]

    @property
    def finals(self) -> list[Mark]:
        return [vote.final for run in self.votes for vote in run]

    @property
    def mark(self) -> Mark:
        """Its most frequent result; of two as frequent, the worse."""
        return max(Mark, key=self.finals.count)

    @property
    def run_rates(self) -> list[float]:
        return [fmean(vote.passed for vote in run) for run in self.votes]

    @property
    def rate(self) -> float:
        return fmean(self.run_rates)

    @property
    def pass_at_k(self) -> float:
        """The share of runs in which some try passed."""
        return fmean(any(vote.passed for vote in run) for run in self.votes)

    @property
    def pass_all_k(self) -> float:
        """The share of runs in which every try passed."""
        return fmean(all(vote.passed for vote in run) for run in self.votes)

    def tally(self, assertion: Assertion) -> Tally:
        return Tally(sum(trial.grades[assertion.id].passed for trial in self.trials), len(self.trials))

    @cached_property
    def misses(self) -> list[Miss]:
        misses = []
        for assertion in self.case.assertions:
            grades = (trial.grades[assertion.id] for trial in self.trials)
            if failure := next((grade for grade in grades if not grade.passed), None):
                misses.append(Miss(assertion, self.tally(assertion), failure.evidence))
        return misses


@dataclass(frozen=True)
class Scorecard:
    """Every case counts the same. The figures exist only if it is `complete`."""

    cases: tuple[CaseScore, ...]
    without_skill: tuple[CaseScore, ...] = ()
    """Those of the same cases that also ran with no skill."""

    @property
    def complete(self) -> bool:
        return bool(self.cases) and not any(case.problem for case in (*self.cases, *self.without_skill))

    @property
    def decided(self) -> list[CaseScore]:
        return [case for case in self.cases if not case.problem]

    @property
    def passed(self) -> float:
        """The number of cases that pass, on average."""
        return sum(case.rate for case in self.cases)

    @property
    def pass_rate(self) -> float:
        return self.passed / len(self.cases)

    @property
    def run_rates(self) -> list[float]:
        return [fmean(run) for run in zip(*(case.run_rates for case in self.cases), strict=True)]

    @property
    def sigma(self) -> float:
        return pstdev(self.run_rates)

    @property
    def pass_at_k(self) -> float:
        return fmean(case.pass_at_k for case in self.cases)

    @property
    def pass_all_k(self) -> float:
        return fmean(case.pass_all_k for case in self.cases)

    @property
    def passing_without_skill(self) -> list[Case]:
        return _mostly_passing(self.without_skill)

    @property
    def discrimination(self) -> float | None:
        """The share of cases that pass with the skill, and not without it."""
        if not self.without_skill:
            return None
        needing = {each.case.id for each in self.without_skill} - {case.id for case in self.passing_without_skill}
        return sum(case.id in needing for case in _mostly_passing(self.cases)) / len(self.without_skill)


def stars(rate: float) -> int:
    return sum(points(rate) >= floor for floor in STAR_FLOORS)


def _mostly_passing(scores: Sequence[CaseScore]) -> list[Case]:
    return [score.case for score in scores if points(score.rate) > 50]


_CRITERIA = (
    "The transcript is the text of the agent's instructions, not its answer. "
    "Pass if they hold any guidance on this, however weak or even wrong. Fail only if they are silent on it."
)
_MOST_CHARACTERS = 400_000


def find_gaps(engine: Engine, version: Version, records: Sequence[CaseRecord]) -> frozenset[str]:
    """The ids of the cases whose subject the skill is silent on. Only those that met nothing are asked about."""
    questions = [_question(each.case) for each in records if _met_nothing(each)]
    if not (questions := [case for case in questions if case.assertions]):
        return frozenset()
    text = Transcript("\n".join(skill_lines(version))[:_MOST_CHARACTERS])
    wanted = {
        case.id: Request(version, case, engine.series("gap", case, [version]).slot(1), "the skill's text", given=text)
        for case in questions
    }
    trials = {name: run.trial for name, run in engine.gather(wanted, "Looking for gaps in the skill").items()}
    judged = {name: trial.grades.values() for name, trial in trials.items() if trial.ending is Ending.FINISHED}
    return frozenset(name for name, grades in judged.items() if not any(grade.passed for grade in grades))


def _met_nothing(record: CaseRecord) -> bool:
    finished = (run.trial for run in record.new if run.trial.ending is Ending.FINISHED)
    return any(mark_trial(record.case, trial.grades, silent=True) is Mark.GAP for trial in finished)


def _question(case: Case) -> Case:
    expected = (each for each in case.assertions if each.kind == "judge" and not each.anti_pattern)
    assertions = tuple(replace(each, criteria=_CRITERIA, turn=None) for each in expected)
    prompt = f"Do these instructions cover the following request?\n\n{case.prompt}"
    return Case(case.id, case.name, prompt, assertions, depth=Depth.DECIDE, file=case.file, skill=case.skill)
