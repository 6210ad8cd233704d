"""When the old version needs one more screening run."""

from collections.abc import Sequence

from eval_regression.verdict.counts import Count
from eval_regression.verdict.suspects import Standing


def doubted_baselines(cases: Sequence[Standing]) -> list[bool]:
    """For each case, whether a break could be hiding behind one unlucky run of the old version."""
    # While every assertion has had one result throughout, nothing suggests luck, and one round is enough.
    varies = any(_varies(question.count) for case in cases for question in case.assertions)
    return [_old_did_not_finish(case) or (varies and _failed_on_both(case)) for case in cases]


def _varies(count: Count) -> bool:
    old, new = count.old.tally, count.new.tally
    return 0 < old.passed + new.passed < old.total + new.total


def _old_did_not_finish(case: Standing) -> bool:
    if len(case.evidence.old) != case.effort.first_runs or case.evidence.pairs:
        return False
    old, new = case.finishing.count.old.tally, case.finishing.count.new.tally
    return old.passed < old.total and not case.has_results(old.passed) and case.has_results(new.passed)


def _failed_on_both(case: Standing) -> bool:
    if len(case.evidence.old) != 1 or case.evidence.pairs:
        return False
    counts = (question.count for question in case.assertions)
    return any(count.runs and count.old.rate == 0 and count.new.rate < 1 for count in counts) and not case.denied
