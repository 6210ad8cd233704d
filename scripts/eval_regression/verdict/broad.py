"""A fall of the whole suite, beyond the cases that are confirmed on their own."""

from collections.abc import Sequence
from dataclasses import dataclass

from eval_regression.verdict.betting import scores_fell
from eval_regression.verdict.counts import fresh_falls, mean_score
from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.standing import SUITE_SHARE, Standing

TOLERANCE = 0.045
"""The fall of the mean score that is put down to chance."""
LARGEST_FALL = 0.5
"""What one pair may add to the estimate, so that a run that derailed does not pass for a fall of the suite."""


@dataclass(frozen=True)
class Broad:
    confirmed: bool
    suspect: bool


def assess_suite(cases: Sequence[Standing], policy: Policy) -> Broad:
    rest = [case for case in cases if not case.confirmed]
    falls = [_falls(case) for case in rest]
    # A case with a suspect of its own may explain the fall alone, so it is left out until that is settled.
    unexplained = [fall for case, own in zip(rest, falls, strict=True) if not case.suspects for fall in own]
    fallen = sum(unexplained) - LARGEST_FALL > TOLERANCE * len(unexplained)
    widespread = sum(sum(own) > 0 for own in falls) > max(2, len(rest) / 2)
    confirmed = (fallen or widespread) and scores_fell(
        [fall for case in rest for fall in fresh_falls(case.evidence)], policy.alpha * SUITE_SHARE
    )
    return Broad(confirmed, suspect=fallen and not confirmed)


def _falls(case: Standing) -> list[float]:
    """The fall of the score in each pair, with screening counted as the pairs of one first round."""
    evidence = case.evidence
    falls = fresh_falls(evidence)
    old, new = mean_score(evidence.old, evidence.weights), mean_score(evidence.new, evidence.weights)
    if old is not None and new is not None:
        falls += [old - new] * case.effort.first_runs
    return [max(-LARGEST_FALL, min(LARGEST_FALL, fall)) for fall in falls]
