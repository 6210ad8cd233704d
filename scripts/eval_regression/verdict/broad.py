"""A fall of the whole suite, beyond the cases that are confirmed on their own."""

from collections.abc import Sequence
from dataclasses import dataclass

from eval_regression.verdict.betting import scores_fell
from eval_regression.verdict.counts import fresh_falls, mean_score
from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.suspects import Standing
from eval_regression.verdict.thresholds import Thresholds


@dataclass(frozen=True)
class Broad:
    confirmed: bool = False
    suspect: bool = False
    unexplained: bool = False
    """The cases that have no suspect of their own fell too, so they are worth more pairs."""


def assess_suite(cases: Sequence[Standing], policy: Policy) -> Broad:
    """Whether the suite fell. The suspects of one or two cases are not a fall of the suite, however small it is."""
    rest = [case for case in cases if not case.confirmed]
    thresholds = policy.thresholds
    falls = [_falls(case, thresholds.largest_fall) for case in rest]
    unexplained = _fell([own for case, own in zip(rest, falls, strict=True) if not case.suspects], thresholds)
    widespread = _fell(falls, thresholds) and sum(sum(own) > 0 for own in falls) > max(2, len(rest) / 2)
    if not (unexplained or widespread):
        return Broad()
    fresh = [fall for case in rest for fall in fresh_falls(case.evidence)]
    confirmed = scores_fell(fresh, policy.alpha * thresholds.suite_share, thresholds)
    return Broad(confirmed, not confirmed, unexplained)


def _fell(falls: Sequence[Sequence[float]], thresholds: Thresholds) -> bool:
    return sum(map(sum, falls)) - thresholds.largest_fall > thresholds.suite_tolerance * sum(map(len, falls))


def _falls(case: Standing, largest: float) -> list[float]:
    """The fall of the score in each pair, with screening counted as the pairs of one first round."""
    evidence = case.evidence
    falls = fresh_falls(evidence)
    old, new = mean_score(evidence.old, evidence.weights), mean_score(evidence.new, evidence.weights)
    if old is not None and new is not None:
        falls += [old - new] * case.effort.first_runs
    return [max(-largest, min(largest, fall)) for fall in falls]
