"""The skill or plugin that a suite tests, its subject: from what the suite says, or else from where it lies."""

import posixpath
import re
from collections import defaultdict

from eval_regression.suite.fields import DATA_SUFFIXES, Fields
from eval_regression.suite.layout import (
    PLUGIN_FILE,
    PROJECT,
    SKILL_FILE,
    ancestors,
    entries_of,
    eval_folders,
    home_of,
    is_eval_folder,
    is_plugin,
    is_real,
    is_skill,
    real_folders,
)
from eval_regression.tree import ListedTree, Tree, inside, is_within, per_tree, relative

SCENARIO_SUFFIXES = (".eval.yaml", ".eval.yml")
_CASE_FILES = ("/prompt.md", "/case.yaml")
_ABOUT_TESTS = re.compile(r"(?<![a-z])(eval|test|trigger|bench|scenario|case)", re.IGNORECASE)
_AFFIX = re.compile(r"^(evals?|tests?)[-_]|[-_](evals?|tests?|triggers?|cases)$")


def candidates_in(tree: Tree, subject: str) -> list[str]:
    """Those in a skill's folder, or in the eval folders of a plugin."""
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
        if not path.endswith(DATA_SUFFIXES) or not (has_suite_name(path) or _is_outside(path, skills)):
            continue
        if _ABOUT_TESTS.search(path) or any(name in _by_name(tree) for name in names_in(path)[:2]):
            found.append(path)
    return [
        path
        for path in dict.fromkeys(found)
        if tree.resolve(path) is not None and is_real(tree, posixpath.dirname(path))
    ]


def subjects_named(tree: Tree, name: str) -> list[str]:
    """The skill folders, flat skills and plugins with that name."""
    places = _by_name(tree).get(name, ())
    return [place for place in places if is_real(tree, posixpath.dirname(place) if tree.is_file(place) else place)]


def has_suite_name(path: str) -> bool:
    """Such a file counts as a suite whatever it holds, so that it is reported when it is empty or broken."""
    return path.rpartition("/")[2] == "evals.json" or path.endswith(SCENARIO_SUFFIXES)


def names_in(path: str) -> list[str]:
    """The names that a path may give to a skill, from the file's own upwards: `tests/a-evals.json` gives a, tests."""
    *folders, file = path.split("/")
    return [_AFFIX.sub("", file.partition(".")[0]), *reversed(folders)]


def _is_outside(path: str, skills: set[str]) -> bool:
    while path := path.rpartition("/")[0]:
        if path in skills:
            return False
    return True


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


def declared_subject(tree: Tree, path: str, top: Fields) -> str | None:
    """`skill_path` counts from the project's top, which may be any folder above the suite."""
    if declared := top.text("skill_path"):
        for base in ancestors(path):
            place = inside(posixpath.join(base, declared))
            if place is not None and (found := tree.resolve(place)) is not None:
                return posixpath.dirname(found) if posixpath.basename(found) == SKILL_FILE else found
    return None


def declared_name(top: Fields) -> str | None:
    has_own_id = top.values.keys() & {"scenarios", "trigger_evals", "quality_evals"}
    name = top.text("skill", "skill_name", "id") if has_own_id else top.text("skill_name", "skill")
    return name or next((each for each in top.items("skills") if isinstance(each, str)), None)


def enclosing_skill(tree: Tree, path: str) -> str | None:
    """The skill whose folder holds the suite file, which settles the matter unless the format can point elsewhere."""
    home = home_of(tree, path)
    return home if is_skill(tree, home) and not tree.is_dir(path) and not path.endswith(SCENARIO_SUFFIXES) else None


def placed_subject(tree: Tree, path: str, name: str | None, *, plugins_own: bool = False) -> str | None:
    """The subject by the `name` that the suite gives, or by the names in its path.

    With `plugins_own`, a suite that lies directly in a plugin or in its evals/ is the plugin's whatever it names.
    """
    home = home_of(tree, path)
    owner = home if is_skill(tree, home) or is_plugin(tree, home) else None
    names = names_in(path)
    if (owner is not None or home == PROJECT) and (configured := _configuration_tested(tree, home, path, name)):
        return configured
    if path.endswith(SCENARIO_SUFFIXES):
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
        case ["evals", folder, _, *_] if not _has_skill(tree, home, folder):
            entries = entries_of(tree, home).items()
            return next((file for file, each in entries if folder in (each.name, each.name.replace(":", "-"))), None)
    return None


def _has_skill(tree: Tree, home: str, name: str) -> bool:
    return any(is_within(each, home) and is_skill(tree, each) for each in subjects_named(tree, name))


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
