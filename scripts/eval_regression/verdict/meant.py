"""Whether a change that was meant took place: its assertions should fail on the old version and pass on the new.

Each answer needs a lead that grows with every run against it. A change that does nothing is said to work at most 5% of
the time, whatever the chance of passing.
"""

from collections.abc import Sequence
from enum import Enum

from eval_regression.verdict.evidence import Evidence, Want
from eval_regression.verdict.findings import Tally

_MOST_OLD, _MOST_NEW = 5, 6  # a case gets no further runs once an answer would take more than these


class Effect(Enum):
    WORKS = "works"
    NO_EFFECT = "no_effect"
    ALREADY = "already"


def tallies(case: Evidence, assertions: Sequence[int]) -> tuple[Tally, Tally]:
    """For the old and the new version, the runs that passed all of the assertions at these positions."""
    old, new = ([all(run.passed[at] for at in assertions) for run in runs] for runs in case.finished_runs)
    return Tally(sum(old), len(old)), Tally(sum(new), len(new))


def effect(old: Tally, new: Tally, confirm: bool) -> Effect | None:
    """None while the runs do not settle it."""
    likeliest, *missing = _likeliest(old, new)
    return likeliest if old.total and new.total and not (confirm and any(missing)) else None


def runs_to_settle(index: int, case: Evidence, assertions: Sequence[int]) -> Want:
    likeliest, old, new = _likeliest(*tallies(case, assertions))
    if likeliest is Effect.NO_EFFECT:
        new = min(new, 1)  # one pass may turn it round
    old_room, new_room = _MOST_OLD - len(case.old + case.fresh_old), _MOST_NEW - len(case.new + case.fresh_new)
    fits = old <= max(0, old_room) and new <= max(0, new_room)
    return Want(index, fresh_old=old, fresh_new=new) if fits else Want(index)


def _likeliest(old: Tally, new: Tally) -> tuple[Effect, int, int]:
    """With the runs of each version that would settle it, if they all agreed."""
    old_failed, new_failed = old.total - old.passed, new.total - new.passed
    if new.passed <= new_failed:
        return Effect.NO_EFFECT, 0, max(0, 3 + 2 * new.passed - new_failed)
    if old.passed > old_failed:
        return Effect.ALREADY, max(0, 2 + 2 * old_failed - old.passed), 0
    slips = old.passed + new_failed
    return Effect.WORKS, max(0, 2 + slips - old_failed), max(0, 3 + 2 * slips - new.passed)
