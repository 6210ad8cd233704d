"""The working tree's version with one past commit undone. Git is only read."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from eval_regression.errors import InputError
from eval_regression.tree import File, is_within
from eval_regression.versions.changes import affected_skills
from eval_regression.versions.git import Repository
from eval_regression.versions.hunks import is_binary
from eval_regression.versions.snapshot import committed_version, without
from eval_regression.versions.target import Target
from eval_regression.versions.version import Version

_BY_HAND = "undo it by hand, and compare with `eval-regression run`"


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str
    merge: bool = False
    """It is undone against its first parent, which takes back all that it merged."""

    @property
    def short(self) -> str:
        return self.id[:7]


def revert(
    repository: Repository, ref: str, target: Target, current: Version, suites: Sequence[str]
) -> tuple[Commit, Version]:
    """The commit that `ref` names, and the current version without its changes. The evals stay as they are today."""
    commit, parent = _read_commit(repository, ref)
    now = repository.working_tree()
    trees = (repository.tree(parent), repository.tree(commit.id))
    before, after = (without(committed_version(tree, now, target), suites) for tree in trees)
    if not _affects(before, after):
        touched = repository.git("diff-tree", "-r", "--name-only", "-z", parent, commit.id).split("\0")
        evals = (*suites, posixpath.join(target.path, "evals"))
        only_evals = any(is_within(path, place) for path in touched for place in evals)
        what = f"changes only the evals of {target.name}" if only_evals else f"does not change {target.name}"
        raise InputError(f"{commit.short} {what}; name the fix itself, from `git log -- {target.path or '.'}`")
    if not any(is_within(path, before.target) for path in before.files):
        raise InputError(f"{commit.short} added {target.name}, so it is no fix to undo; name a later commit")
    files = dict(current.files)
    for path in sorted({*before.files, *after.files}):
        try:
            file = _undone(before.files.get(path), after.files.get(path), files.pop(path, None))
        except _Conflict as conflict:
            place = current.repository_path(path)
            raise InputError(f"{place}: cannot undo {commit.short}, because {conflict}; {_BY_HAND}") from None
        if file:
            files[path] = file
    if files == current.files:
        raise InputError(f"the working tree does not have the changes of {commit.short}; check out a branch that does")
    return commit, replace(current, files=files)


class _Conflict(Exception):
    """A later edit changed what the commit wrote."""


def _read_commit(repository: Repository, ref: str) -> tuple[Commit, str]:
    """The commit and its first parent."""
    commit = repository.commit(ref)
    # Unlike `git log`, the object itself names the parents that a shallow clone has cut off.
    header, _, message = repository.git("cat-file", "commit", commit).partition("\n\n")
    parents = [line.split()[1] for line in header.split("\n") if line.startswith("parent ")]
    if not parents:
        raise InputError(f"{commit[:7]} is the first commit, so it is no fix to undo; name a later one")
    return Commit(commit, message.partition("\n")[0], len(parents) > 1), repository.commit(parents[0])


def _affects(before: Version, after: Version) -> bool:
    """A skill inside a plugin is staged with skills that it has nothing to do with."""
    return before.digest != after.digest and (not after.target or after.target in affected_skills(before, after))


def _undone(before: File | None, after: File | None, now: File | None) -> File | None:
    if before == after or now == before:
        return now
    if now == after:
        return before
    if now is None:
        raise _Conflict("the file has since been deleted or renamed")
    if before is None or after is None or any(is_binary(file.content) for file in (before, after, now)):
        raise _Conflict("the file has changed again since")
    lines = _undone_lines(*(file.content.split(b"\n") for file in (before, after, now)))
    return File(b"\n".join(lines), now.executable if before.executable == after.executable else before.executable)


def _undone_lines(before: list[bytes], after: list[bytes], now: list[bytes]) -> list[bytes]:
    """Unlike `git revert`, this does not mind a later edit to the next line, which is usual in a list of rules."""
    matches = SequenceMatcher(None, after, now, autojunk=False).get_matching_blocks()
    moved = {match.a + step: match.b + step for match in matches for step in range(match.size)}
    lines = list(now)
    changes = SequenceMatcher(None, after, before, autojunk=False).get_opcodes()
    for change, start, stop, *old in reversed(changes):
        if change == "equal":
            continue
        restored = before[slice(*old)]
        # Where the commit only deleted, its neighbours tell the place.
        place = moved.get(start, moved[start - 1] + 1 if start == stop and start - 1 in moved else None)
        if place is None or any(moved.get(line) != place + line - start for line in range(start, stop)):
            raise _Conflict(f"its change at line {start + 1} has been edited again since")
        if start < stop or now[max(0, place - len(restored)) : place] != restored:
            lines[place : place + stop - start] = restored
    return lines
