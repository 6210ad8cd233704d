"""Regenerating the index from the suites, without losing a tag that only the index holds."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from eval_regression.corpus.catalog import Catalog, all_tags, in_scope
from eval_regression.corpus.index import Index, IndexedCase, IndexedSuite
from eval_regression.corpus.matching import Matching
from eval_regression.corpus.matrix import MATRIX_FILE, render_matrix
from eval_regression.errors import InputError
from eval_regression.files import json_text, parse_text, write_atomically
from eval_regression.suite.model import Case


def regenerate(catalog: Catalog, add: Sequence[str] = ()) -> Index:
    """The index as it should be, with the suites under `add` too. A first index takes in the whole repository."""
    old = catalog.index or Index(scope=() if add else ("",))
    index = replace(
        old,
        categories=_joined(old.categories, catalog.settings.required_categories),
        scenarios=_joined(old.scenarios, catalog.settings.required_scenarios),
        scope=_joined(old.scope, [path for path in add if not in_scope(path, old.scope)]),
    )
    entries = {path: old.suites[path] for path in catalog.paths if path in old.suites} | _moved(catalog, old)
    paths = sorted({*entries, *catalog.within(index.scope)})
    return replace(index, suites={path: _suite(catalog, path, entries.get(path), index) for path in paths})


def write_index(index: Index, root: Path, path: str) -> tuple[str, str]:
    """Save the index and, beside it, the matrix. Return their paths."""
    matrix = posixpath.join(posixpath.dirname(path), MATRIX_FILE)
    if not all((root / name).resolve().is_relative_to(root) for name in (path, matrix)):
        raise InputError(f"{path}: a link leads out of the repository; keep the index and the matrix inside it")
    page = parse_text((root / matrix).read_bytes(), matrix) if (root / matrix).is_file() else ""
    write_atomically(root / path, json_text(index.to_json()))
    write_atomically(root / matrix, render_matrix(index, page))
    return path, matrix


def dropped_tags(old: Index, new: Index) -> list[str]:
    """A sentence for each case whose tags, held only by the index, go because the case did."""
    kept = {id(case.source) for suite in new.suites.values() for case in suite.cases.values()}
    return [
        f"{path}: case {case_id} is gone, and with it the tags {', '.join(sorted(case.assigned))}"
        for path, suite in old.suites.items()
        for case_id, case in suite.cases.items()
        if case.assigned and id(case.source) not in kept
    ]


def _moved(catalog: Catalog, index: Index) -> dict[str, IndexedSuite]:
    """The entries of suites that have moved, by their new path."""
    gone = [(path, entry) for path, entry in index.suites.items() if path not in catalog.paths]
    if not gone:
        return {}
    unlisted = [(path, _suite(catalog, path, None, index)) for path in catalog.paths if path not in index.suites]
    matching = Matching(gone, unlisted)
    matching.by_key(lambda item: (item[1].skill, frozenset(item[1].cases)))
    matching.by_key(lambda item: item[1].skill, lambda a, b: bool(a[1].cases.keys() & b[1].cases.keys()))
    # Every suite has a case 1, so only ids that are names can show a folder's new name.
    matching.by_likeness(lambda item: frozenset(key for key in item[1].cases if not key.isdigit()), 0.5)
    return {path: replace(entry, skill=now.skill) for (_, entry), (path, now) in matching.pairs}


def _suite(catalog: Catalog, path: str, entry: IndexedSuite | None, index: Index) -> IndexedSuite:
    entry = entry or IndexedSuite()
    if catalog.suite(path) is None:  # a typo in a suite must not cost it its tags
        return replace(entry, skill=entry.skill or catalog.skill_name(path))
    cases = {case.id: _case(case, entry, index) for case in sorted(catalog.cases(path), key=lambda case: case.id)}
    return replace(entry, skill=entry.skill or catalog.skill_name(path), cases=cases)


def _case(case: Case, suite: IndexedSuite, index: Index) -> IndexedCase:
    old = suite.cases.get(case.id, IndexedCase())
    own = tuple(tag for tag in case.tags if index.admits(tag))
    tags = [tag for tag in _joined(old.categories, old.scenarios, own) if tag in all_tags(case, suite)]
    scenarios = [tag for tag in tags if tag in old.scenarios or (tag in index.scenarios and tag not in old.categories)]
    categories = [tag for tag in tags if tag in old.categories or tag not in scenarios]
    return IndexedCase(tuple(categories), tuple(scenarios), own, old.source)


def _joined(*groups: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))
