"""One case's trials, counted. Errors are kept out of the scores here, and nowhere else."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from eval_regression.trial import Ending
from eval_regression.verdict.betting import Bet
from eval_regression.verdict.evidence import Evidence, Outcome
from eval_regression.verdict.findings import Tally

Marks = tuple[bool, ...]
"""A trial's answer to each of some questions; empty if it has no say in them."""


@dataclass(frozen=True)
class Rate:
    """How one version did on one question."""

    tally: Tally
    rate: float
    """The pass rate, with cached runs weighing no more than a first round, since they may be stale."""
    runs: int
    """The weight behind that rate."""


@dataclass(frozen=True)
class Count:
    """How both versions did on one question: an assertion, or whether the agent finishes."""

    old: Rate
    new: Rate
    bet: Bet
    first_gap: float
    """The fall of the pass rate in the first round alone, which no later trial can change."""

    @property
    def gap(self) -> float:
        return self.old.rate - self.new.rate if self.runs else 0.0

    @property
    def runs(self) -> int:
        return min(self.old.runs, self.new.runs)


def count_assertions(case: Evidence, first_runs: int) -> list[Count]:
    return _count(case, first_runs, len(case.weights), lambda run: run.passed if run.ending is Ending.FINISHED else ())


def count_finishing(case: Evidence, first_runs: int) -> Count:
    return _count(case, first_runs, 1, lambda run: () if run.ending is Ending.LOST else (_finished(run),))[0]


def finished_runs(case: Evidence) -> tuple[list[Outcome], list[Outcome]]:
    """The finished trials of the old version and of the new one, pairs included."""
    old = (*case.old, *(old for old, _ in case.pairs))
    new = (*case.new, *(new for _, new in case.pairs))
    return list(filter(_finished, old)), list(filter(_finished, new))


def mean_score(runs: Iterable[Outcome], weights: Sequence[float]) -> float | None:
    """The weighted share of assertions passed, over the finished trials; None without any."""
    scores = [_score(run, weights) for run in runs if _finished(run) and weights]
    return sum(scores) / len(scores) if scores else None


def fresh_falls(case: Evidence) -> list[float]:
    """The old score minus the new one, for each pair that has both."""
    whole = [(old, new) for old, new in case.pairs if _finished(old) and _finished(new) and case.weights]
    return [_score(old, case.weights) - _score(new, case.weights) for old, new in whole]


def _finished(run: Outcome) -> bool:
    return run.ending is Ending.FINISHED


def _score(run: Outcome, weights: Sequence[float]) -> float:
    if not any(weights):
        return sum(run.passed) / len(weights)
    return sum(weight for weight, passed in zip(weights, run.passed, strict=True) if passed) / sum(weights)


def _count(case: Evidence, first_runs: int, questions: int, marks: Callable[[Outcome], Marks]) -> list[Count]:
    def tallies(runs: Iterable[Outcome]) -> list[tuple[int, int]]:
        rows = [row for row in map(marks, runs) if row]
        return [(sum(column), len(rows)) for column in zip(*rows, strict=True)] or [(0, 0)] * questions

    def sides(screening: Sequence[Outcome], fresh: Iterable[Outcome]) -> list[Rate]:
        return [
            _side(*early, *late, first_runs) for early, late in zip(tallies(screening), tallies(fresh), strict=True)
        ]

    whole = [(old, new) for old, new in case.pairs if marks(old) and marks(new)]
    bets = [
        Bet(pairs, old, new)
        for (old, pairs), (new, _) in zip(tallies(o for o, _ in whole), tallies(n for _, n in whole), strict=True)
    ]
    first_gaps = [
        old / olds - new / news if olds and news else 0.0
        for (old, olds), (new, news) in zip(tallies(case.old[:first_runs]), tallies(case.new[:first_runs]), strict=True)
    ]
    old_sides = sides(case.old, (old for old, _ in case.pairs))
    new_sides = sides(case.new, (new for _, new in case.pairs))
    return list(map(Count, old_sides, new_sides, bets, first_gaps))


@lru_cache(maxsize=4096)
def _side(screen_passed: int, screened: int, fresh_passed: int, fresh: int, first_runs: int) -> Rate:
    weight = min(screened, first_runs)
    passed = fresh_passed + (weight * screen_passed / screened if screened else 0)
    runs = weight + fresh
    return Rate(Tally(screen_passed + fresh_passed, screened + fresh), passed / runs if runs else 0.0, runs)
