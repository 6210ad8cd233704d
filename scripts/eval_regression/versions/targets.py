"""The targets of a repository, and where each was at the base commit."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression.collecting import by_key
from eval_regression.suite import layout
from eval_regression.suite.discover import find_skills
from eval_regression.suite.layout import AGENT, COMMAND, PLUGIN_FILE, PROJECT, SKILL_FILE
from eval_regression.tree import Tree, inside, is_within, per_tree, relative
from eval_regression.versions import project
from eval_regression.versions.git import GitTree
from eval_regression.versions.version import MARKETPLACE, listed_plugins, plugin_settings


@dataclass(frozen=True)
class Target:
    name: str
    path: str
    """The skill's or plugin's folder in the repository, or the file of a flat skill."""
    root: str
    """What is staged: the plugin that holds the skill, or else `path`."""
    is_plugin: bool = False
    flat: bool = False
    form: str = ""
    """`project`, `agent` or `command`; empty for a skill or a plugin."""

    @property
    def marker(self) -> str:
        """The file that makes a folder such a target; empty if it is no such folder."""
        return PLUGIN_FILE if self.is_plugin else "" if self.flat or self.form else SKILL_FILE

    @property
    def file(self) -> str:
        return posixpath.join(self.path, self.marker).rstrip("/")

    @property
    def usual_suite(self) -> str:
        if self.flat:
            return posixpath.join(posixpath.dirname(posixpath.dirname(self.path)), "evals", f"{self.name}.eval.yaml")
        if self.form in (AGENT, COMMAND):
            return posixpath.join(self.root, "evals", self.name.replace(":", "-"), "evals.json")
        return posixpath.join(self.path, "evals/evals.json")


THE_PROJECT = Target(project.NAME, PROJECT, PROJECT, form=project.NAME)


def target_at(tree: Tree, top: Path, path: str) -> Target | None:
    """The target at exactly this path, if there is one. Where it could be of several kinds, the first decides."""
    name, manifest = posixpath.basename(path) or top.name, posixpath.join(path, PLUGIN_FILE)
    has_skill = layout.is_skill(tree, path)
    if tree.is_file(manifest) or (not has_skill and path in _in_the_marketplace(tree)):
        return Target(str(plugin_settings(tree.text(manifest)).get("name") or name), path, path, is_plugin=True)
    if has_skill:
        return Target(name, path, _enclosing_plugin(tree, path))
    if entry := layout.entry_at(tree, path):
        return Target(entry.name, path, entry.home, form=entry.form)
    if path == PROJECT or (project.is_configuration(path) and tree.is_file(path)):
        return THE_PROJECT
    return Target(name[:-3], path, path, flat=True) if path.endswith(".md") and tree.is_file(path) else None


def is_offered(tree: Tree, target: Target) -> bool:
    """Whether a repository offers it without being asked for it, as it does not a fixture or a copy."""
    path = target.path
    if target == THE_PROJECT:
        return bool(project.configuration_files(tree) or layout.entries_of(tree, path) or tree.is_dir(f"{path}/evals"))
    if target.flat:
        return posixpath.basename(posixpath.dirname(path)) == "skills" and not target.name.isupper()
    if target.marker == SKILL_FILE:
        return tree.resolve(path) == path and layout.is_real(tree, path)
    return {"evals", "skill-snapshot"}.isdisjoint(path.split("/"))


def all_targets(tree: GitTree, top: Path) -> list[Target]:
    paths = map(_path_of, tree.ending(".md", PLUGIN_FILE))
    return targets_among(tree, top, {PROJECT, *paths, *_in_the_marketplace(tree)})


def targets_among(tree: Tree, top: Path, paths: Iterable[str]) -> list[Target]:
    targets = ((path, target_at(tree, top, path)) for path in sorted(paths))
    return [each for path, each in targets if each and each.path == path and is_offered(tree, each)]


@per_tree
def _in_the_marketplace(tree: Tree) -> set[str]:
    """The folders of its plugins. They need no manifest, and their skills are then tested alone."""
    sources = (each.get("source") for each in listed_plugins(tree.text(MARKETPLACE)).values())
    return {path for each in sources if isinstance(each, str) and (path := inside(each)) and tree.is_dir(path)}


def _enclosing_plugin(tree: Tree, skill: str) -> str:
    for folder in layout.ancestors(skill):
        # A project's own .claude/skills are no part of a plugin that the project ships.
        if layout.is_plugin(tree, folder) and not relative(skill, folder).startswith(".claude/"):
            return folder
    return skill


_ALIKE = 0.5  # git's own threshold for a rename


def former_target(before: GitTree, now: Tree, target: Target) -> Target | None:
    """The target as the base commit has it. It may have been a flat skill, or a plugin without its manifest."""
    if target.path == PROJECT:
        return target
    file = target.file if before.is_file(target.file) else _likeliest(before, now, target.file)
    if file is not None:
        found = target_at(before, Path(target.name), _path_of(file))
        return found if found and found.form == target.form else None
    if not target.is_plugin:
        return None
    if layout.is_skill(before, target.path):
        return target_at(before, Path(target.name), target.path)
    skills = (former_target(before, now, Target("", skill, target.root)) for skill in find_skills(now, target.path))
    match [skill for skill in skills if skill]:
        case []:
            return None
        case [only] if not is_within(only.path, posixpath.join(target.path, "skills")) or only.flat:
            return only
        case several:
            above = posixpath.commonpath([posixpath.dirname(skill.path) for skill in several])
            root = posixpath.dirname(above) if posixpath.basename(above) == "skills" else above
            return replace(target, path=root, root=root)


def _likeliest(before: GitTree, now: Tree, file: str) -> str | None:
    """The most similar file that has since gone, if any is similar enough. Of copies, a namesake wins."""
    gone = _gone(before, now, PLUGIN_FILE if file.endswith(PLUGIN_FILE) else ".md")
    words = tuple(now.text(file).split())
    if gone and words not in gone:
        from rapidfuzz import distance, process

        best = process.extractOne(words, list(gone), scorer=distance.Indel.normalized_similarity, score_cutoff=_ALIKE)
        words = best[0] if best else words
    name = posixpath.basename(_path_of(file))
    return max(gone.get(words, ()), key=lambda path: posixpath.basename(_path_of(path)) == name, default=None)


@per_tree
def _gone(before: GitTree, now: Tree, suffix: str) -> dict[tuple[bytes, ...], list[str]]:
    """By their words."""
    return by_key((tuple(before.text(path).split()), path) for path in before.ending(suffix) if not now.is_file(path))


def _path_of(file: str) -> str:
    return file.removesuffix(PLUGIN_FILE).removesuffix(SKILL_FILE).rstrip("/")
