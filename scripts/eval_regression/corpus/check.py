"""Whether the evals, as they stand, are whole."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression.corpus.catalog import Catalog, Index, IndexedCase, IndexedSuite, all_tags, in_scope
from eval_regression.corpus.ledger import LEDGER_FILE, Retired
from eval_regression.corpus.matching import Matching
from eval_regression.files import json_text, parse_text, write_atomically
from eval_regression.messages import InputError, markdown
from eval_regression.suite.discover import find_skills
from eval_regression.suite.layout import ancestors
from eval_regression.suite.model import Case, DuplicateId
from eval_regression.versions.git import GitTree, changed_paths


def regenerate(catalog: Catalog, add: Sequence[str] = ()) -> Index:
    """The index as it should be, with the suites under `add` too. A first index takes in the whole repository."""
    old = catalog.index or Index(scope=() if add else ("",))
    categories = _joined(old.categories, catalog.settings.categories)
    scenarios = _joined(old.scenarios, catalog.settings.scenarios)
    scope = _joined(old.scope, [path for path in add if not in_scope(path, old.scope)])
    index = replace(old, categories=categories, scenarios=scenarios, scope=scope)
    entries = {path: old.suites[path] for path in catalog.paths if path in old.suites} | _moved(catalog, old)
    paths = sorted({*entries, *catalog.within(index.scope)})
    return replace(index, suites={path: _suite(catalog, path, entries.get(path), index) for path in paths})


def write_index(index: Index, root: Path, path: str) -> tuple[str, str]:
    """Save the index and, beside it, the matrix. Return their paths. Hold the lock since the old index was read."""
    matrix = posixpath.join(posixpath.dirname(path), MATRIX_FILE)
    if not all((root / name).resolve().is_relative_to(root) for name in (path, matrix)):
        raise InputError(f"{path}: a link leads out of the repository; keep the index and the matrix inside it")
    page = parse_text((root / matrix).read_bytes(), matrix) if (root / matrix).is_file() else ""
    write_atomically(root / path, json_text(index.to_json()))
    write_atomically(root / matrix, render_matrix(index, page))
    return path, matrix


MATRIX_FILE = "coverage-matrix.md"


_INTRODUCTION = "# Coverage matrix\n\n`eval-regression corpus index --write` rewrites the tables, and nothing else.\n"


def render_matrix(index: Index, existing: str = "") -> str:
    """Put the two tables into the page, in place of their earlier selves."""
    cases = [(suite.skill, case_id, case) for suite in index.suites.values() for case_id, case in suite.cases.items()]
    by_case = [("Skill", "Case ID", "Behavioral categories", "Integrated scenarios")]
    for skill, case_id, case in cases:
        code = f"`{case_id}`" if re.fullmatch(r"[\w./-]+", case_id) else markdown(case_id)
        by_case.append((markdown(skill), code, _listed(case.categories), _listed(case.scenarios)))
    by_tag = [("Requirement", "Covered by")]
    for tag in (*index.categories, *index.scenarios):
        covering = [f"{skill}/{case_id}" for skill, case_id, case in cases if tag in case.tags]
        by_tag.append((f"**{markdown(tag)}**", _listed(covering)))
    return _with_table(_with_table(existing or _INTRODUCTION, "Cases", by_case), "Coverage summary", by_tag)


def _with_table(page: str, heading: str, rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header, and the cells are already escaped."""
    first, *others = (f"| {' | '.join(row)} |\n" for row in rows)
    table = f"{first}{'|---' * len(rows[0])}|\n{''.join(others)}"
    if earlier := re.search(r"^\| *" + r" *\| *".join(rows[0]) + r" *\|.*\n?(?:\|.*\n?)*", page, re.MULTILINE):
        return page[: earlier.start()] + table + page[earlier.end() :]
    return f"{page.rstrip()}\n\n## {heading}\n\n{table}"


def _listed(items: Sequence[str]) -> str:
    return markdown(", ".join(items)) or "—"


def dropped_tags(old: Index, new: Index) -> list[str]:
    """A sentence for each case whose tags, held only by the index, go because the case did."""
    kept = {id(case.source) for suite in new.suites.values() for case in suite.cases.values()}
    cases = ((path, id_, case) for path, suite in old.suites.items() for id_, case in suite.cases.items())
    lost = ((path, id_, sorted(case.assigned)) for path, id_, case in cases if id(case.source) not in kept)
    return [f"{path}: case {id_} is gone, and with it the tags {', '.join(tags)}" for path, id_, tags in lost if tags]


def _moved(catalog: Catalog, index: Index) -> dict[str, IndexedSuite]:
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
    cases = {case.id: _case(case, entry, index) for case in sorted(catalog.cases(path), key=lambda case: case.id)}
    # A suite that does not load has no cases, and a typo in it must not cost it its tags.
    return replace(entry, skill=entry.skill or catalog.skill_name(path), cases=cases or entry.cases)


def _case(case: Case, suite: IndexedSuite, index: Index) -> IndexedCase:
    old = suite.cases.get(case.id, IndexedCase())
    own = tuple(tag for tag in case.tags if index.admits(tag))
    tags = [tag for tag in _joined(old.categories, old.scenarios, own) if tag in all_tags(case, suite)]
    scenarios = [tag for tag in tags if tag in old.scenarios or (tag in index.scenarios and tag not in old.categories)]
    categories = [tag for tag in tags if tag in old.categories or tag not in scenarios]
    return IndexedCase(tuple(categories), tuple(scenarios), own, old.source)


