"""Finding the skill or plugin that the user means."""

import posixpath
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path

from eval_regression.edit.reach import reach
from eval_regression.errors import InputError
from eval_regression.suite.discover import find_suites
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT, SKILL_FILE, ancestors, subjects_named
from eval_regression.tree import Tree, tree_path
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.git import GitTree
from eval_regression.versions.targets import THE_PROJECT, Target, all_targets, is_offered, target_at, targets_among

_USUAL_PLACES = ("plugins/{}", "plugins/*/{}", "skills/{}", ".claude/skills/{}")


class NoTarget(InputError):
    """The working directory is not inside a skill or a plugin."""


def resolve_target(tree: GitTree, top: Path, argument: str | None, *, has_suite: bool = False) -> Target:
    """Take a path, a name or, with no argument, the target around the working directory.

    Any Markdown file can be a flat skill if the user says that it `has_suite`.
    """
    if argument is None:
        return _target_here(tree, top)
    if Path(argument).exists():
        path = repository_path(top, Path(argument))
        target = target_at(tree, top, path.removesuffix(SKILL_FILE).rstrip("/"))
        if target and (not target.flat or is_offered(tree, target) or find_suites(tree, path)):
            return target
        if path in reach(tree, PROJECT, PROJECT, {}):
            return THE_PROJECT
        if target and (has_suite or {"name", "description"} <= read_frontmatter(tree.text(path)).settings.keys()):
            return target
    matches = _named(tree, top, argument)
    if len(matches) > 1:
        paths = ", ".join(match.path or "." for match in matches)
        raise InputError(f"{argument!r} names several targets ({paths}); give the path of one")
    if matches:
        return matches[0]
    if Path(argument).is_file():
        raise InputError(
            f"{argument} is no skill, agent or command, and no part of the project's configuration that git sees; "
            "name one of those, or use `run --changed` to test whatever reads this file"
        )
    if Path(argument).exists():
        raise InputError(
            f"{argument}: git sees no {SKILL_FILE} or {PLUGIN_FILE} there; "
            "name a skill's or plugin's folder, and check that .gitignore does not hide it"
        )
    raise InputError(f"no target is called {argument!r} in {top}; give a path or a name{_choices(tree, top)}")


def repository_path(top: Path, path: Path) -> str:
    """A path on disk as git names it."""
    real = path.resolve()
    if not real.is_relative_to(top):
        raise InputError(f"{path} is outside the repository {top}; name something inside it")
    return tree_path(real, top)


def _target_here(tree: GitTree, top: Path) -> Target:
    here = repository_path(top, Path.cwd())
    for folder in (here, *ancestors(here)):
        if target := target_at(tree, top, folder):
            return target
    every = all_targets(tree, top)
    skills = [each for each in every if not each.form]
    if len(skills) == 1 or (THE_PROJECT in every and not skills):
        return skills[0] if skills else THE_PROJECT
    raise NoTarget(f"{Path.cwd()} is not inside a skill or plugin; name one{_choices(tree, top)}")


def _named(tree: GitTree, top: Path, name: str) -> list[Target]:
    """Skills and plugins go before the project, its agents and its commands."""
    if len(named := targets_among(tree, top, subjects_named(tree, name))) == 1 and named[0].name == name:
        return named  # by far the commonest, and quick in a large repository
    every = all_targets(tree, top)
    others = [each for each in every if each.form]
    return _skills_named(tree, [each for each in every if not each.form], name) or [
        each for each in others if name.removeprefix("/") in (each.name, _declared_name(tree, each))
    ]


def _skills_named(tree: Tree, targets: list[Target], name: str) -> list[Target]:
    searches = [
        *(
            [target for target in targets if fnmatchcase(target.path, place.format(escape(name)))]
            for place in _USUAL_PLACES
        ),
        [target for target in targets if name.rstrip("/") in (target.name, target.path)],
    ]
    return next(filter(None, searches), None) or [target for target in targets if _declared_name(tree, target) == name]


def _declared_name(tree: Tree, target: Target) -> str | None:
    file = target.path if target.form else posixpath.join(target.path, SKILL_FILE)
    return read_frontmatter(tree.read(file)).value("name") if tree.is_file(file) else None


def _choices(tree: GitTree, top: Path) -> str:
    names = [target.name for target in all_targets(tree, top)]
    return f", such as {', '.join(names[:8])}" if names else f" (this repository has no {SKILL_FILE})"
