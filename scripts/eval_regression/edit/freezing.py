"""Freezing a target's files, from a commit or from the working tree."""

import json
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from eval_regression import limits
from eval_regression.edit.reach import Also, files_at, reach, unnamed
from eval_regression.messages import InputError
from eval_regression.suite.discover import find_skills
from eval_regression.suite.layout import PROJECT, SKILL_FILE, eval_folders
from eval_regression.tree import File, Tree, inside, is_within, per_tree, relative
from eval_regression.versions import project
from eval_regression.versions.git import GitTree
from eval_regression.versions.targets import Target, former_target
from eval_regression.versions.version import Version
from eval_regression.versions.withheld import NEVER_STAGED


def snapshot(tree: Tree, root: str, name: str, target: str = "", also: Also | None = None) -> Version:
    """The skill or plugin at `root` without any evals, and what it reaches outside. No files if it is not there."""
    files = _given(tree, root, json.dumps(also or {}))
    return Version(name, root, files, target, flat=tree.is_file(root), also=also or {})


@per_tree
def _given(tree: Tree, root: str, also: str) -> dict[str, File]:
    """Read once for all the skills of a plugin."""
    own = [root] if tree.is_file(root) else files_at(tree, root)
    return _read(tree, root, [*own, *_outside(tree, root, json.loads(also))])


def edited_version(now: Tree, target: Target) -> Version:
    version = snapshot(now, target.root, _staged_name(target), relative(target.path, target.root), unnamed(now))
    return replace(version, form=target.form)


def committed_version(before: GitTree, now: Tree, target: Target) -> Version:
    """The target at the base commit, wherever and whatever it was then, and staged under today's name."""
    name, former = _staged_name(target), former_target(before, now, target)
    if former is None and target.root == target.path:
        return Version(name, target.root, {}, flat=target.flat)
    former = former or target  # a new skill's plugin may have been there before it
    old = snapshot(before, former.root, name, relative(former.path, former.root), unnamed(now))
    renamed = {}
    for skill in find_skills(now, target.path) if target.is_plugin else [target.path]:
        was = former_target(before, now, Target("", skill, target.root)) if target.is_plugin else former
        if was and is_within(was.path, old.root) and relative(was.path, old.root) != relative(skill, target.root):
            renamed[relative(skill, target.root)] = relative(was.path, old.root)
    return replace(old, renamed=renamed, form=target.form)


@per_tree
def content_hash(tree: Tree, root: str) -> str:
    """What the skill or plugin at `root` holds, as a hash that is the same before and after it is committed.

    Histories store it, so it keeps the first release's choice of files. A hash of those that it names outside its
    folder follows after a `+`.
    """
    tree = tree.as_stored if isinstance(tree, GitTree) else tree
    if root == PROJECT:
        return snapshot(tree, root, "").digest
    own = [root] if tree.is_file(root) else _first_choice(tree, root)
    parts = (own, *filter(None, [_outside(tree, root, {})]))
    return "+".join(Version("", root, _read(tree, root, paths)).digest for paths in parts)


def including(version: Version, tree: Tree, paths: Iterable[str]) -> Version:
    return replace(version, files={**_read(tree, version.root, filter(tree.is_file, paths)), **version.files})


def without(version: Version, paths: Collection[str]) -> Version:
    gone = {key for path, key in version.keys.items() if any(is_within(path, each) for each in paths)}
    kept = {key: file for key, file in version.files.items() if key not in gone}
    return replace(version, files=kept)


def _staged_name(target: Target) -> str:
    """Claude Code calls a lone skill's plugin after the staged folder, so the name has to be plain."""
    if target.root == PROJECT:
        return project.NAME
    name = target.name if target.root == target.path else posixpath.basename(target.root) or "plugin"
    return re.sub(r"[^\w-]", "-", name)


def _outside(tree: Tree, root: str, also: Also) -> list[str]:
    return sorted(path for path in reach(tree, root, root, also) if not is_within(path, root)) if root else []


def _read(tree: Tree, root: str, paths: Iterable[str]) -> dict[str, File]:
    start = posixpath.dirname(root) if tree.is_file(root) else root
    files: dict[str, File] = {}
    room = limits.VERSION_BYTES
    for path in filter(lambda path: inside(path) == path, paths):
        file = tree.file(path, limits.VERSION_BYTES)
        files.setdefault(SKILL_FILE if path == root else posixpath.relpath(f"/{path}", f"/{start}"), file)
        room -= len(file.content)
        if room < 0:
            size = limits.VERSION_BYTES // limits.MIB
            raise InputError(f"{root or '.'}: holds more than {size} MiB; add what is not needed to .gitignore")
    return files


def _first_choice(tree: Tree, root: str) -> Iterator[str]:
    paths = list(tree.walk(root))
    owners = [root, *(posixpath.dirname(path) for path in paths if posixpath.basename(path) == SKILL_FILE)]
    hidden = {posixpath.join(owner, name) for owner in owners for name in ("evals", "evals.json")}
    folders = tuple(f"{path}/" for path in (*hidden, *eval_folders(tree, root)))
    for path in paths:
        shown = not any(f"{each}/".startswith(folders) for each in (path, tree.resolve(path)))
        if shown and not NEVER_STAGED.search(relative(path, root)):
            yield path
