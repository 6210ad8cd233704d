"""Agents and commands: the single files through which a project or a plugin can be entered."""

import posixpath
from contextlib import suppress
from typing import NamedTuple

from eval_regression.errors import InputError
from eval_regression.files import parse_json
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT, SKILL_FILE, ancestors, is_plugin
from eval_regression.tree import Tree, inside, per_tree, relative

AGENT, COMMAND = "agent", "command"


class EntryFile(NamedTuple):
    form: str
    home: str
    """The project, or a plugin's folder."""
    name: str


def entry_at(tree: Tree, path: str) -> EntryFile | None:
    homes = (each for each in ancestors(path) if each == PROJECT or is_plugin(tree, each))
    home = next(homes, None) if path.endswith(".md") else None
    return None if home is None else entries_of(tree, home).get(path)


@per_tree
def entries_of(tree: Tree, home: str) -> dict[str, EntryFile]:
    """By path, the agents first. A command in a subfolder is called `folder:name`."""
    found: dict[str, EntryFile] = {}
    for form in (AGENT, COMMAND):
        for place in _places(tree, home, f"{form}s"):
            for path in [place] if tree.is_file(place) else tree.walk(place):
                folder, file = posixpath.split(path)
                if file.endswith(".md") and file not in (SKILL_FILE, "README.md"):
                    above = relative(folder, place).split("/") if form == COMMAND else []
                    found.setdefault(path, EntryFile(form, home, ":".join(filter(None, [*above, file[:-3]]))))
    return found


def _places(tree: Tree, home: str, kind: str) -> list[str]:
    """The usual folder, and whatever a plugin's manifest adds."""
    declared = []
    with suppress(InputError, KeyError, TypeError):
        value = parse_json(tree.read(posixpath.join(home, PLUGIN_FILE)), PLUGIN_FILE)[kind]
        declared = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
    return list(filter(None, (inside(posixpath.join(home, each)) for each in (kind, *declared))))
