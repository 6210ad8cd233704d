"""Whether the edit changed the cost. Cases pool the share by which repeats vary, and a t test compares the totals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, fmean

from eval_regression.results.record import CaseRecord, Run, graded_trials
from eval_regression.verdict.evidence import Policy

_UNITS = {"usd": "cost_usd", "tokens": "tokens"}  # with the field of `Usage` that holds each
_WORTH_A_WORD = 1.2
_ALPHA_FOR_A_WORD = 0.01
_USUAL_SPREAD = 0.25
"""A little more than recorded real runs show. It stands in while there are too few repeats to measure the spread."""
_FEWEST_REPEATS = 4
_PAIRS_IN_ALL = 6

_Costs = list[tuple[list[float], list[float]]]


@dataclass(frozen=True)
class CostChange:
    old: float
    """For one run, with each case counting the same."""
    new: float
    unit: str
    confirmed: bool = False
    """Fresh runs showed that the rise is above the user's limit."""


def cost_rise(cases: Sequence[CaseRecord], policy: Policy) -> CostChange | None:
    """None unless the rise is beyond noise or seems to be above the limit."""
    if (unit := known_unit(cases)) is None:
        return None
    costs, limit = _costs(cases, unit), policy.max_cost_increase
    old, new = _means(costs)
    above = confirmed = False
    if limit is not None:
        factor, pairs = 1 + limit / 100, _pairs_for_each(costs)
        fresh = _costs(cases, unit, pairs)
        above = new > factor * old
        whole = all(sum(run.paired for run in side) >= pairs for case in cases for side in (case.old, case.new))
        confirmed = (whole and bool(fresh) and _exceeds(fresh, factor, policy.alpha)) if policy.confirm else above
    notable = new >= _WORTH_A_WORD * old and _exceeds(costs, 1, _ALPHA_FOR_A_WORD)
    return CostChange(old, new, unit, confirmed) if above or confirmed or notable else None


def cost_fall(cases: Sequence[CaseRecord]) -> CostChange | None:
    rise = cost_rise([replace(case, old=case.new, new=case.old) for case in cases], Policy())
    return rise and replace(rise, old=rise.new, new=rise.old)


def pairs_to_confirm(cases: Sequence[CaseRecord], limit: float) -> int:
    """The fresh runs that each case needs on each version, if the cost seems to be above the limit; or else 0."""
    if (unit := known_unit(cases)) is None:
        return 0
    old, new = _means(costs := _costs(cases, unit))
    return _pairs_for_each(costs) if new > (1 + limit / 100) * old else 0


def known_unit(cases: Sequence[CaseRecord]) -> str | None:
    reporting = {unit: len(_costs(cases, unit)) for unit in _UNITS}
    return max(reporting, key=reporting.__getitem__) if any(reporting.values()) else None


def unpriced(cases: Sequence[CaseRecord]) -> list[CaseRecord]:
    unit = known_unit(cases)
    return [case for case in cases if case.old and case.new and not (unit and _costs([case], unit))]


def _costs(cases: Sequence[CaseRecord], unit: str, fresh: int | None = None) -> _Costs:
    """With `fresh`, only so many of the runs that were made to confirm count."""

    def side(runs: Sequence[Run]) -> list[float]:
        trials = graded_trials([run for run in runs if run.paired][:fresh] if fresh else runs)
        return [cost for trial in trials if (cost := getattr(trial.usage, _UNITS[unit])) is not None]

    sides = ((side(case.old), side(case.new)) for case in cases)
    return [(old, new) for old, new in sides if old and new and any(old + new)]


def _pairs_for_each(costs: _Costs) -> int:
    return max(2, math.ceil(_PAIRS_IN_ALL / len(costs)))


def _means(costs: _Costs) -> tuple[float, float]:
    return fmean(fmean(old) for old, _ in costs), fmean(fmean(new) for _, new in costs)


def _exceeds(costs: _Costs, factor: float, alpha: float) -> bool:
    groups = [group for old, new in costs for group in ([factor * cost for cost in old], new)]
    repeats = sum(len(group) - 1 for group in groups)
    spread, quantile = _USUAL_SPREAD, -NormalDist().inv_cdf(alpha)
    if repeats >= _FEWEST_REPEATS:
        squares = sum((cost / fmean(group) - 1) ** 2 for group in groups if any(group) for cost in group)
        spread = math.sqrt(squares / repeats)
        square = quantile**2  # Student's quantile, by its Cornish-Fisher series
        quantile *= 1 + (square + 1) / (4 * repeats) + (5 * square**2 + 16 * square + 3) / (96 * repeats**2)
    error = spread * math.sqrt(sum(fmean(group) ** 2 / len(group) for group in groups))
    old, new = _means(costs)
    return len(costs) * (new - factor * old) > quantile * error + 1e-9
