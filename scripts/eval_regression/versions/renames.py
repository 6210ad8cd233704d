"""Following a target that has moved or changed its kind since the base commit."""

import posixpath
from collections import Counter, defaultdict
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from eval_regression.suite.discover import find_skills
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT, SKILL_FILE
from eval_regression.tree import Tree, is_within
from eval_regression.versions.git import GitTree
from eval_regression.versions.kinds import Target, target_at

_ALIKE = 0.5  # git's own threshold for a rename
_COMPARED = 10
"""How many of the files that have gone are compared word by word with one new file."""
_COMMON = 20
"""A word that more of them share tells nothing about which it was."""


class Moves:
    def __init__(self, before: GitTree, now: Tree) -> None:
        self._before, self._now = before, now

    def former(self, target: Target) -> Target | None:
        """The target as the base commit has it. It may have been a flat skill, or a plugin without its manifest."""
        before = self._before
        if target.path == PROJECT:
            return target
        file = target.file if before.is_file(target.file) else self._likeliest(target.file)
        if file is not None:
            found = target_at(before, Path(target.name), _path_of(file))
            return found if found and found.form == target.form else None
        if not target.is_plugin:
            return None
        if before.is_file(posixpath.join(target.path, SKILL_FILE)):
            return target_at(before, Path(target.name), target.path)
        skills = (self.former(Target("", skill, target.root)) for skill in find_skills(self._now, target.path))
        match [skill for skill in skills if skill]:
            case []:
                return None
            case [only] if not is_within(only.path, posixpath.join(target.path, "skills")) or only.flat:
                return only
            case several:
                above = posixpath.commonpath([posixpath.dirname(skill.path) for skill in several])
                root = posixpath.dirname(above) if posixpath.basename(above) == "skills" else above
                return replace(target, path=root, root=root)

    def _likeliest(self, file: str) -> str | None:
        """The most similar file that has since gone, if any is similar enough."""
        is_manifest = file.endswith(PLUGIN_FILE)
        content = self._now.text(file)
        words = content.split()
        shared = Counter(path for clue in _clues(file, content) for path in self._by_clue.get(clue, ()))
        closest = [path for path, _ in shared.most_common() if path.endswith(PLUGIN_FILE) == is_manifest]
        best, likeness = None, _ALIKE
        for path in closest[:_COMPARED]:
            if self._gone[path] == content:
                return path
            matcher = SequenceMatcher(None, self._gone[path].split(), words)
            if matcher.quick_ratio() >= likeness and matcher.ratio() >= likeness:
                best, likeness = path, matcher.ratio() + 1e-9
        return best

    @cached_property
    def _gone(self) -> dict[str, bytes]:
        paths = [path for path in self._before.ending(".md", PLUGIN_FILE) if not self._now.is_file(path)]
        return {path: self._before.text(path) for path in paths}

    @cached_property
    def _by_clue(self) -> dict[object, list[str]]:
        found = defaultdict(list)
        for path, content in self._gone.items():
            for clue in _clues(path, content):
                found[clue].append(path)
        return {
            clue: paths[:_COMMON] for clue, paths in found.items() if len(paths) <= _COMMON or isinstance(clue, int)
        }


def _clues(file: str, content: bytes) -> list[object]:
    """What a file would share with its former self: its target's name, its whole content, its words."""
    return [posixpath.basename(_path_of(file)).removesuffix(".md"), hash(content), *dict.fromkeys(content.split())]


def _path_of(file: str) -> str:
    return file.removesuffix(PLUGIN_FILE).removesuffix(SKILL_FILE).rstrip("/")
