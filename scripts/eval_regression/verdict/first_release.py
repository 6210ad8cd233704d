"""The first release's rules, where they differ from today's. They only decide the iterations that it stored."""

import math
from collections.abc import Sequence

from eval_regression.verdict.betting import log_sum
from eval_regression.verdict.counts import fall_of_score, mean_score
from eval_regression.verdict.suspects import Standing
from eval_regression.verdict.thresholds import Thresholds


def falls(case: Standing) -> list[float]:
    """The fall of the score in each pair, with screening counted as the pairs of one first round."""
    evidence, largest = case.evidence, case.thresholds.largest_fall
    found = _fresh_falls(case)
    old, new = mean_score(evidence.old, evidence.weights), mean_score(evidence.new, evidence.weights)
    if old is not None and new is not None:
        found += [old - new] * case.effort.first_runs
    return [max(-largest, min(largest, fall)) for fall in found]


def suite_fell(cases: Sequence[Standing], alpha: float, thresholds: Thresholds) -> bool:
    """This assumes that a pair's fall is symmetric about zero, which equal pass rates do not ensure."""
    fresh = (fall for case in cases for fall in _fresh_falls(case))
    moves = [max(-1.0, min(1.0, fall / thresholds.full_stake_fall)) for fall in fresh]
    stakes = thresholds.stakes
    wealths = [sum(math.log1p(stake * move) for move in moves) - math.log(len(stakes)) for stake in stakes]
    return log_sum(wealths) >= -math.log(alpha)


def _fresh_falls(case: Standing) -> list[float]:
    each = (fall_of_score(*pair, case.evidence.weights) for pair in case.evidence.pairs)
    return [fall for fall in each if fall is not None]
