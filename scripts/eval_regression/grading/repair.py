"""Checking a grading file against what skill-creator's tools read, and rewriting it so that they can."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_regression.errors import InputError
from eval_regression.files import json_text, parse_json, write_atomically
from eval_regression.grading import files
from eval_regression.grading.files import Expectation
from eval_regression.tree import DiskTree


@dataclass(frozen=True)
class Checked:
    expectations: Sequence[Expectation]
    drift: Sequence[str]
    """What a rewrite changes."""
    repaired: Any
    """The document after those changes."""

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
        entries = files.entries_of(_read(path))
    except InputError:
        return False
    return any(isinstance(entry, dict) and entry.keys() & {"passed", "pass", "met"} for entry in entries)


def check_grading(path: Path) -> Checked:
    document = _read(path)
    expectations = files.parse_grading(document, str(path))
    edits = _Edits()
    if isinstance(document, list):
        document = {"expectations": document}
        edits.made.append('the grades belong under "expectations"')
    edits.rename(document, files.list_key(document), "expectations")
    for entry, expectation in zip(document["expectations"], expectations, strict=True):
        _repair_entry(entry, expectation, edits)
    _repair_summary(document, expectations, edits)
    return Checked(expectations, list(dict.fromkeys(edits.made)), document)


def save_repaired(path: Path, checked: Checked) -> None:
    write_atomically(path.resolve(), json_text(checked.repaired).encode(errors="backslashreplace"))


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
    edits.rename(entry, files.first_key(entry, files.TEXT_KEYS), "text")
    edits.rename(entry, files.first_key(entry, files.VERDICT_KEYS), "passed")
    edits.rename(entry, files.first_key(entry, files.EVIDENCE_KEYS), "evidence")
    if "id" in entry:
        edits.put(entry, "id", expectation.id, "text")
    edits.put(entry, "text", expectation.text, "text")
    if expectation.passed is not None or entry.get("passed"):  # the viewer takes "partial" for a pass
        edits.put(entry, "passed", expectation.passed, "true or false")
    edits.put(entry, "evidence", expectation.evidence, "text")


def _repair_summary(document: dict[str, Any], expectations: Sequence[Expectation], edits: _Edits) -> None:
    counted = files.summary_json([each.passed for each in expectations if each.passed is not None])
    edits.put(document, "summary", counted, "an object")
    summary, wrong = document["summary"], files.miscounted(document, expectations)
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
