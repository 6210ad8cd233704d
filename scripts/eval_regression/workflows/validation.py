"""Reading a target's or a file's suites without running them, to show what was understood."""

from dataclasses import dataclass
from pathlib import Path

from eval_regression.selection.setup import starting_folder
from eval_regression.selection.suites import OwnedSuite, choose_cases, gather_suites, load_suite_at
from eval_regression.suite.discover import subject_of
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.suite.lint import lint
from eval_regression.suite.model import Case, Suite
from eval_regression.tree import DiskTree, Tree, tree_path
from eval_regression.versions.git import Repository, find_root
from eval_regression.versions.kinds import target_at
from eval_regression.versions.lookup import resolve_target
from eval_regression.versions.manifests import decoded, skills_of
from eval_regression.versions.snapshot import edited_version, snapshot
from eval_regression.versions.version import Version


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
                return _understood(gather_suites(disk.root, disk, target, None), edited_version(disk, target))
        else:
            suite = load_suite_at(disk.root, path)
            return _understood([OwnedSuite(suite, None)], _subject(disk, suite))
    with Repository(start) as repository:
        now = repository.working_tree()
        target = resolve_target(now, repository.root, argument)
        return _understood(gather_suites(repository.root, now, target, None), edited_version(now, target))


def _subject(tree: Tree, suite: Suite) -> Version:
    subject = subject_of(tree, suite.path)
    return Version("", "", {}) if subject is None else snapshot(tree, subject, "")


def _understood(suites: list[OwnedSuite], version: Version) -> Understood:
    texts = {folder: decoded(content) for folder, content in skills_of(version).items()}
    warnings = [
        warning
        for owned in suites
        for warning in (
            *owned.suite.warnings,
            *lint(owned.suite, texts.get(owned.skill or "") or "\n".join(texts.values())),
        )
    ]
    cases = choose_cases(suites, version, (), (), None)
    return Understood(tuple(owned.suite for owned in suites), cases, tuple(warnings))
