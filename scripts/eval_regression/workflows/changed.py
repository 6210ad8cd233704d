"""The targets that a change touches."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from eval_regression.errors import InputError
from eval_regression.suite.discover import find_suites
from eval_regression.tree import relative
from eval_regression.versions.changes import affected_skills
from eval_regression.versions.git import GitTree, Repository
from eval_regression.versions.snapshot import committed_version, edited_version
from eval_regression.versions.target import Target, all_targets


@dataclass(frozen=True)
class Touched:
    base: str
    """The commit at which the change left its base."""
    testable: tuple[Target, ...]
    without_evals: tuple[Target, ...]


def touched_since(repository: Repository, ref: str) -> Touched:
    """What `ref` itself gained in the meantime is no part of the change."""
    base, now = merge_base(repository, ref), repository.working_tree()
    targets = changed_targets(repository.root, repository.tree(base), now)
    testable = tuple(target for target in targets if find_suites(now, target.path))
    return Touched(base, testable, tuple(target for target in targets if target not in testable))


def merge_base(repository: Repository, ref: str) -> str:
    """A CI checkout has only the branch that it builds, so `main` may stand for `origin/main`."""
    commit = repository.find_commit(ref) or repository.find_commit(f"origin/{ref}") or repository.commit(ref)
    with suppress(InputError):
        return repository.git("merge-base", commit, "HEAD").strip()
    if repository.git("rev-parse", "--is-shallow-repository").strip() == "true":
        raise InputError(
            f"this shallow clone ends before HEAD and {ref!r} meet; run `git fetch --unshallow`, "
            "or set `fetch-depth: 0` on actions/checkout"
        )
    raise InputError(f"HEAD and {ref!r} share no history; name the branch that this one started from")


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
