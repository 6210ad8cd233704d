"""Which trials to run next. One call is one round, and people wait for rounds, so pairs come in batches."""

import math
from collections.abc import Sequence

from eval_regression.verdict.baseline import doubted_baselines
from eval_regression.verdict.broad import assess_suite
from eval_regression.verdict.counts import fresh_falls
from eval_regression.verdict.evidence import Evidence, Policy, Want
from eval_regression.verdict.suspects import Question, Standing, assess

PLAINLY_BROKEN = 0.8
"""Once the verdict is certain, or nearly, only a gap this wide is still worth confirming."""
FLIP_PAIRS = 3
"""The first batch for a full flip. With fewer, luck would clear too many real breaks."""
GROWTH = 0.33
"""The smallest batch, as a share of the pairs so far. Else a gap near the tolerance takes a round for each pair."""
SWEEP_PAIRS = 5
"""The fewest pairs in a round that tests the whole suite."""


def plan(cases: Sequence[Evidence], policy: Policy) -> list[Want]:
    """The next round, in the order of the cases; empty when the comparison is done."""
    first_round = _first_round(cases, policy)
    if first_round or not policy.confirm:
        return first_round
    standings = assess(cases, policy)
    broad = assess_suite(standings, policy)
    convicted = not policy.excused and any(case.confirmed or _is_nearly_confirmed(case) for case in standings)
    certain = broad.confirmed or convicted
    least_gap = PLAINLY_BROKEN if certain else 0.0
    sweep = math.ceil(SWEEP_PAIRS / len(cases)) if broad.unexplained and not certain else 0
    wants = []
    for index, (case, doubted) in enumerate(zip(standings, doubted_baselines(standings), strict=True)):
        pairs = max(_pairs_for_suspects(case, least_gap), _pairs_for_suite(case, sweep))
        if pairs:
            wants.append(Want(index, pairs=pairs))
        elif doubted:
            wants.append(Want(index, old=1))
    return wants


def _first_round(cases: Sequence[Evidence], policy: Policy) -> list[Want]:
    wants = []
    for index, case in enumerate(cases):
        runs = policy.effort(case.security).first_runs
        wants.append(Want(index, old=max(0, runs - len(case.old)), new=max(0, runs - len(case.new))))
    return [want for want in wants if want.old or want.new]


def _is_nearly_confirmed(case: Standing) -> bool:
    return len(case.evidence.pairs) >= FLIP_PAIRS and _pairs_for_suspects(case, PLAINLY_BROKEN) > 0


def _pairs_for_suspects(case: Standing, least_gap: float) -> int:
    suspects = [suspect for suspect in case.suspects if suspect.count.gap >= least_gap]
    left = case.effort.max_pairs - len(case.evidence.pairs)
    if not suspects or left <= 0 or case.finishing.confirmed or case.futile:
        return 0
    return min(left, max(_batch(suspect, left) for suspect in suspects))


def _batch(suspect: Question, limit: int) -> int:
    """The fewest pairs that could clear a suspect or, at the rates seen so far, confirm it."""
    count = suspect.count
    to_confirm = count.bet.pairs_to_win(suspect.alpha, limit, count.old.rate, count.new.rate)
    if count.bet.pairs >= FLIP_PAIRS and count.gap >= PLAINLY_BROKEN:
        return to_confirm
    to_clear = suspect.tolerance.runs_to_allow(count.gap, count.runs)
    return max(min(to_clear, to_confirm), math.ceil(FLIP_PAIRS * count.gap), math.ceil(GROWTH * count.bet.pairs))


def _pairs_for_suite(case: Standing, sweep: int) -> int:
    finishing, pairs = case.finishing.count, len(case.evidence.pairs)
    if not (sweep and finishing.old.tally.passed and finishing.new.tally.passed):
        return 0
    if pairs - len(fresh_falls(case.evidence)) >= case.thresholds.wasted_pairs:
        return 0
    return max(0, min(sweep, case.effort.sweep_pairs - pairs))
