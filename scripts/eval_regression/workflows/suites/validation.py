"""Checking suites without running them: what was understood of them, and what a change did to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.changes import Change, Severity
from eval_regression.corpus.check import Problem, check_corpus
from eval_regression.corpus.diff import diff_catalogs
from eval_regression.edit.freezing import edited_version, snapshot
from eval_regression.files import decoded
from eval_regression.selection.choices import resolve_target, starting_folder
from eval_regression.selection.suites import OwnedSuite, choose_cases, gather_suites, load_suite_at
from eval_regression.suite.discover import UNREAD, subject_of, unowned_cases, unowned_suites, unread_suites
from eval_regression.suite.fields import by_case
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.suite.lint import lint
from eval_regression.suite.model import Case, NoCases, Suite
from eval_regression.tree import DiskTree, Tree, tree_path
from eval_regression.versions.git import Repository, find_root
from eval_regression.versions.targets import Target, target_at
from eval_regression.versions.version import Version

_EVERYTHING = [""]


@dataclass(frozen=True)
class Guarded:
    changes: Sequence[Change]
    problems: Sequence[Problem]

    @property
    def faults(self) -> list[tuple[str, str]]:
        weakened = [(each.suite, each.message) for each in self.changes if each.severity is Severity.REGRESSION]
        return [*weakened, *((each.suite, each.message) for each in self.problems)]


def guard(before: Catalog, now: Catalog) -> Guarded:
    changes = diff_catalogs(before, now, _EVERYTHING)
    known = {(each.kind, each.suite, each.case) for each in _problems(before)}
    known |= {(each.kind, each.suite, each.case) for each in changes}  # both report a broken suite
    return Guarded(changes, [each for each in _problems(now) if (each.kind, each.suite, each.case) not in known])


def _problems(catalog: Catalog) -> list[Problem]:
    return [each for each in check_corpus(catalog, _EVERYTHING, strict_ids=False) if each.fails]


_NO_SKILL = 'no skill runs it; give it a "skill" that names a skill\'s folder'


@dataclass(frozen=True)
class Understood:
    suites: tuple[Suite, ...]
    cases: tuple[Case, ...]
    """With the ids that a run gives them."""
    warnings: tuple[str, ...]


def understand(argument: str | None) -> Understood:
    """Take a target, a suite file or an evals folder. A path works outside git too."""
    start = starting_folder(argument).resolve()
    top = find_root(start)
    if argument and Path(argument).exists():
        path = Path(argument).resolve()
        disk = DiskTree(top or (start.parent if start.name == "evals" else start))
        place = tree_path(path, disk.root) if path.is_relative_to(disk.root) else ""
        if target := target_at(disk, disk.root, place.removesuffix(SKILL_FILE).rstrip("/")):
            if top is None:
                return _of_target(disk.root, disk, target)
        else:
            return understand_suite(disk, load_suite_at(disk.root, path), in_git=top is not None)
    with Repository(start) as repository:
        now = repository.working_tree()
        return _of_target(repository.root, now, resolve_target(now, repository.root, argument))


def understand_suite(tree: Tree, suite: Suite, in_git: bool = True) -> Understood:
    subject = subject_of(tree, suite.path)
    version = Version("", "", {}) if subject is None else snapshot(tree, subject, "")
    strays = [_no_owner(suite.path)] if in_git and subject is None and suite.path in unowned_suites(tree) else []
    return _understood(tree, [OwnedSuite(suite, None)], version, strays)


def _of_target(top: Path, tree: Tree, target: Target) -> Understood:
    unread = (f"{path}: {UNREAD}" for path in unread_suites(tree, target.path))
    strays = [*map(_no_owner, unowned_suites(tree)), *unread]
    try:
        suites = gather_suites(top, tree, target, None)
    except NoCases as error:
        raise NoCases("\n".join([str(error), *strays])) from None
    return _understood(tree, suites, edited_version(tree, target), strays)


def _no_owner(path: str) -> str:
    return f'{path}: looks like a suite, but no skill runs it; add "skill_name", or move it into a skill\'s evals/'


def _understood(tree: Tree, suites: list[OwnedSuite], version: Version, strays: list[str]) -> Understood:
    texts = {folder: decoded(content) for folder, content in version.skills.items()}
    warnings: list[str] = []
    for owned in suites:
        warnings += (
            *owned.suite.warnings,
            *lint(owned.suite, texts.get(owned.skill or "") or "\n".join(texts.values())),
        )
        warnings += by_case(owned.suite.path, ((id_, _NO_SKILL) for id_ in unowned_cases(tree, owned.suite.path)))
    warnings += strays
    cases = choose_cases(suites, version, (), (), None)
    return Understood(tuple(owned.suite for owned in suites), cases, tuple(warnings))
