"""Where skills, plugins and evals sit in a repository, and which of them a suite tests: its subject."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import NamedTuple

from eval_regression.files import parse_json, texts_in
from eval_regression.messages import InputError
from eval_regression.tree import ListedTree, Tree, inside, is_within, per_tree, relative

DATA_SUFFIXES = (".json", ".yaml", ".yml")
SKILL_FILE = "SKILL.md"
PLUGIN_FILE = ".claude-plugin/plugin.json"
PROJECT = ".claude"  # the path that stands for the project's own configuration, though CLAUDE.md lies outside it
_NEVER = {".eval-workspace", ".venv", "node_modules", "skill-snapshot", "fixtures", "__fixtures__", "testdata"}
_NOT_IN_EVALS = {"evals", "files", "inputs", "mocks", "outputs", "results", "runs"}
_NOT_IN_SKILL = {"assets", "examples", "references", "templates"}


def is_yaml(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml"))


def is_skill(tree: Tree, folder: str) -> bool:
    return tree.is_file(posixpath.join(folder, SKILL_FILE))


def is_plugin(tree: Tree, folder: str) -> bool:
    return tree.is_file(posixpath.join(folder, PLUGIN_FILE))


def ancestors(path: str) -> Iterator[str]:
    while path := path.strip("/"):
        path = posixpath.dirname(path)
        yield path


def and_above(*paths: str) -> set[str]:
    return {place for path in paths for place in (path, *ancestors(path))}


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
    names = ("evals", *_named_in_manifest(tree, owner, "experimental", "evals"))
    places = (inside(posixpath.join(owner, name)) for name in names)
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
def _named_in_manifest(tree: Tree, plugin: str, *keys: str) -> list[str]:
    """The paths under those keys. A broken manifest is reported when its own plugin is run, not while searching."""
    try:
        return texts_in(reduce(getitem, keys, parse_json(tree.read(posixpath.join(plugin, PLUGIN_FILE)), PLUGIN_FILE)))
    except (InputError, KeyError, TypeError):
        return []


AGENT, COMMAND = "agent", "command"


class EntryFile(NamedTuple):
    form: str
    home: str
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
        names = (f"{form}s", *_named_in_manifest(tree, home, f"{form}s"))
        for place in filter(None, (inside(posixpath.join(home, name)) for name in names)):
            for path in [place] if tree.is_file(place) else tree.walk(place):
                folder, file = posixpath.split(path)
                if file.endswith(".md") and file not in (SKILL_FILE, "README.md"):
                    above = relative(folder, place).split("/") if form == COMMAND else []
                    found.setdefault(path, EntryFile(form, home, ":".join(filter(None, [*above, file[:-3]]))))
    return found


_SCENARIO_SUFFIXES = (".eval.yaml", ".eval.yml")
_CASE_FILES = ("/prompt.md", "/case.yaml")
_ABOUT_TESTS = re.compile(r"(?<![a-z])(eval|test|trigger|bench|scenario|case)", re.IGNORECASE)
_AFFIX = re.compile(r"^(evals?|tests?)[-_]|[-_](evals?|tests?|triggers?|cases)$")


def candidates_in(tree: Tree, subject: str) -> list[str]:
    folders = real_folders(tree, subject) if is_skill(tree, subject) else [subject]
    found = []
    for folder in folders:
        evals = eval_folders(tree, folder)
        paths = (path for each in (folder, *evals) for path in tree.children(each))
        found += [*evals, *(path for path in paths if may_be_suite(tree, path, subject))]
    return list(dict.fromkeys(found))


def may_be_suite(tree: Tree, path: str, home: str) -> bool:
    """A JSON or YAML file beside a SKILL.md or in an eval folder, or one whose path below `home` speaks of tests."""
    if not path.lower().endswith(DATA_SUFFIXES):
        return False
    folder = posixpath.dirname(path)
    return bool(_ABOUT_TESTS.search(relative(path, home))) or is_skill(tree, folder) or is_eval_folder(tree, folder)


@per_tree
def scattered(tree: Tree) -> list[str]:
    """Those whose subject has to be worked out: they lie in no skill, or their format can point at another skill."""
    skills = {path[: -len(SKILL_FILE) - 1] for path in files_ending(tree, f"/{SKILL_FILE}")}
    found = []
    for path in files_ending(tree, *DATA_SUFFIXES, *_CASE_FILES):
        if path.removesuffix("/evals/evals.json") in skills:
            continue  # by far the commonest, so it has a short cut
        if path.endswith(_CASE_FILES):
            found += [folder for folder in ancestors(path) if is_eval_folder(tree, folder)]
        if not path.endswith(DATA_SUFFIXES) or not (has_suite_name(path) or skills.isdisjoint(ancestors(path))):
            continue
        if _ABOUT_TESTS.search(path) or any(name in _by_name(tree) for name in _names_in(path)[:2]):
            found.append(path)
    present = (path for path in dict.fromkeys(found) if tree.resolve(path) is not None)
    return [path for path in present if is_real(tree, posixpath.dirname(path))]


def subjects_named(tree: Tree, name: str) -> list[str]:
    places = _by_name(tree).get(name, ())
    return [place for place in places if is_real(tree, posixpath.dirname(place) if tree.is_file(place) else place)]


def has_suite_name(path: str) -> bool:
    """Such a file counts as a suite whatever it holds, so that it is reported when it is empty or broken."""
    return path.rpartition("/")[2] == "evals.json" or path.endswith(_SCENARIO_SUFFIXES)


def _names_in(path: str) -> list[str]:
    """The names that a path may give to a skill, from the file's own upwards: `tests/a-evals.json` gives a, tests."""
    *folders, file = path.split("/")
    return [_AFFIX.sub("", file.partition(".")[0]), *reversed(folders)]


