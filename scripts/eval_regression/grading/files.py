"""Reading a grading file, under any of the field names that graders have been seen to write."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from eval_regression.collecting import by_key
from eval_regression.files import parse_json
from eval_regression.messages import InputError, one_line
from eval_regression.suite.fields import as_text, shown
from eval_regression.tree import DiskTree

# The first name of each is the one that skill-creator's viewer reads.
LIST_KEYS = ("expectations", "assertions", "grades", "assertion_results")
TEXT_KEYS = ("text", "expectation", "assertion", "name", "check", "description")
VERDICT_KEYS = ("passed", "pass", "met", "status", "result", "verdict")
EVIDENCE_KEYS = ("evidence", "reason", "details", "reasoning", "explanation")

_VERDICTS = dict.fromkeys(("true", "yes", "1", "pass", "passed", "met"), True)
_VERDICTS |= dict.fromkeys(("false", "no", "0", "fail", "failed", "not met"), False)
_RATE_ROUNDING = 0.01
_Identity = Callable[[int, "Expectation"], object]


class Expectation(NamedTuple):
    """One entry of a grading file. A tuple, because a large report makes tens of thousands."""

    id: str
    text: str
    passed: bool | None
    """None if the grader left it open, as with null or "partial"."""
    evidence: str


def parse_grading(document: object, name: str) -> list[Expectation]:
    """The file's entries. Its summary is never read: graders miscount."""
    entries = entries_of(document)
    if not entries:
        raise InputError(f'{name}: holds no grades; list them under "expectations", with "text", "passed", "evidence"')
    return [_expectation(entry, name, number) for number, entry in enumerate(entries, 1)]


def entries_of(document: object) -> list[Any]:
    if isinstance(document, dict):
        document = document[key] if (key := list_key(document)) else None
    return document if isinstance(document, list) else []


def list_key(document: Mapping[str, Any]) -> str | None:
    """Where the grades are. Some files list the bare assertions too, under another of these names."""
    lists = [key for key in LIST_KEYS if isinstance(document.get(key), list) and document[key]]
    return next((key for key in lists if any(map(has_verdict, document[key]))), lists[0] if lists else None)


def has_verdict(entry: object) -> bool:
    return isinstance(entry, dict) and not entry.keys().isdisjoint(VERDICT_KEYS)


def first_key(entry: Mapping[str, Any], keys: Sequence[str]) -> str | None:
    return next((key for key in keys if entry.get(key) not in (None, "")), None)


def text_of(entry: Mapping[str, Any], keys: Sequence[str]) -> str:
    usual = entry.get(keys[0])
    if usual and type(usual) is str and usual.isascii():  # nearly always, and several times quicker
        return usual
    return as_text(entry[key]) if (key := first_key(entry, keys)) else ""


def summary_json(verdicts: Sequence[bool]) -> dict[str, float]:
    passed, total = sum(verdicts), len(verdicts)
    rate = {"pass_rate": round(passed / total, 4)} if total else {}
    return {"passed": passed, "failed": total - passed, "total": total, **rate}


def miscounted(document: object, expectations: Sequence[Expectation]) -> list[str]:
    stated = document.get("summary") if isinstance(document, dict) else None
    if not isinstance(stated, dict):
        return []
    counted = summary_json([each.passed for each in expectations if each.passed is not None])
    return [key for key, value in counted.items() if key in stated and not _agrees(stated[key], value)]


def align(wanted: Sequence[Expectation], found: Sequence[Expectation]) -> list[int | None]:
    """Where each wanted entry is among those found. Graders reword, so after text and id comes the position."""
    if [each.text for each in wanted] == [each.text for each in found]:
        return list(range(len(found)))
    places: list[int | None] = [None] * len(wanted)
    free = set(range(len(found)))
    identities: list[_Identity] = [lambda _, each: one_line(each.text).casefold(), lambda _, each: each.id]
    if len(wanted) == len(found) and not all(each.id for each in (*wanted, *found)):
        identities.append(lambda position, _: position + 1)
    for identity in identities:
        candidates = by_key((identity(position, found[position]), position) for position in sorted(free, reverse=True))
        for position, each in enumerate(wanted):
            if places[position] is None and (key := identity(position, each)) and candidates.get(key):
                places[position] = match = candidates[key].pop()
                free.remove(match)
    return places


