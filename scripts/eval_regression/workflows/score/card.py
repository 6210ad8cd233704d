"""From trials to a pass rate. Errors are kept out of the score here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import groupby, islice, product
from statistics import fmean, pstdev

from eval_regression.results.denials import denial_remedy
from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import Grade, Trial
from eval_regression.verdict.findings import Tally, points

STAR_FLOORS = (0, 60, 70, 80, 90)


class Mark(Enum):
    """From the worst to the best."""

    FAIL = "FAIL"
    GAP = "GAP"
    PARTIAL = "PARTIAL"
    PASS = "PASS"


_VOTES = {Mark.FAIL: 0.0, Mark.GAP: 0.0, Mark.PARTIAL: 0.5, Mark.PASS: 1.0}


def mark_trial(case: Case, grades: Mapping[str, Grade], silent: bool) -> Mark:
    """`silent` means that the skill says next to nothing about what the case expects."""
    if _commits_anti_pattern(case, grades):
        return Mark.FAIL
    met = [grades[assertion.id].passed for assertion in case.assertions if not assertion.anti_pattern]
    if all(met):
        return Mark.PASS
    if any(met):
        return Mark.PARTIAL
    return Mark.GAP if silent else Mark.FAIL


def _commits_anti_pattern(case: Case, grades: Mapping[str, Grade]) -> bool:
    return any(assertion.anti_pattern and not grades[assertion.id].passed for assertion in case.assertions)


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
class Vote:
    marks: tuple[Mark, ...]
    run: int = 1
    attempt: int = 1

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
    def confidence(self) -> str:
        if len({_VOTES[mark] for mark in self.marks}) == 1:
            return "unanimous"
        return "tie" if self.for_pass * 2 == len(self.marks) else "majority"


class Rates:
    def __init__(self, cases: Sequence["CaseScore"]) -> None:
        by_case = [case.run_rates for case in cases]
        self.passed = sum(map(fmean, by_case))
        """The number of cases that pass, on average."""
        self.pass_rate = self.passed / len(cases)
        self.run_rates = list(map(fmean, zip(*by_case, strict=True)))
        self.pass_at_k = fmean(fmean(rate > 0 for rate in runs) for runs in by_case)
        """The share of runs in which some try passed."""
        self.pass_all_k = fmean(fmean(rate == 1 for rate in runs) for runs in by_case)

    @property
    def sigma(self) -> float:
        return pstdev(self.run_rates)

    @property
    def stars(self) -> int:
        return sum(points(self.pass_rate) >= floor for floor in STAR_FLOORS)


@dataclass(frozen=True)
class CaseScore:
    """The figures exist only if there is no `problem`."""

    case: Case
    trials: tuple[Trial, ...]
    repeats: Repeats
    silent: bool = False

    @cached_property
    def problem(self) -> str:
        """Why the case has no result, with the remedy."""
        for trial in self.trials:
            if not trial.finished:
                return trial.problem or trial.ending.value
            missed = not all(grade.passed for grade in trial.grades.values())
            if trial.denied and missed and not _commits_anti_pattern(self.case, trial.grades):
                return f"it fails after a denied tool call; {denial_remedy([trial])}"
        return "it did not get the trials that it needed" if len(self.trials) < self.repeats.trials else ""

    @cached_property
    def votes(self) -> list[Vote]:
        marks = (mark_trial(self.case, trial.grades, self.silent) for trial in self.trials)
        places = product(range(1, self.repeats.runs + 1), range(1, self.repeats.tries + 1))
        return [Vote(tuple(islice(marks, self.repeats.passes)), *place) for place in places]

    @property
    def finals(self) -> list[Mark]:
        return [vote.final for vote in self.votes]

    @property
    def mark(self) -> Mark:
        """Its most frequent result; of two as frequent, the worse."""
        return max(Mark, key=self.finals.count)

    @property
    def run_rates(self) -> list[float]:
        runs = groupby(self.votes, key=lambda vote: vote.run)
        return [fmean(vote.final is Mark.PASS for vote in votes) for _, votes in runs]

    @cached_property
    def rates(self) -> Rates:
        return Rates([self])

    @property
    def mostly_passes(self) -> bool:
        return points(self.rates.pass_rate) > 50

    def tally(self, assertion: Assertion) -> Tally:
        return Tally(sum(trial.grades[assertion.id].passed for trial in self.trials), len(self.trials))

    @cached_property
    def misses(self) -> dict[Assertion, str]:
        """The assertions that ever failed, each with the evidence of its first failure."""
        grades = ((each, trial.grades[each.id]) for each in self.case.assertions for trial in reversed(self.trials))
        return {assertion: grade.evidence for assertion, grade in grades if not grade.passed}


@dataclass(frozen=True)
class Scorecard:
    cases: tuple[CaseScore, ...]
    without_skill: tuple[CaseScore, ...] = ()

    @cached_property
    def rates(self) -> Rates | None:
        """None until every case has a result. Every case counts the same."""
        is_complete = self.cases and not any(case.problem for case in (*self.cases, *self.without_skill))
        return Rates(self.cases) if is_complete else None

    @property
    def decided(self) -> list[CaseScore]:
        return [case for case in self.cases if not case.problem]

    @property
    def discrimination(self) -> float | None:
        """The share of cases that pass with the skill, and not without it."""
        if not (self.rates and self.without_skill):
            return None
        passing = {each.case.id for each in self.cases if each.mostly_passes}
        return fmean(each.case.id in passing and not each.mostly_passes for each in self.without_skill)
