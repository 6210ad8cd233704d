"""One sentence on what a comparison could and could not have detected."""

from collections.abc import Sequence

from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.suspects import Standing


def describe_sensitivity(cases: Sequence[Standing], policy: Policy) -> str:
    """The sentence, from the case that had the fewest finished runs of the new version."""
    compared = [case for case in cases if case.finishing.count.old.tally.passed and _new_runs(case)]
    if not compared:
        return "No case finished on both versions, so these runs could not compare any assertion."
    weakest = min(compared, key=_new_runs)
    runs = _new_runs(weakest)
    more = "at least " if any(_new_runs(case) > runs for case in compared) else ""
    where = "each case" if len(compared) == len(cases) else f"{len(compared)} of the {len(cases)} cases"
    basis = f"With {more}{runs} {'run' if runs == 1 else 'runs'} of the new version in {where}"
    if not policy.confirm:
        return f"{basis} and no confirmation, a broken assertion shows as a flip, but so can chance."
    # Below the first rate, most such assertions fail in none of the runs; below the second, the drop is let pass.
    tolerance = weakest.effort.tolerance
    missed = max(1 - 0.5 ** (1 / runs), tolerance.gap - tolerance.doubt / runs)
    return (
        f"{basis}, an assertion that used to pass and now always fails would show, "
        f"but one that fails less than {missed:.0%} of the time would probably be missed."
    )


def _new_runs(case: Standing) -> int:
    return case.finishing.count.new.tally.passed
