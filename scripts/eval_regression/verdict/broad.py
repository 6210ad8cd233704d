"""A fall of the whole suite, beyond the cases that are confirmed on their own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from eval_regression.verdict.betting import log_sum, mean_fell
from eval_regression.verdict.counts import fall_of_score, mean_score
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
    estimate, test = (_falls, _suite_fell) if thresholds.prior else (_first_release_falls, _first_release_fell)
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


def _first_release_falls(case: Standing) -> list[float]:
    """The fall of the score in each pair, with screening counted as the pairs of one first round."""
    evidence, largest = case.evidence, case.thresholds.largest_fall
    found = _fresh_falls(case)
    old, new = mean_score(evidence.old, evidence.weights), mean_score(evidence.new, evidence.weights)
    if old is not None and new is not None:
        found += [old - new] * case.effort.first_runs
    return [max(-largest, min(largest, fall)) for fall in found]


def _first_release_fell(cases: Sequence[Standing], alpha: float, thresholds: Thresholds) -> bool:
    """It only decides the iterations that the first release stored.

    It assumes that a pair's fall is symmetric about zero, which equal pass rates do not ensure.
    """
    fresh = (fall for case in cases for fall in _fresh_falls(case))
    moves = [max(-1.0, min(1.0, fall / thresholds.full_stake_fall)) for fall in fresh]
    stakes = thresholds.stakes
    wealths = [sum(math.log1p(stake * move) for move in moves) - math.log(len(stakes)) for stake in stakes]
    return log_sum(wealths) >= -math.log(alpha)


def _fresh_falls(case: Standing) -> list[float]:
    each = (fall_of_score(*pair, case.evidence.weights) for pair in case.evidence.pairs)
    return [fall for fall in each if fall is not None]
