"""The files that a skill reads although no text names them: the `reach` setting, and what trials were seen to read."""

from collections.abc import Iterator
from functools import partial

from eval_regression.config import load_config
from eval_regression.edit.reach import Also
from eval_regression.edit.references import matches
from eval_regression.errors import InputError
from eval_regression.suite.layout import PROJECT
from eval_regression.suite.subjects import subjects_named
from eval_regression.tree import Tree, inside, per_tree
from eval_regression.versions import project
from eval_regression.versions.git import GitTree


@per_tree
def configured(tree: Tree) -> Also:
    """The `reach` setting, by skill. A plain list is for every skill, and stands under the empty name."""
    file, values = load_config(tree.is_file, tree.read)
    value, path = values.get("reach") or {}, partial(_path, file)
    by_skill = value if isinstance(value, dict) else {"": value}
    return {
        _owner(tree, path(str(name).strip("/"))): tuple(map(path, paths if isinstance(paths, list) else [paths]))
        for name, paths in by_skill.items()
    }


def unnamed(now: Tree) -> Also:
    settings, seen = configured(now), now.read_in_trials if isinstance(now, GitTree) else {}
    return {owner: (*settings.get(owner, ()), *seen.get(owner, ())) for owner in (*settings, *seen)}


def idle_settings(before: Tree, now: Tree) -> Iterator[str]:
    """The parts of `reach` that mean nothing, as after a typo."""
    file = load_config(now.is_file, now.read).file
    for owner, patterns in configured(now).items():
        if owner != PROJECT and now.resolve(owner) is None and not subjects_named(now, owner):
            yield f"{file}: reach: no skill is called {owner}; give the name of its folder."
        for pattern in patterns:
            if not (matches(now, "", pattern) or matches(before, "", pattern)):
                yield f"{file}: reach: no file matches {pattern}; list paths as in [data/, shared/*.md]."


def _owner(tree: Tree, name: str) -> str:
    return PROJECT if name == project.NAME and not subjects_named(tree, name) else name


def _path(file: str, written: object) -> str:
    if not isinstance(written, str) or (path := inside(written.replace("\\", "/"))) is None:
        raise InputError(f"{file}: reach: expected paths from the repository's top, such as [data/, shared/*.md]")
    return path
