"""When the old version needs one more screening run."""

from collections.abc import Sequence

from eval_regression.verdict.counts import Count
from eval_regression.verdict.evidence import Evidence
from eval_regression.verdict.suspects import Standing

_LARGE_SUITE = 10
_RARE = 0.15
"""A large and noisy suite gets a second look at each failure on both versions, if they are no commoner than this."""


def doubted_baselines(cases: Sequence[Standing]) -> list[bool]:
    """For each case, whether a break could be hiding behind one unlucky run of the old version."""
    excused = [sum(_fails_on_both(each.count) for each in case.assertions) for case in cases]
    counts = [each.count for case in cases for each in case.assertions]
    is_cheap = len(cases) >= _LARGE_SUITE and sum(excused) <= _RARE * len(counts)
    is_first_release = not all(case.thresholds.prior for case in cases)
    is_noisy = any(count.varies for count in counts)

    def is_doubted(evidence: Evidence) -> bool:
        """A cached run is never trusted, or its bad luck would excuse every later edit."""
        may_have_derailed = not any(evidence.old[0].passed)
        return evidence.cached or (is_noisy and (may_have_derailed or is_cheap or is_first_release))

    return [
        _old_did_not_finish(case) or (bool(failures) and _has_one_old_run(case) and is_doubted(case.evidence))
        for case, failures in zip(cases, excused, strict=True)
    ]


def _fails_on_both(count: Count) -> bool:
    return bool(count.runs) and count.old.rate == 0 and count.new.rate < 1


def _has_one_old_run(case: Standing) -> bool:
    return len(case.evidence.old) == 1 and not (case.evidence.fresh_old or case.denied)


def _old_did_not_finish(case: Standing) -> bool:
    if len(case.evidence.old) != case.effort.first_runs or case.evidence.pairs:
        return False
    old, new = case.finishing.count.old.tally, case.finishing.count.new.tally
    return old.passed < old.total and not case.has_results(old.passed) and case.has_results(new.passed)