def _expectation(entry: Any, name: str, number: int) -> Expectation:
    if not has_verdict(entry):
        raise InputError(f'{name}: grade {number}, {shown(entry)}, has no verdict; give it "passed": true or false')
    id_, text, passed = text_of(entry, ("id",)), text_of(entry, TEXT_KEYS), entry.get("passed")
    if not (text or id_):
        raise InputError(f'{name}: grade {number} does not say what it grades; give it "text"')
    if not isinstance(passed, bool):
        passed = _VERDICTS.get(text_of(entry, VERDICT_KEYS).strip().lower())
    return Expectation(id_, text or id_, passed, text_of(entry, EVIDENCE_KEYS))


def _agrees(stated: Any, value: float) -> bool:
    if isinstance(value, int):
        return type(stated) is int and stated == value
    return type(stated) in (int, float) and 0 <= stated <= 1 and math.isclose(stated, value, abs_tol=_RATE_ROUNDING)


@dataclass(frozen=True)
class Checked:
    expectations: Sequence[Expectation]
    drift: Sequence[str]
    repaired: Any

    @property
    def ungraded(self) -> list[Expectation]:
        """No rewrite can supply their verdicts."""
        return [each for each in self.expectations if each.passed is None]


def is_grading_file(path: Path) -> bool:
    """By its name or else by its content, since a suite has assertions too, but none with a verdict."""
    if not path.is_file() or path.suffix.lower() != ".json":
        return False
    if path.stem.lower().endswith("grading"):
        return True
    try:
        entries = entries_of(_read(path))
    except InputError:
        return False
    return any(isinstance(entry, dict) and entry.keys() & {"passed", "pass", "met"} for entry in entries)


def check_grading(path: Path) -> Checked:
    document = _read(path)
    expectations = parse_grading(document, str(path))
    edits = _Edits()
    if isinstance(document, list):
        document = {"expectations": document}
        edits.made.append('the grades belong under "expectations"')
    edits.rename(document, list_key(document), "expectations")
    for entry, expectation in zip(document["expectations"], expectations, strict=True):
        _repair_entry(entry, expectation, edits)
    _repair_summary(document, expectations, edits)
    return Checked(expectations, list(dict.fromkeys(edits.made)), document)


class _Edits:
    """Changes that lose nothing: a value that must give way is kept as `<key>_as_written`."""

    def __init__(self) -> None:
        self.made: list[str] = []

    def rename(self, values: dict[str, Any], old: str | None, new: str) -> None:
        if old is not None and old != new:
            self.made.append(f'"{old}" should be "{new}"')
            _set_aside(values, new)
            pairs = [(new if key == old else key, value) for key, value in values.items() if key != new]
            values.clear()
            values.update(pairs)

    def put(self, values: dict[str, Any], key: str, value: object, kind: str) -> None:
        if key not in values or type(values[key]) is not type(value):
            self.made.append(f'"{key}" should be {kind}' if key in values else f'"{key}" is missing')
            _set_aside(values, key)
            values[key] = value


def _repair_entry(entry: dict[str, Any], expectation: Expectation, edits: _Edits) -> None:
    edits.rename(entry, first_key(entry, TEXT_KEYS), "text")
    edits.rename(entry, first_key(entry, VERDICT_KEYS), "passed")
    edits.rename(entry, first_key(entry, EVIDENCE_KEYS), "evidence")
    if "id" in entry:
        edits.put(entry, "id", expectation.id, "text")
    edits.put(entry, "text", expectation.text, "text")
    if expectation.passed is not None or entry.get("passed"):  # the viewer takes "partial" for a pass
        edits.put(entry, "passed", expectation.passed, "true or false")
    edits.put(entry, "evidence", expectation.evidence, "text")


def _repair_summary(document: dict[str, Any], expectations: Sequence[Expectation], edits: _Edits) -> None:
    counted = summary_json([each.passed for each in expectations if each.passed is not None])
    edits.put(document, "summary", counted, "an object")
    summary, wrong = document["summary"], miscounted(document, expectations)
    for key, value in counted.items():
        if key in wrong or key not in summary:
            edits.made.append(f'"{key}" in the summary should be {value}')
            _set_aside(summary, key)
            summary[key] = value


def _set_aside(values: dict[str, Any], key: str) -> None:
    if values.get(key) not in (None, ""):
        spare = f"{key}_as_written"
        while spare in values:
            spare += "_"
        values[spare] = values[key]


def _read(path: Path) -> Any:
    real = path.resolve()
    return parse_json(DiskTree(real.parent).read(real.name), str(path), unique_keys=True)
