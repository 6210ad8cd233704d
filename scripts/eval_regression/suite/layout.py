"""Where skills, plugins and evals sit in a repository, and which folders only hold copies of them."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from eval_regression.errors import InputError
from eval_regression.files import parse_json
from eval_regression.tree import Tree, inside, per_tree, relative

SKILL_FILE = "SKILL.md"
PLUGIN_FILE = ".claude-plugin/plugin.json"
PROJECT = ".claude"
"""The path that stands for the project's own configuration, though CLAUDE.md lies outside it."""
_NEVER = {".eval-workspace", ".venv", "node_modules", "skill-snapshot", "fixtures", "__fixtures__", "testdata"}
_NOT_IN_EVALS = {"evals", "files", "inputs", "mocks", "outputs", "results", "runs"}
_NOT_IN_SKILL = {"assets", "examples", "references", "templates"}


def is_skill(tree: Tree, folder: str) -> bool:
    return tree.is_file(posixpath.join(folder, SKILL_FILE))


def is_plugin(tree: Tree, folder: str) -> bool:
    return tree.is_file(posixpath.join(folder, PLUGIN_FILE))


def ancestors(path: str) -> Iterator[str]:
    """The folders above a path, nearest first, ending with the top."""
    while path := path.strip("/"):
        path = posixpath.dirname(path)
        yield path


def home_of(tree: Tree, suite: str) -> str:
    """The nearest folder above a suite that is a skill or a plugin, or whose evals/ holds the suite."""
    below = suite
    for folder in ancestors(suite):
        if posixpath.basename(below) == "evals" or is_skill(tree, folder) or is_plugin(tree, folder):
            return folder
        below = folder
    return ""


def eval_folders(tree: Tree, owner: str) -> list[str]:
    """evals/, and the folder that a plugin's manifest names, where they exist."""
    places = (inside(posixpath.join(owner, name)) for name in ("evals", *_named_in_manifest(tree, owner)))
    return [place for place in dict.fromkeys(places) if place and tree.is_dir(place) and not is_skill(tree, place)]


def is_eval_folder(tree: Tree, folder: str) -> bool:
    if posixpath.basename(folder) == "evals":
        return not is_skill(tree, folder)
    return any(is_plugin(tree, owner) and folder in eval_folders(tree, owner) for owner in ancestors(folder))


@per_tree
def is_real(tree: Tree, folder: str) -> bool:
    """Whether `real_folders` would come to this folder from the top, links aside."""
    if not folder:
        return True
    in_evals = any(is_eval_folder(tree, each) for each in ancestors(folder))
    return is_real(tree, posixpath.dirname(folder)) and not _holds_copies(tree, folder, in_evals)


def real_folders(tree: Tree, top: str = "") -> Iterator[str]:
    """A folder and those below it, less links, workspaces, fixtures and stored results."""
    pending = [(top, False)]
    while pending:
        folder, in_evals = pending.pop()
        yield folder
        real = tree.resolve(folder) or ""
        evals = eval_folders(tree, folder)
        for child in reversed(tree.children(folder)):
            is_link = tree.resolve(child) != posixpath.join(real, posixpath.basename(child))
            if not is_link and tree.is_dir(child) and not _holds_copies(tree, child, in_evals):
                pending.append((child, in_evals or child in evals))


def _holds_copies(tree: Tree, folder: str, in_evals: bool) -> bool:
    parent, name = posixpath.split(folder)
    if in_evals:
        is_case = any(tree.is_file(f"{folder}/{file}") for file in ("prompt.md", "case.yaml"))
        return name in _NEVER | _NOT_IN_EVALS or is_case or is_skill(tree, folder) or is_plugin(tree, folder)
    if posixpath.basename(parent) == "skills" and is_skill(tree, folder):
        return False
    if parent.endswith("-workspace") and (name.startswith("iteration-") or "snapshot" in name):
        return True
    return name in _NEVER or (name in _NOT_IN_SKILL and is_skill(tree, parent))


@per_tree
def _named_in_manifest(tree: Tree, plugin: str) -> list[str]:
    if not is_plugin(tree, plugin):
        return []
    path = posixpath.join(plugin, PLUGIN_FILE)
    try:
        named = parse_json(tree.read(path), path)["experimental"]["evals"]
    except (InputError, KeyError, TypeError):
        return []  # a broken manifest is reported when its own plugin is run, not while looking for another
    return [name for name in (named if isinstance(named, list) else [named]) if isinstance(name, str)]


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
