"""A fall of the whole suite, beyond the cases that are confirmed on their own."""

from collections.abc import Sequence
from dataclasses import dataclass

from eval_regression.verdict import first_release
from eval_regression.verdict.betting import mean_fell
from eval_regression.verdict.counts import fall_of_score
from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.suspects import Standing
from eval_regression.verdict.thresholds import Thresholds


@dataclass(frozen=True)
class Broad:
    confirmed: bool = False
    suspect: bool = False
    unexplained: bool = False
    """The cases that have no suspect of their own fell too, so the whole suite is worth more runs."""


def assess_suite(cases: Sequence[Standing], policy: Policy) -> Broad:
    """Whether the suite fell. The suspects of one or two cases are not a fall of the suite, however small it is."""
    rest = [case for case in cases if case.assertions and not (case.confirmed or case.accepted)]
    thresholds = policy.thresholds
    estimate, test = (_falls, _suite_fell) if thresholds.prior else (first_release.falls, first_release.suite_fell)
    falls = list(map(estimate, rest))
    unexplained = _fell([own for case, own in zip(rest, falls, strict=True) if not case.suspects], thresholds)
    widespread = _fell(falls, thresholds) and sum(sum(own) > 0 for own in falls) > max(2, len(rest) / 2)
    if not (unexplained or widespread):
        return Broad()
    confirmed = test(rest, policy.alpha * thresholds.suite_share, thresholds)
    return Broad(confirmed, not confirmed, unexplained)


def is_swept(case: Standing) -> bool:
    """Whether the case takes part in the test of the suite. One whose trials end in errors would hold it up."""
    pairs, weights = case.evidence.pairs, case.evidence.weights
    wasted = sum(fall_of_score(*pair, weights) is None for pair in pairs)
    return case.fall is not None and (wasted < case.thresholds.wasted_pairs or 2 * wasted <= len(pairs))


def _suite_fell(cases: Sequence[Standing], alpha: float, thresholds: Thresholds) -> bool:
    """Only whole sweeps count, the n-th pair of every case: a suspect's further pairs depend on how it began."""
    falls = [
        [fall_of_score(*pair, case.evidence.weights) or 0.0 for pair in case.evidence.pairs]
        for case in cases
        if is_swept(case)
    ]
    return mean_fell(zip(*falls, strict=False), alpha, thresholds.stakes)


def _fell(falls: Sequence[Sequence[float]], thresholds: Thresholds) -> bool:
    return sum(map(sum, falls)) - thresholds.largest_fall > thresholds.suite_tolerance * sum(map(len, falls))


def _falls(case: Standing) -> list[float]:
    """The fall of the case's mean score, once for each run behind it."""
    if case.fall is None:
        return []
    largest = case.thresholds.largest_fall
    return [max(-largest, min(largest, case.fall))] * case.assertions[0].count.runs