def _joined(*groups: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


_STRICT_ID = re.compile(r"(?=.{1,64}\Z)[a-z0-9]+(-[a-z0-9]+)*")
_REGENERATE = "run `eval-regression corpus index --write`"


@dataclass(frozen=True)
class Problem:
    kind: str
    suite: str
    case: str | None
    message: str
    fails: bool = True

    def to_json(self) -> dict[str, str | None]:
        level = "error" if self.fails else "warning"
        return {"suite": self.suite, "case": self.case, "kind": self.kind, "level": level, "message": self.message}


def check_corpus(catalog: Catalog, scope: Sequence[str], strict_ids: bool) -> list[Problem]:
    """The problems of the suites at or under `scope`. Required tags may be met anywhere in the repository."""
    problems = [each for path in catalog.within(scope) for each in _suite_problems(catalog, path, strict_ids)]
    for tag in catalog.required:
        if tag not in catalog.tags:
            text = f'the required tag "{tag}" has no case; add or tag one'
            problems.append(_problem("tag-uncovered", catalog.home, None, text))
    for path in dict.fromkeys(retired.suite for retired in catalog.ledger):
        # An entry that a move left behind would no longer guard its id.
        if path and in_scope(path, scope) and path not in catalog.paths and Retired(path) not in catalog.ledger:
            text = f"{LEDGER_FILE} names this suite, which is not there; correct the path, or retire the whole suite"
            problems.append(_problem("ledger-stale", path, None, text))
    if catalog.index:
        about_index = _index_problems(catalog, catalog.index)
        problems += (each for each in about_index if in_scope(each.suite, [*scope, catalog.index_path]))
    elif catalog.settings.index_path:
        problems.append(_problem("index-missing", catalog.index_path, None, f"no such file; {_REGENERATE}"))
    return problems


def _problem(kind: str, path: str, case: str | None, text: str) -> Problem:
    return Problem(kind, path, case, f"{path}: case {case} {text}" if case else f"{path}: {text}")


def _suite_problems(catalog: Catalog, path: str, strict_ids: bool) -> Iterator[Problem]:
    suite = catalog.suite(path)
    if suite is None:
        error = catalog.errors[path]
        yield Problem("duplicate-id" if isinstance(error, DuplicateId) else "suite-broken", path, None, str(error))
        return
    if not catalog.is_target(catalog.subject(path)):  # only a warning, since `--evals` can still run it
        text = f"{path}: tests no skill or plugin that is here; restore its SKILL.md, or move the suite beside one"
        yield Problem("suite-detached", path, None, text, fails=False)
    strict = strict_ids or catalog.settings.strict_ids or suite.schema_version == 1
    for case in suite.cases:
        if strict and not _STRICT_ID.fullmatch(case.id):
            text = "has an id of the wrong form; use lowercase words joined by hyphens, 64 characters at most"
            yield _problem("id-format", path, case.id, text)
        for fixture in case.missing_fixtures:
            text = f"needs {fixture}, which is absent or ignored by git; add the file or correct the path"
            yield _problem("fixture-missing", path, case.id, text)
        if not case.assertions:
            yield _problem("no-assertions", path, case.id, "checks nothing; add an assertion or an expected output")
        if Retired(path, case.id) in catalog.ledger:
            yield _problem("retired-id-reused", path, case.id, "has a retired id; give it one that was never used")


def _index_problems(catalog: Catalog, index: Index) -> Iterator[Problem]:
    current = regenerate(catalog)
    if (index.categories, index.scenarios) != (current.categories, current.scenarios):
        yield _problem("index-stale", catalog.index_path, None, f"lacks a tag that the config requires; {_REGENERATE}")
    for path in index.suites:
        if path not in current.suites:
            yield _problem("index-unknown-suite", path, None, f"is indexed but not there; restore it or {_REGENERATE}")
    for path, suite in current.suites.items():
        if path not in index.suites:
            yield _problem("index-stale", path, None, f"is not in the index; {_REGENERATE}")
            continue
        listed = index.suites[path].cases
        for case_id in dict.fromkeys([*listed, *suite.cases]):
            if case_id not in suite.cases:
                text = f"is indexed but not in the suite; restore it or {_REGENERATE}"
                yield _problem("index-unknown-id", path, case_id, text)
            elif case_id not in listed or listed[case_id].tags != suite.cases[case_id].tags:
                yield _problem("index-stale", path, case_id, f"is not in the index as it stands; {_REGENERATE}")


WARN_FROM, FAIL_FROM = 0.25, 0.5


def check_ratchet(old: GitTree, new: GitTree, scope: Sequence[str]) -> Iterator[Problem]:
    skills = set(find_skills(new))
    tested = skills & _tested(new)
    share = len(tested) / len(skills) if skills else 0.0
    # A file belongs to the nearest skill above it.
    modified = {next(filter(skills.__contains__, ancestors(path)), None) for path in changed_paths(old, new)}
    for skill in sorted(skills - tested):
        if share >= WARN_FROM and skill in modified and in_scope(skill, scope):
            text = f"{skill or '.'}: was modified and has no valid suite, while {share:.0%} of skills do; add one"
            yield Problem("ratchet-no-suite", skill, None, text, fails=share >= FAIL_FROM)
    kept = skills & set(find_skills(old))
    before, after = kept & _tested(old), kept & tested
    for skill in sorted(before - after):
        if len(after) < len(before) and in_scope(skill, scope):
            fall = f"coverage fell from {len(before)} to {len(after)} of {len(kept)} skills"
            text = f"{skill or '.'}: lost its valid suite, so {fall}; restore the suite"
            yield Problem("ratchet-coverage-fell", skill, None, text)


def _tested(tree: GitTree) -> set[str | None]:
    catalog = Catalog(tree)
    return {catalog.subject(path) for path in catalog.paths if any(case.assertions for case in catalog.cases(path))}
