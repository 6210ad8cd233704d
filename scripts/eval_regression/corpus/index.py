"""coverage-index.json: the required tags, and the tags of every case."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from eval_regression.errors import InputError
from eval_regression.files import parse_json
from eval_regression.text import markdown

INDEX_FILE = "coverage-index.json"
_GENERATOR = "eval-regression corpus index"
_CATEGORIES, _SCENARIOS, _FROM_CASE = "behavioral_categories", "integrated_scenarios", "tags_from_case"


@dataclass(frozen=True)
class IndexedCase:
    categories: tuple[str, ...] = ()
    scenarios: tuple[str, ...] = ()
    from_case: tuple[str, ...] = ()
    """Those that were copied from the case. They lapse when the case drops them."""
    source: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @property
    def tags(self) -> frozenset[str]:
        return frozenset((*self.categories, *self.scenarios))

    @property
    def assigned(self) -> frozenset[str]:
        """The tags that the index itself gives the case."""
        return self.tags.difference(self.from_case)


@dataclass(frozen=True)
class IndexedSuite:
    skill: str = ""
    cases: Mapping[str, IndexedCase] = field(default_factory=dict)
    source: Mapping[str, Any] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Index:
    categories: tuple[str, ...] = ()
    scenarios: tuple[str, ...] = ()
    suites: Mapping[str, IndexedSuite] = field(default_factory=dict)
    scope: tuple[str, ...] = ()
    """The paths under which every suite belongs in the index. Without them, only those that it lists do."""
    source: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The object as it was read, here and at each level below, so that fields we do not know are written back."""

    def admits(self, tag: str) -> bool:
        """Whether a case's own tag belongs here. Another tool's index may only hold those that it requires."""
        ours = not self.source or self.source.get("generated_by") == _GENERATOR
        return ours or tag in self.categories or tag in self.scenarios

    def to_json(self) -> dict[str, Any]:
        return {
            **(self.source or {"schema_version": 1, "generated_by": _GENERATOR}),
            **({"scope": [path or "." for path in self.scope]} if self.scope else {}),
            _CATEGORIES: self.categories,
            _SCENARIOS: self.scenarios,
            "manifests": [
                {
                    **suite.source,
                    "skill": suite.skill,
                    "manifest": path,
                    "cases": [_case_json(*item) for item in suite.cases.items()],
                }
                for path, suite in self.suites.items()
            ],
        }


def parse_index(data: bytes, name: str) -> Index:
    document = parse_json(data, name, unique_keys=True)
    if not isinstance(document, dict) or "manifests" not in document:
        raise InputError(f'{name}: there is no "manifests" list; restore it, or name another index in the config file')
    if document.get("schema_version", 1) not in (1, "1"):
        raise InputError(f'{name}: this release reads only "schema_version": 1; update eval-regression')
    suites = {}
    for path, entry in _keyed(document, "manifests", "manifest", name).items():
        place = f"{name}: {path}"
        cases = {
            case_id: IndexedCase(
                _texts(case, _CATEGORIES, f"{place}: case {case_id}"),
                _texts(case, _SCENARIOS, f"{place}: case {case_id}"),
                _texts(case, _FROM_CASE, f"{place}: case {case_id}"),
                case,
            )
            for case_id, case in _keyed(entry, "cases", "case_id", place).items()
        }
        suites[path] = IndexedSuite(str(entry.get("skill") or ""), cases, entry)
    scope = tuple("" if path == "." else path for path in _texts(document, "scope", name))
    return Index(_texts(document, _CATEGORIES, name), _texts(document, _SCENARIOS, name), suites, scope, document)


def _case_json(case_id: str, case: IndexedCase) -> dict[str, Any]:
    entry = {"case_id": case_id, **case.source, _CATEGORIES: case.categories, _SCENARIOS: case.scenarios}
    entry.pop(_FROM_CASE, None)
    return {**entry, _FROM_CASE: case.from_case} if case.from_case else entry


def _keyed(parent: Mapping[str, Any], name: str, key: str, place: str) -> dict[str, dict[str, Any]]:
    items = parent.get(name, [])
    if not isinstance(items, list):
        raise InputError(f'{place}: "{name}" is not a list; make it a list of objects')
    keyed = {}
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict) or not isinstance(item.get(key), str | int):
            raise InputError(f'{place}: item {number} of "{name}" has no "{key}"; add it')
        if str(item[key]) in keyed:
            raise InputError(f'{place}: "{name}" lists {item[key]} twice; merge the two')
        keyed[str(item[key])] = item
    return keyed


def _texts(parent: Mapping[str, Any], name: str, place: str) -> tuple[str, ...]:
    items = parent.get(name) or []
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise InputError(f'{place}: "{name}" is not a list of strings; write it as ["one", "two"]')
    return tuple(items)


MATRIX_FILE = "coverage-matrix.md"
_INTRODUCTION = (
    "# Coverage matrix\n\n`eval-regression corpus index --write` rewrites the tables and keeps all other text.\n"
)


def render_matrix(index: Index, existing: str = "") -> str:
    """Put the two tables into the page, in place of their earlier selves."""
    cases = [(suite.skill, case_id, case) for suite in index.suites.values() for case_id, case in suite.cases.items()]
    by_case = [
        (markdown(skill), _code(case_id), _listed(case.categories), _listed(case.scenarios))
        for skill, case_id, case in cases
    ]
    by_tag = [
        (f"**{markdown(tag)}**", _listed([f"{skill}/{case_id}" for skill, case_id, case in cases if tag in case.tags]))
        for tag in (*index.categories, *index.scenarios)
    ]
    page = existing or _INTRODUCTION
    page = _with_table(page, "Cases", ("Skill", "Case ID", "Behavioral categories", "Integrated scenarios"), by_case)
    return _with_table(page, "Coverage summary", ("Requirement", "Covered by"), by_tag)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table of cells that are already escaped."""
    first, *others = (f"| {' | '.join(row)} |\n" for row in (header, *rows))
    return f"{first}{'|---' * len(header)}|\n{''.join(others)}"


def _with_table(page: str, heading: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    earlier = re.search(r"^\| *" + r" *\| *".join(header) + r" *\|.*\n?(?:\|.*\n?)*", page, re.MULTILINE)
    if earlier:
        return page[: earlier.start()] + _table(header, rows) + page[earlier.end() :]
    return f"{page.rstrip()}\n\n## {heading}\n\n{_table(header, rows)}"


def _code(case_id: str) -> str:
    return f"`{case_id}`" if re.fullmatch(r"[\w./-]+", case_id) else markdown(case_id)


def _listed(items: Sequence[str]) -> str:
    return markdown(", ".join(items)) or "—"
