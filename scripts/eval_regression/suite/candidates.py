"""The files that might be suites, told from their paths alone, so that few files of a large repository are opened."""

import posixpath
import re
from collections import defaultdict

from eval_regression.suite.layout import (
    PLUGIN_FILE,
    SKILL_FILE,
    ancestors,
    eval_folders,
    is_eval_folder,
    is_real,
    is_skill,
    real_folders,
)
from eval_regression.suite.parsed import DATA_SUFFIXES
from eval_regression.tree import ListedTree, Tree, per_tree, relative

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
