"""When the old version needs one more screening run."""

from collections.abc import Sequence

from eval_regression.trial import Ending
from eval_regression.verdict import first_release
from eval_regression.verdict.suspects import Standing


def doubted_baselines(cases: Sequence[Standing]) -> list[bool]:
    """For each case, whether a break could be hiding behind one unlucky run of the old version."""
    legacy = cases and cases[0].thresholds.prior is None
    hiding = first_release.failed_on_both(cases) if legacy else map(_may_have_derailed, cases)
    return [hides or _old_did_not_finish(case) for case, hides in zip(cases, hiding, strict=True)]


def _old_did_not_finish(case: Standing) -> bool:
    if len(case.evidence.old) != case.effort.first_runs or case.evidence.pairs:
        return False
    old, new = case.finishing.count.old.tally, case.finishing.count.new.tally
    return old.passed < old.total and not case.has_results(old.passed) and case.has_results(new.passed)


def _may_have_derailed(case: Standing) -> bool:
    """Whether the only old run excuses a failure of the new version, and is not to be trusted with that.

    A cached run never is, or its bad luck would excuse every later edit.
    """
    evidence = case.evidence
    if len(evidence.old) != 1 or evidence.fresh_old or evidence.old[0].ending is not Ending.FINISHED:
        return False
    counts = [question.count for question in case.assertions]
    failed = [count for count in counts if count.runs and not count.old.rate]
    if not any(count.new.rate < 1 for count in failed) or case.denied:
        return False
    return evidence.cached or len(failed) == len(counts) or any(count.new.rate for count in failed)
