"""Freezing a target's files, from a commit or from the working tree."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from eval_regression import limits
from eval_regression.errors import InputError
from eval_regression.suite.discover import find_skills
from eval_regression.suite.layout import SKILL_FILE, eval_folders
from eval_regression.tree import File, Tree, inside, is_within, relative
from eval_regression.versions.git import GitTree
from eval_regression.versions.kinds import Target, target_at
from eval_regression.versions.renames import former_path
from eval_regression.versions.version import Version

_BESIDE_A_SKILL = ("evals", "evals.json")
_NEVER_STAGED = (
    "*.eval.yaml",
    "*.eval.yml",
    "*evals/history.jsonl",
    "*-workspace/iteration-*",
    "*.eval-workspace/*",
    ".claude/eval-regression*",
    "eval-ledger.yaml",
)


def snapshot(tree: Tree, root: str, name: str, target: str = "") -> Version:
    """The skill or plugin at `root` without its evals; a version with no files if it is not there."""
    if tree.is_file(root):
        return Version(name, root, {SKILL_FILE: tree.file(root)}, flat=True)
    files: dict[str, File] = {}
    room = limits.VERSION_BYTES
    for path in _staged_paths(tree, root):
        file = files[relative(path, root)] = tree.file(path, limits.VERSION_BYTES)
        room -= len(file.content)
        if room < 0:
            size = limits.VERSION_BYTES // limits.MIB
            raise InputError(
                f"{root or '.'}: holds more than {size} MiB; add what the skill does not need to .gitignore"
            )
    return Version(name, root, files, target)


def edited_version(now: Tree, target: Target) -> Version:
    return snapshot(now, target.root, _staged_name(target), relative(target.path, target.root))


def committed_version(before: GitTree, now: Tree, target: Target) -> Version:
    """The target at the base commit, wherever it was then, and staged under today's name."""
    name = _staged_name(target)
    path = former_path(before, now, target)
    former = target_at(before, Path(name), path)
    if former is None and target.root == target.path:
        return Version(name, target.root, {}, flat=target.flat)
    root = former.root if former else target.root  # a new skill's plugin may have been there before it
    old = snapshot(before, root, name, relative(path, root))
    renamed = {}
    for skill in find_skills(now, target.path) if target.is_plugin else ():
        folder = relative(skill, target.root)
        if posixpath.join(folder, SKILL_FILE) not in old.files:
            renamed[folder] = relative(former_path(before, now, Target("", skill, target.root)), root)
    return replace(old, renamed=renamed)


def content_hash(tree: Tree, root: str) -> str:
    """What the skill or plugin at `root` holds, as a hash that is the same before and after it is committed."""
    return snapshot(tree, root, name="").digest


def without(version: Version, paths: Collection[str]) -> Version:
    """The version less whatever lies at or below these repository paths."""
    kept = {
        name: file
        for name, file in version.files.items()
        if not any(is_within(version.repository_path(name), path) for path in paths)
    }
    return replace(version, files=kept)


def _staged_name(target: Target) -> str:
    """Claude Code calls a lone skill's plugin after the staged folder, so the name has to be plain."""
    name = target.name if target.root == target.path else posixpath.basename(target.root) or "plugin"
    return re.sub(r"[^\w-]", "-", name)


def _staged_paths(tree: Tree, root: str) -> Iterator[str]:
    paths = list(tree.walk(root))
    owners = [root, *(posixpath.dirname(path) for path in paths if posixpath.basename(path) == SKILL_FILE)]
    hidden = {posixpath.join(owner, name) for owner in owners for name in _BESIDE_A_SKILL} | set(
        eval_folders(tree, root)
    )
    folders = tuple(path + "/" for path in hidden)
    for path in paths:
        real = tree.resolve(path) or path  # a link must not smuggle the evals in
        if {path, real} & hidden or path.startswith(folders) or real.startswith(folders):
            continue
        if inside(path) == path and not any(fnmatchcase(relative(path, root), pattern) for pattern in _NEVER_STAGED):
            yield path
