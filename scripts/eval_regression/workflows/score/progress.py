"""A score against the last one: the 5-point rule, the assertions that fell, and the gaming gate."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from eval_regression.codec import decode, encode
from eval_regression.errors import Exit, InputError
from eval_regression.files import append_line, locked
from eval_regression.suite.model import Assertion, Case
from eval_regression.verdict.findings import points
from eval_regression.workflows.comparison.gaming import NOISE_POINTS, Outline, jump_warning, mirror_warning
from eval_regression.workflows.ending import JobEnd
from eval_regression.workflows.score.card import Repeats, Scorecard

HISTORY_FILE = "history.jsonl"

_STAMP = {"format": 1, "tool": "eval-regression"}


@dataclass(frozen=True)
class PastScore:
    """One score. A score that was read from a suite's own `pass_rate` lacks most of the fields."""

    skill: str
    date: str
    pass_rate: float
    """From 0 to 1."""
    suites: tuple[str, ...] = ()
    """Their file names."""
    id: str = ""
    """The same whenever the same trials are replayed."""
    version: str | None = None
    model: str | None = None
    repeats: Repeats = field(default_factory=Repeats)
    discrimination: float | None = None
    gaming_suspected: bool = False
    suite_hash: str = ""
    outline: Outline | None = None
    assertions: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By case, the share of trials in which each assertion passed."""


def read_history(path: Path) -> list[PastScore]:
    """Our own lines, oldest first. Torn lines, conflict markers and other tools' lines are passed over."""
    entries = []
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with suppress(ValueError, RecursionError):
            fields = json.loads(line)
            if isinstance(fields, dict) and _STAMP.items() <= fields.items():
                entries.append(decode(PastScore, fields))
    usable = (entry for entry in entries if 0 <= entry.pass_rate <= 1)
    return sorted(usable, key=lambda entry: entry.date)  # a merge can leave lines out of order


def append_history(path: Path, entry: PastScore) -> None:
    if path.is_symlink():
        raise InputError(f"{path} is a symbolic link; replace it with the file itself")
    line = json.dumps({**_STAMP, **encode(entry)}, ensure_ascii=False).encode(errors="replace")
    with locked(path.parent):
        append_line(path, line)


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


@dataclass(frozen=True)
class ScoreResult:
    end: JobEnd
    version: str | None
    model: str | None
    date: str
    card: Scorecard
    repeats: Repeats
    skipped: tuple[tuple[Case, str], ...] = ()
    """Each with its reason."""
    partial: bool = False
    threshold: float | None = None
    progress: Progress | None = None
    judge: str | None = None

    @property
    def lacks_fixture(self) -> bool:
        """Then the pass rate leaves out a case that might fail."""
        return any(case.missing_fixtures for case, _ in self.skipped)

    @property
    def gaming_suspected(self) -> bool:
        return self.progress is not None and self.progress.label is Label.GAMING_SUSPECTED

    @property
    def counted_rate(self) -> float:
        """The pass rate, less an improvement that the gaming gate discarded."""
        return self.progress.last.pass_rate if self.progress and self.gaming_suspected else self.card.pass_rate

    @property
    def exit(self) -> Exit:
        if not self.card.complete or (self.lacks_fixture and self.threshold is not None):
            return Exit.INCONCLUSIVE
        below = self.threshold is not None and points(self.counted_rate) < points(self.threshold)
        return Exit.FAILED if below else Exit.OK
