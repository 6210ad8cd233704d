"""A score against the last one: the 5-point rule, the assertions that fell, and the gaming gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from eval_regression.suite.model import Assertion, Case
from eval_regression.verdict.findings import points
from eval_regression.workflows.comparison.gaming import NOISE_POINTS, jump_warning, mirror_warning
from eval_regression.workflows.score.history import PastScore


class Label(Enum):
    IMPROVEMENT = "improvement"
    NOT_SIGNIFICANT = "not_significant"
    REGRESSION = "regression"
    GAMING_SUSPECTED = "gaming_suspected"


@dataclass(frozen=True)
class Fall:
    """An assertion that passed less often than in the last score."""

    case: Case
    assertion: Assertion
    was: float
    now: float


@dataclass(frozen=True)
class Progress:
    last: PastScore
    delta: float
    """In percentage points."""
    label: Label
    fallen: tuple[Fall, ...]
    warnings: tuple[str, ...]


def five_point_rule(gain: float) -> Label:
    if abs(points(gain)) < NOISE_POINTS:
        return Label.NOT_SIGNIFICANT
    return Label.IMPROVEMENT if gain > 0 else Label.REGRESSION


def progress(earlier: Sequence[PastScore], now: PastScore, cases: Sequence[Case], accept: bool) -> Progress:
    """Compare with the last of the `earlier` scores that counted. With `accept`, the gaming gate stays open."""
    last = earlier[-1]
    gain = now.pass_rate - last.pass_rate
    jump = mirror = ""
    if last.outline and now.outline and gain > 0 and not any(_restores(entry, now) for entry in earlier):
        jump = "" if accept else jump_warning(last.outline, now.outline, gain)
        known = [case for case in cases if not last.assertions or case.id in last.assertions]
        mirror = mirror_warning(last.outline, now.outline, known)
    return Progress(
        last,
        points(gain),
        Label.GAMING_SUSPECTED if jump else five_point_rule(gain),
        _fallen(last, now, cases),
        tuple(filter(None, [jump, mirror, *_caveats(last, now)])),
    )


def _restores(entry: PastScore, now: PastScore) -> bool:
    """Going back to a version that has counted before is a repair."""
    return entry.outline is not None and now.outline is not None and entry.outline.digest == now.outline.digest


def _fallen(last: PastScore, now: PastScore, cases: Sequence[Case]) -> tuple[Fall, ...]:
    pairs = (
        Fall(case, each, last.assertions.get(case.id, {}).get(each.id, 0), now.assertions[case.id][each.id])
        for case in cases
        for each in case.assertions
    )
    return tuple(pair for pair in pairs if pair.now < pair.was)


def _caveats(last: PastScore, now: PastScore) -> list[str]:
    """What besides the skill may have moved the score."""
    moved = five_point_rule(now.pass_rate - last.pass_rate)
    caveats = []
    if last.suites != now.suites or last.suite_hash not in ("", now.suite_hash):
        caveats.append("The suite changed since the last score.")
    if last.model and now.model and last.model != now.model:
        caveats.append(f"The last score was measured on {last.model}, and this one on {now.model}.")
    if last.id and last.repeats.passes != now.repeats.passes:
        caveats.append(f"The last score had --passes {last.repeats.passes}, and this one {now.repeats.passes}.")
    if moved is not Label.NOT_SIGNIFICANT and _restores(last, now):
        caveats.append("The skill has not changed since the last score, so it did not cause the difference.")
    if moved is Label.IMPROVEMENT and now.discrimination is not None and now.discrimination == last.discrimination:
        caveats.append("The pass rate rose while discrimination stood still, which is a sign of gaming.")
    return caveats
