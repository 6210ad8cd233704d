"""Whether the evals, as they stand, are whole."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from eval_regression.config import CONFIG_FILE
from eval_regression.corpus.catalog import Catalog, all_tags, in_scope
from eval_regression.corpus.index import Index
from eval_regression.corpus.indexing import regenerate
from eval_regression.corpus.ledger import LEDGER_FILE, Retired
from eval_regression.suite.model import DuplicateId

_STRICT_ID = re.compile(r"(?=.{1,64}\Z)[a-z0-9]+(-[a-z0-9]+)*")
_REGENERATE = "run `eval-regression corpus index --write`"


@dataclass(frozen=True)
class Problem:
    kind: str
    suite: str
    """The file or folder at fault."""
    case: str | None
    message: str
    """It names the place and the remedy."""
    fails: bool = True
    """False for a warning."""

    def to_json(self) -> dict[str, str | None]:
        level = "error" if self.fails else "warning"
        return {"suite": self.suite, "case": self.case, "kind": self.kind, "level": level, "message": self.message}


def check_corpus(catalog: Catalog, scope: Sequence[str], strict_ids: bool) -> list[Problem]:
    """The problems of the suites at or under `scope`. Required tags may be met anywhere in the repository."""
    problems = [each for path in catalog.within(scope) for each in _suite_problems(catalog, path, strict_ids)]
    problems += _uncovered(catalog)
    problems += (each for each in _ledger_problems(catalog) if in_scope(each.suite, scope))
    if catalog.index:
        about_index = _index_problems(catalog, catalog.index)
        problems += (each for each in about_index if in_scope(each.suite, [*scope, catalog.index_path]))
    elif catalog.settings.index:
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


def _uncovered(catalog: Catalog) -> Iterator[Problem]:
    if not catalog.required:
        return
    cases = ((case, catalog.indexed(path)) for path in catalog.paths for case in catalog.cases(path))
    covered = {tag for case, indexed in cases for tag in all_tags(case, indexed)}
    home = catalog.index_path if catalog.index else CONFIG_FILE
    for tag in catalog.required:
        if tag not in covered:
            yield _problem("tag-uncovered", home, None, f'the required tag "{tag}" has no case; add or tag one')


def _ledger_problems(catalog: Catalog) -> Iterator[Problem]:
    """An entry that a move left behind would no longer guard its id."""
    for path in dict.fromkeys(retired.suite for retired in catalog.ledger):
        if path and path not in catalog.paths and Retired(path) not in catalog.ledger:
            text = f"{LEDGER_FILE} names this suite, which is not there; correct the path, or retire the whole suite"
            yield _problem("ledger-stale", path, None, text)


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
