"""The targets that a change touches."""

from itertools import groupby
from pathlib import Path

from eval_regression.suite.discover import find_suites
from eval_regression.tree import relative
from eval_regression.versions.changes import affected_skills
from eval_regression.versions.git import GitTree
from eval_regression.versions.snapshot import committed_version, edited_version
from eval_regression.versions.target import Target, all_targets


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
