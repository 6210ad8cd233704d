"""The targets that a change touches."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.diff import orphaned_suites
from eval_regression.errors import InputError
from eval_regression.suite.discover import find_suites
from eval_regression.tree import relative
from eval_regression.versions.changes import affected_skills
from eval_regression.versions.git import GitTree, Repository
from eval_regression.versions.kinds import Target, all_targets
from eval_regression.versions.snapshot import committed_version, edited_version


@dataclass(frozen=True)
class Touched:
    base: str
    """The commit at which the change left its base."""
    testable: tuple[Target, ...]
    without_evals: tuple[Target, ...]


def touched_since(repository: Repository, ref: str) -> Touched:
    """What `ref` itself gained in the meantime is no part of the change."""
    base, now = repository.merge_base(ref), repository.working_tree()
    before = repository.tree(base)
    _refuse_orphans(before, now)
    targets = changed_targets(repository.root, before, now)
    testable = tuple(target for target in targets if find_suites(now, target.path))
    return Touched(base, testable, tuple(target for target in targets if target not in testable))


def _refuse_orphans(before: GitTree, now: GitTree) -> None:
    """A target that is gone cannot be listed, and a list without it would pass the gate."""
    if orphans := orphaned_suites(Catalog(before), Catalog(now)):
        raise InputError(f"{orphans[0].suite}: {orphans[0].detail} {orphans[0].action}")


def base_of_event(event: Mapping[str, Any], pull_request_base: str | None) -> str:
    """The ref that a change started from, by the payload of the GitHub event that reports it."""
    if pull_request_base:
        return f"origin/{pull_request_base}"
    default = event.get("repository", {}).get("default_branch", "main")
    match event:
        case {"merge_group": {"base_sha": str(commit)}}:
            return commit
        case {"before": str(commit), "ref": ref} if ref == f"refs/heads/{default}" and commit.strip("0"):
            return commit
    return f"origin/{default}"


def gate_base(repository: Repository, ref: str) -> str:
    """The merge base, unless it leaves the action nothing to compare."""
    base = repository.merge_base(ref)
    if base == repository.commit("HEAD") and not repository.git("status", "--porcelain"):
        raise InputError(
            f"{ref!r} already holds the commit that is checked out, so this could never fail; "
            "run on `pull_request`, or set the `base` input to an earlier commit"
        )
    return base


def changed_targets(top: Path, before: GitTree, now: GitTree) -> list[Target]:
    """Each edited skill, or its plugin instead where that has a suite of its own."""
    changed: list[Target] = []
    for _, group in groupby(sorted(all_targets(now, top), key=lambda each: each.root), key=lambda each: each.root):
        whole, *skills = group
        old, new = committed_version(before, now, whole), edited_version(now, whole)
        if old.digest == new.digest:
            continue
        if not skills or find_suites(now, whole.path):
            changed.append(whole)
        else:
            affected = affected_skills(old, new)
            changed += [skill for skill in skills if relative(skill.path, whole.root) in affected]
    return changed
