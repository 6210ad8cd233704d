"""Earlier scores, in history.jsonl or in the suite itself, and how a new one compares with them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from eval_regression.codec import decode, encode
from eval_regression.files import append_line, locked
from eval_regression.messages import InputError
from eval_regression.suite.model import Assertion, Case
from eval_regression.verdict.findings import points
from eval_regression.workflows.comparison.gaming import NOISE_POINTS, Outline, jump_warning, mirror_warning
from eval_regression.workflows.score.card import Repeats

_STAMP = {"format": 1, "tool": "eval-regression"}
_NUMBER = re.compile(r"([0-9]*\.?[0-9]+) ?(%?)")
_NULLS = ("", "~", "null", "Null", "NULL")
_NOT_PLAIN = ("&", "!", "|", ">")  # an anchor or a tag, which other text may depend on, or a block scalar


@dataclass(frozen=True)
class PastScore:
    """One score. A score that was read from a suite's own `pass_rate` lacks most of the fields."""

    skill: str
    date: str
    pass_rate: float
    """From 0 to 1."""
    suites: tuple[str, ...] = ()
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

    def continues(self, other: "PastScore") -> bool:
        """Several skills and suites may share one history. A suite that comes or goes does not start a new series."""
        return self.skill == other.skill and not set(self.suites).isdisjoint(other.suites)

    def restores(self, other: "PastScore") -> bool:
        """Going back to a version that has counted before is a repair."""
        return bool(self.outline and other.outline and self.outline.digest == other.outline.digest)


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


class StoredScore:
    """A YAML suite's own `last_eval` and `pass_rate`. They are replaced where they stand, to keep its comments."""

    def __init__(self, content: bytes, name: str) -> None:
        import yaml

        self._name = name
        try:
            self._text = content.decode()
            # The Python parser, because libyaml's offsets count bytes or characters depending on its release.
            top = yaml.compose(self._text, yaml.SafeLoader)
        except (UnicodeDecodeError, yaml.YAMLError):
            raise InputError(f"{name}: its stored score cannot be found; save it as UTF-8, with no tabs") from None
        pairs = top.value if isinstance(top, yaml.MappingNode) else ()
        self._values = {key.value: value for key, value in pairs if isinstance(key.value, str)}

    def value(self, key: str) -> str | None:
        text = self._values[key].value if key in self._values else None
        return text.strip() if isinstance(text, str) and text.strip() not in _NULLS else None

    @property
    def pass_rate(self) -> float | None:
        """From 0 to 1, whichever scale the file uses."""
        text = self.value("pass_rate")
        if text is None:
            return None
        match = _NUMBER.fullmatch(text)
        if not match or float(match[1]) > 100:
            raise InputError(f"{self._name}: pass_rate is {text!r}; write a percentage, a fraction of 1 or null")
        return float(match[1]) if _is_fraction(text) else float(match[1]) / 100

    def updated(self, date: str, rate: float) -> bytes:
        """The file with those two values changed. A key that it lacks is not added."""
        former = self.value("pass_rate") if self.pass_rate is not None else None
        wanted = {"last_eval": date, "pass_rate": _spelled(rate, former or "100")}
        text = self._text
        for key in sorted(wanted.keys() & self._values, key=lambda key: -self._values[key].start_mark.index):
            node = self._values[key]
            start, end = node.start_mark.index, node.end_mark.index
            if not isinstance(node.value, str) or text[start:end].startswith(_NOT_PLAIN):
                raise InputError(f"{self._name}: {key} is not a plain value on its own; write `{key}: null`")
            quote = node.style or ('"' if key == "last_eval" and not self.value(key) else "")
            text = f"{text[:start]}{' ' if start == end else ''}{quote}{wanted[key]}{quote}{text[end:]}"
        return text.encode()


def _is_fraction(text: str) -> bool:
    """`1` is a full score, and `0` is a percentage so that a file in percent stays that way."""
    return not text.endswith("%") and text != "0" and float(text) <= 1


def _spelled(rate: float, like: str) -> str:
    if _is_fraction(like):
        return str(round(float(rate), 3))
    percent = round(points(rate), 1)
    return f"{percent:g}%" if like.endswith("%") or 0 < percent <= 1 else f"{percent:g}"


class Label(Enum):
    IMPROVEMENT = "improvement"
    NOT_SIGNIFICANT = "not_significant"
    REGRESSION = "regression"
    GAMING_SUSPECTED = "gaming_suspected"


def five_point_rule(gain: float) -> Label:
    if abs(points(gain)) < NOISE_POINTS:
        return Label.NOT_SIGNIFICANT
    return Label.IMPROVEMENT if gain > 0 else Label.REGRESSION


class Progress:
    """A score against the last of the `earlier` ones that counted. With `accept`, the gaming gate stays open."""

    def __init__(self, earlier: Sequence[PastScore], now: PastScore, cases: Sequence[Case], accept: bool) -> None:
        self.last = last = earlier[-1]
        self._now, self._cases = now, cases
        self.gain = now.pass_rate - last.pass_rate
        jump = mirror = ""
        if last.outline and now.outline and self.gain > 0 and not any(map(now.restores, earlier)):
            jump = "" if accept else jump_warning(last.outline, now.outline, self.gain)
            known = [case for case in cases if not last.assertions or case.id in last.assertions]
            mirror = mirror_warning(last.outline, now.outline, known)
        self.label = Label.GAMING_SUSPECTED if jump else five_point_rule(self.gain)
        self.warnings = list(filter(None, [jump, mirror, *self._caveats()]))

    def fallen(self) -> Iterator[tuple[Case, Assertion, float, float]]:
        """The assertions that pass less often than they did, with their rates then and now."""
        for case in self._cases:
            was, now = self.last.assertions.get(case.id, {}), self._now.assertions[case.id]
            for each in case.assertions:
                if now[each.id] < was.get(each.id, 0):
                    yield case, each, was[each.id], now[each.id]

    def _caveats(self) -> Iterator[str]:
        last, now, moved = self.last, self._now, five_point_rule(self.gain)
        if last.suites != now.suites or last.suite_hash not in ("", now.suite_hash):
            yield "The suite changed since the last score."
        if last.model and now.model and last.model != now.model:
            yield f"The last score was measured on {last.model}, and this one on {now.model}."
        if last.id and last.repeats.passes != now.repeats.passes:
            yield f"The last score had --passes {last.repeats.passes}, and this one {now.repeats.passes}."
        if moved is not Label.NOT_SIGNIFICANT and now.restores(last):
            yield "The skill has not changed since the last score, so it did not cause the difference."
        if moved is Label.IMPROVEMENT and now.discrimination is not None and now.discrimination == last.discrimination:
            yield "The pass rate rose while discrimination stood still, which is a sign of gaming."