@per_tree
def _by_name(tree: Tree) -> dict[str, list[str]]:
    places = defaultdict(list)
    for path in files_ending(tree, ".md", f"/{PLUGIN_FILE}"):
        folder, _, name = path.rpartition("/")
        if name == SKILL_FILE or not name.endswith(".md"):
            folder = folder.removesuffix("/.claude-plugin")
            places[folder.rpartition("/")[2]].append(folder)
        elif folder.endswith("skills"):
            places[name.removesuffix(".md")].append(path)
    return dict(places)


def files_ending(tree: Tree, *suffixes: str) -> list[str]:
    return [path for path in _listing(tree) if path.endswith(suffixes)]


@per_tree
def _listing(tree: Tree) -> list[str]:
    """At least every real file. A tree that has its list needs no walk, except through links to evals."""
    if isinstance(tree, ListedTree):
        linked = [path for link in tree.links if "evals" in link.split("/") for path in tree.walk(link)]
        return sorted({*tree.paths, *linked}) if linked else tree.paths
    folders = list(real_folders(tree))
    in_evals = (path for folder in folders for evals in eval_folders(tree, folder) for path in tree.walk(evals))
    return sorted({*in_evals, *(path for folder in folders for path in tree.children(folder) if tree.is_file(path))})


def enclosing_skill(tree: Tree, path: str) -> str | None:
    """The skill whose folder holds the suite file, which settles the matter unless the format can point elsewhere."""
    home = home_of(tree, path)
    return home if is_skill(tree, home) and not tree.is_dir(path) and not path.endswith(_SCENARIO_SUFFIXES) else None


def placed_subject(tree: Tree, path: str, name: str | None, *, plugins_own: bool = False) -> str | None:
    """By the suite's `name` or its path. With `plugins_own`, one in a plugin's top or evals/ is always the plugin's."""
    home = home_of(tree, path)
    owner = home if is_skill(tree, home) or is_plugin(tree, home) else None
    names = _names_in(path)
    if (owner is not None or home == PROJECT) and (configured := _configuration_tested(tree, home, path, name)):
        return configured
    if path.endswith(_SCENARIO_SUFFIXES):
        name = name or posixpath.basename(path).rpartition(".eval.")[0]
        flat = (posixpath.join(folder, f"{name}.md") for folder in (posixpath.dirname(path), home))
        if found := next(filter(tree.is_file, flat), None):
            return found
    elif plugins_own and owner is not None and {path, posixpath.dirname(path)} & {home, *eval_folders(tree, home)}:
        return owner
    # `tests/a/b.json` is about a, even if there is a skill b; `tests/PLUGIN/b.json` is about b.
    in_skills_folder = any(is_skill(tree, each) for folder in names[1:2] for each in subjects_named(tree, folder))
    for candidate in (name, *(names[1:] if in_skills_folder else names)):
        if candidate and (found := named(tree, candidate, path)) is not None:
            return found if owner is None or is_within(found, owner) else owner
    return PROJECT if home == PROJECT else owner


def _configuration_tested(tree: Tree, home: str, path: str, name: str | None) -> str | None:
    """The project for its evals.json, or an agent or command for evals/NAME/, unless a skill has that name."""
    match relative(path, home).split("/"):
        case ["evals", "evals.json"] if home == PROJECT and name in (None, "project"):
            return PROJECT
        case ["evals", folder, _, *_]:
            if any(is_within(each, home) and is_skill(tree, each) for each in subjects_named(tree, folder)):
                return None
            entries = entries_of(tree, home).items()
            return next((file for file, each in entries if folder in (each.name, each.name.replace(":", "-"))), None)
    return None


def named(tree: Tree, name: str, suite: str) -> str | None:
    """Of the subjects with that name, the nearest to the suite. The name may have its plugin's before it."""
    plugin, _, name = name.rpartition(":")
    hints = {plugin, *suite.split("/")[:-1]} - {"skills", name}

    def preference(subject: str) -> tuple[bool, bool, int, str]:
        # Hidden folders, such as .claude/skills, tend to hold installed copies. A skill goes before its plugin.
        place = f"/{subject}"
        return "/." in place, "/skills/" not in place, -len(hints.intersection(subject.split("/"))), subject

    subjects = subjects_named(tree, name)
    for folder in ancestors(suite):
        if near := [subject for subject in subjects if is_within(subject, folder)]:
            return min(near, key=preference)
    return None
