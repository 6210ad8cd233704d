"""Finding the skill or plugin that the user means."""

import posixpath
from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path

from eval_regression.errors import InputError
from eval_regression.suite.discover import find_skills
from eval_regression.suite.layout import PLUGIN_FILE, SKILL_FILE, ancestors
from eval_regression.tree import Tree, relative, tree_path
from eval_regression.versions.git import GitTree
from eval_regression.versions.manifests import plugin_settings, skill_setting

_USUAL_PLACES = ("plugins/{}", "plugins/*/{}", "skills/{}", ".claude/skills/{}")


@dataclass(frozen=True)
class Target:
    name: str
    path: str
    """The skill's or plugin's folder in the repository, or the file of a flat skill."""
    root: str
    """What is staged: the plugin that holds the skill, or else `path`."""
    is_plugin: bool = False
    flat: bool = False


class NoTarget(InputError):
    """The working directory is not inside a skill or a plugin."""


def resolve_target(tree: GitTree, top: Path, argument: str | None) -> Target:
    """Take a path, a name or, with no argument, the skill or plugin around the working directory."""
    if argument is None:
        here = repository_path(top, Path.cwd())
        for folder in (here, *ancestors(here)):
            if target := target_at(tree, top, folder):
                return target
        if len(targets := all_targets(tree, top)) == 1:
            return targets[0]
        raise NoTarget(f"{Path.cwd()} is not inside a skill or plugin; name one{_choices(tree, top)}")
    if Path(argument).exists():
        path = repository_path(top, Path(argument))
        if target := target_at(tree, top, path.removesuffix(SKILL_FILE).rstrip("/")):
            return target
    matches = _named(tree, top, argument)
    if len(matches) > 1:
        paths = ", ".join(match.path or "." for match in matches)
        raise InputError(f"{argument!r} names several targets ({paths}); give the path of one")
    if matches:
        return matches[0]
    if Path(argument).exists():
        raise InputError(
            f"{argument}: git sees no {SKILL_FILE} or {PLUGIN_FILE} there; "
            "name a skill's or plugin's folder, and check that .gitignore does not hide it"
        )
    raise InputError(f"no skill or plugin is called {argument!r} in {top}; give a path or a name{_choices(tree, top)}")


def target_at(tree: Tree, top: Path, path: str) -> Target | None:
    """The skill or plugin at exactly this path, if there is one."""
    name = posixpath.basename(path) or top.name
    if tree.is_file(manifest := posixpath.join(path, PLUGIN_FILE)):
        return Target(str(plugin_settings(tree.read(manifest)).get("name") or name), path, path, is_plugin=True)
    if tree.is_file(posixpath.join(path, SKILL_FILE)):
        return Target(name, path, _enclosing_plugin(tree, path))
    if path.endswith(".md") and tree.is_file(path):
        return Target(name.removesuffix(".md"), path, path, flat=True)
    return None


def all_targets(tree: GitTree, top: Path) -> list[Target]:
    """Every plugin and skill of the repository, in the order of their paths."""
    plugins = [path.removesuffix(PLUGIN_FILE).rstrip("/") for path in tree.entries if path.endswith(PLUGIN_FILE)]
    flat = [path for path in tree.entries if _is_flat_skill(path)]
    paths = {
        *find_skills(tree),
        *flat,
        *(path for path in plugins if not {"evals", "skill-snapshot"} & set(path.split("/"))),
    }
    return [target for path in sorted(paths) if (target := target_at(tree, top, path))]


def repository_path(top: Path, path: Path) -> str:
    """A path on disk as git names it."""
    real = path.resolve()
    if not real.is_relative_to(top):
        raise InputError(f"{path} is outside the repository {top}; name something inside it")
    return tree_path(real, top)


def _named(tree: GitTree, top: Path, name: str) -> list[Target]:
    targets = all_targets(tree, top)
    searches = [
        *(
            [target for target in targets if fnmatchcase(target.path, place.format(escape(name)))]
            for place in _USUAL_PLACES
        ),
        [target for target in targets if name.rstrip("/") in (target.name, target.path)],
    ]
    return next(filter(None, searches), None) or [target for target in targets if _declared_name(tree, target) == name]


def _declared_name(tree: Tree, target: Target) -> str | None:
    file = posixpath.join(target.path, SKILL_FILE)
    return skill_setting(tree.read(file), "name") if tree.is_file(file) else None


def _enclosing_plugin(tree: Tree, skill: str) -> str:
    for folder in ancestors(skill):
        # A project's own .claude/skills are no part of a plugin that the project ships.
        if tree.is_file(posixpath.join(folder, PLUGIN_FILE)) and not relative(skill, folder).startswith(".claude/"):
            return folder
    return skill


def _is_flat_skill(path: str) -> bool:
    folder, name = posixpath.split(path)
    return posixpath.basename(folder) == "skills" and name.endswith(".md") and not name[:-3].isupper()


def _choices(tree: GitTree, top: Path) -> str:
    names = [target.name for target in all_targets(tree, top)]
    return f", such as {', '.join(names[:8])}" if names else f" (this repository has no {SKILL_FILE})"
