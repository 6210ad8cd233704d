"""Which trials to run next. One call is one round, and people wait for rounds, so pairs come in batches."""

import math
from collections.abc import Sequence

from eval_regression.trial import Ending
from eval_regression.verdict.broad import assess_suite
from eval_regression.verdict.counts import fresh_falls
from eval_regression.verdict.effort import effort_for
from eval_regression.verdict.evidence import Evidence, Policy, Want
from eval_regression.verdict.standing import Question, Standing, assess

PLAINLY_BROKEN = 0.8
"""Once the verdict is certain, or nearly, only a gap this wide is still worth confirming."""
FLIP_PAIRS = 3
"""The first batch for a full flip. With fewer, luck would clear too many real breaks."""
GROWTH = 0.33
SWEEP_PAIRS = 5
"""The fewest pairs in a round that tests the whole suite."""
WASTED_PAIRS = 3
"""A case is given up after this many pairs that said nothing, if they outnumber the others."""


def plan(cases: Sequence[Evidence], policy: Policy) -> list[Want]:
    """The next round, in the order of the cases; empty when the comparison is done."""
    first_round = _first_round(cases, policy)
    if first_round or not policy.confirm:
        return first_round
    standings = assess(cases, policy)
    broad = assess_suite(standings, policy)
    certain = broad.confirmed or any(case.confirmed or _nearly_confirmed(case) for case in standings)
    least_gap = PLAINLY_BROKEN if certain else 0.0
    sweep = math.ceil(SWEEP_PAIRS / len(cases)) if broad.suspect and not certain else 0
    wants = []
    for index, (case, doubted) in enumerate(zip(standings, doubted_baselines(standings), strict=True)):
        pairs = max(_pairs_for_suspects(case, least_gap), _pairs_for_suite(case, sweep, policy))
        if pairs:
            wants.append(Want(index, pairs=pairs))
        elif doubted:
            wants.append(Want(index, old=1))
    return wants


def doubted_baselines(cases: Sequence[Standing]) -> list[bool]:
    """For each case, whether a break could hide behind a single unlucky run of the old version."""
    # An agent that has agreed with itself on everything so far gives no cause to think of luck.
    varies = any(0 < _passed(question) < _total(question) for case in cases for question in case.questions)
    return [_old_did_not_finish(case) or (varies and _failed_on_both(case)) for case in cases]


def _first_round(cases: Sequence[Evidence], policy: Policy) -> list[Want]:
    wants = []
    for index, case in enumerate(cases):
        runs = effort_for(policy, case.security).first_runs
        wants.append(Want(index, old=max(0, runs - len(case.old)), new=max(0, runs - len(case.new))))
    return [want for want in wants if want.old or want.new]


def _nearly_confirmed(case: Standing) -> bool:
    return len(case.evidence.pairs) >= FLIP_PAIRS and _pairs_for_suspects(case, PLAINLY_BROKEN) > 0


def _passed(question: Question) -> int:
    return question.count.old.tally.passed + question.count.new.tally.passed


def _total(question: Question) -> int:
    return question.count.old.tally.total + question.count.new.tally.total


def _old_did_not_finish(case: Standing) -> bool:
    old, new = case.finishing.count.old.tally, case.finishing.count.new.tally
    first_try = len(case.evidence.old) == case.effort.first_runs and not case.evidence.pairs
    return first_try and old.passed < old.total and not case.has_results(old.passed) and case.has_results(new.passed)


def _failed_on_both(case: Standing) -> bool:
    if len(case.evidence.old) + len(case.evidence.pairs) != 1:
        return False
    counts = (question.count for question in case.assertions)
    failed = any(count.runs and not count.old.rate and count.new.rate < 1 for count in counts)
    return failed and not case.denied


def _pairs_for_suspects(case: Standing, least_gap: float) -> int:
    suspects = [suspect for suspect in case.suspects if suspect.count.gap >= least_gap]
    left = case.effort.max_pairs - len(case.evidence.pairs)
    if not suspects or left <= 0 or _is_futile(case.evidence):
        return 0
    return min(left, max(_pairs_to_settle(suspect, left, dear=suspect is case.finishing) for suspect in suspects))


def _pairs_to_settle(suspect: Question, limit: int, dear: bool) -> int:
    """The fewest pairs that could clear a suspect or, at the rates seen so far, confirm it."""
    count = suspect.count
    to_confirm = count.bet.pairs_to_win(suspect.alpha, limit, count.old.rate, count.new.rate)
    if count.bet.pairs and count.gap >= PLAINLY_BROKEN:
        return to_confirm
    to_clear = suspect.tolerance.runs_to_allow(count.gap, count.runs)
    # Batches grow with the pairs already run, or a suspect near the tolerance would take a round for each pair.
    fewest = 1 if dear else math.ceil(max(FLIP_PAIRS * count.gap, GROWTH * count.bet.pairs))
    return max(min(to_clear, to_confirm), fewest)


def _pairs_for_suite(case: Standing, sweep: int, policy: Policy) -> int:
    finishing = case.finishing.count
    if not sweep or not (finishing.old.tally.passed and finishing.new.tally.passed):
        return 0
    wasted = len(case.evidence.pairs) - len(fresh_falls(case.evidence))
    left = effort_for(policy).sweep_pairs - len(case.evidence.pairs)
    return 0 if wasted >= WASTED_PAIRS else max(0, min(sweep, left))


def _is_futile(case: Evidence) -> bool:
    """Whether pairs keep saying nothing, because a trial is lost or the old version does not finish either."""
    wasted = sum(old.ending is not Ending.FINISHED or new.ending is Ending.LOST for old, new in case.pairs)
    return wasted >= WASTED_PAIRS and 2 * wasted > len(case.pairs)
