"""One sentence on what a comparison could and could not have detected."""

from collections.abc import Sequence

from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.standing import Standing

LIKELY = 0.8


def describe_sensitivity(cases: Sequence[Standing], policy: Policy) -> str:
    """The sentence, from the runs that really finished in the case that had the fewest."""
    counts = (case.finishing.count for case in cases)
    runs = [count.new.tally.passed for count in counts if count.old.tally.passed and count.new.tally.passed]
    if not runs:
        return "No case finished on both versions, so these runs could not compare any assertion."
    fewest = min(runs)
    basis = f"With {'at least ' if max(runs) > fewest else ''}{fewest} run{'s' * (fewest > 1)} of the edit per case"
    if len(runs) < len(cases):
        basis += f" in {len(runs)} of {len(cases)} cases"
    if not policy.confirm:
        return f"{basis} and no confirmation, a broken assertion shows as a flip, but so does chance."
    if 1 - 0.5**fewest < LIKELY:
        return (
            f"{basis}, an assertion that now always fails would show, "
            f"but one that fails half the time slips through at least 1 time in {2**fewest}."
        )
    return (
        f"{basis}, an assertion that now fails half the time or more would most likely show, "
        "but one that fails only now and then could slip through."
    )
