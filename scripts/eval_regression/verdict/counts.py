"""One case's trials, counted. Errors are kept out of the scores here, and nowhere else."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from eval_regression.trial import Ending
from eval_regression.verdict.betting import Bet
from eval_regression.verdict.evidence import Evidence, Outcome
from eval_regression.verdict.findings import Tally
from eval_regression.verdict.thresholds import Prior

_LARGEST_LOG = 50.0

Marks = tuple[bool, ...]  # a trial's answer to each of some questions; empty if it has no say in them


@dataclass(frozen=True)
class Rate:
    tally: Tally
    rate: float
    """The pass rate, with cached runs weighing no more than a first round, since they may be stale."""
    runs: int
    fresh: Tally

    def weighed(self, most: int) -> tuple[float, int]:
        """The passes and the runs, with screening scaled down to `most` runs."""
        passed, runs = self.tally.passed - self.fresh.passed, self.tally.total - self.fresh.total
        weight = min(runs, max(most, self.runs - self.fresh.total))
        return self.fresh.passed + (passed * weight / runs if runs else 0), self.fresh.total + weight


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

    @property
    def varies(self) -> bool:
        old, new = self.old.tally, self.new.tally
        return 0 < old.passed + new.passed < old.total + new.total

    def odds(self, prior: Prior, more_passes: int = 0) -> float:
        """Of a drop, as they would be after the new version had passed so many more runs."""
        passed, runs = self.new.weighed(prior.screening_runs)
        return _odds_of_a_drop(*self.old.weighed(prior.screening_runs), passed + more_passes, runs + more_passes, prior)


def count_passes(case: Evidence, first_runs: int) -> list[Count]:
    questions = len(case.weights)
    return _count(case, first_runs, questions, lambda run: run.passed[:questions] if run.finished else ())


def count_finishes(case: Evidence, first_runs: int) -> Count:
    return _count(case, first_runs, 1, lambda run: () if run.ending is Ending.LOST else (run.finished,))[0]


def mean_score(runs: Iterable[Outcome], weights: Sequence[float]) -> float | None:
    """The weighted share of assertions passed, over the finished trials; None without any."""
    scores = [weighted_mean(run.passed, weights) for run in runs if run.finished and weights]
    return sum(scores) / len(scores) if scores else None


def fall_of_score(old: Outcome, new: Outcome, weights: Sequence[float]) -> float | None:
    if not (old.finished and new.finished and weights):
        return None
    return weighted_mean(old.passed, weights) - weighted_mean(new.passed, weights)


def weighted_mean(values: Sequence[float], weights: Sequence[float]) -> float:
    if not any(weights):
        return sum(values) / len(weights)
    return sum(weight * value for weight, value in zip(weights, values, strict=True)) / sum(weights)


def _count(case: Evidence, first_runs: int, questions: int, marks: Callable[[Outcome], Marks]) -> list[Count]:
    def tallies(runs: Iterable[Outcome]) -> list[tuple[int, int]]:
        rows = [row for row in map(marks, runs) if row]
        return [(sum(column), len(rows)) for column in zip(*rows, strict=True)] or [(0, 0)] * questions

    def sides(screening: Sequence[Outcome], fresh: Iterable[Outcome]) -> list[Rate]:
        return [_side(*early, *late, first_runs) for early, late in zip(*map(tallies, (screening, fresh)), strict=True)]

    whole = [(old, new) for old, new in case.pairs if marks(old) and marks(new)]
    paired = zip(tallies(old for old, _ in whole), tallies(new for _, new in whole), strict=True)
    bets = [Bet(pairs, old, new) for (old, pairs), (new, _) in paired]
    first = zip(tallies(case.old[:first_runs]), tallies(case.new[:first_runs]), strict=True)
    first_gaps = [old / olds - new / news if olds and news else 0.0 for (old, olds), (new, news) in first]
    return list(map(Count, sides(case.old, case.fresh_old), sides(case.new, case.fresh_new), bets, first_gaps))


@lru_cache(maxsize=4096)
def _side(screen_passed: int, screened: int, fresh_passed: int, fresh: int, first_runs: int) -> Rate:
    weight = min(screened, first_runs)
    passed = fresh_passed + (weight * screen_passed / screened if screened else 0)
    runs = weight + fresh
    tally = Tally(screen_passed + fresh_passed, screened + fresh)
    return Rate(tally, passed / runs if runs else 0.0, runs, Tally(fresh_passed, fresh))


@lru_cache(maxsize=16384)
def _odds_of_a_drop(old_passed: float, old_runs: int, new_passed: float, new_runs: int, prior: Prior) -> float:
    """The Bayes factor: how much likelier these counts are after a drop than with one chance for both versions.

    It only decides where runs are spent, so it cannot cause a false alarm.
    """
    old_failed, new_failed = old_runs - old_passed, new_runs - new_passed
    unchanged = _log_beta(prior.passes + old_passed + new_passed, prior.failures + old_failed + new_failed)
    unchanged -= _log_beta(prior.passes, prior.failures)
    logs = (
        math.log(share) + _log_chance(old, old_passed, old_failed) + _log_chance(new, new_passed, new_failed)
        for share, old, new in prior.drops
    )
    return sum(math.exp(min(log - unchanged, _LARGEST_LOG)) for log in logs)


def _log_chance(chance: float, passed: float, failed: float) -> float:
    return passed * math.log(chance) + failed * math.log(1 - chance)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
