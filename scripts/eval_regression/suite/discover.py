"""Finding suites, and the skill or plugin that each one tests: its subject.

What is learnt about a tree is kept for as long as the tree lives, so make a new tree after changing files.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from eval_regression.errors import InputError
from eval_regression.suite import triggers
from eval_regression.suite.case_folders.reader import has_case_folders
from eval_regression.suite.layout import ancestors, eval_folders, home_of, is_plugin, is_skill, real_folders
from eval_regression.suite.load import load_suite, read_top
from eval_regression.tree import Tree, is_within

_SCENARIO_SUFFIXES = (".eval.yaml", ".eval.yml")


@dataclass
class _Index:
    suites: list[str] = field(default_factory=list)
    by_name: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Skill folders, flat skills and plugins."""
    subjects: dict[str, str | None] = field(default_factory=dict)


_INDEXES: WeakKeyDictionary[Tree, _Index] = WeakKeyDictionary()


def find_skills(tree: Tree, folder: str = "") -> list[str]:
    """The folders with a SKILL.md, from this one down."""
    return [place for place in real_folders(tree, folder) if is_skill(tree, place)]


def find_all_suites(tree: Tree) -> list[str]:
    return list(_index(tree).suites)


def find_suites(tree: Tree, subject: str) -> list[str]:
    """The suites of one skill folder, flat skill or plugin, nearest first. A plugin's skills keep their own."""
    real = tree.resolve(subject)
    if real is None:
        return []
    # The index leaves out fixtures and workspaces, but a skill in one can still be asked for by its path.
    candidates = dict.fromkeys([*_suites_at(tree, real), *_index(tree).suites])
    return [suite for suite in candidates if subject_of(tree, suite) == real]


def subject_of(tree: Tree, suite_path: str) -> str | None:
    """The skill folder, flat skill or plugin that a suite tests, if that can be told."""
    subjects = _index(tree).subjects
    if suite_path not in subjects:
        subjects[suite_path] = _subject(tree, suite_path)
    return subjects[suite_path]


def _index(tree: Tree) -> _Index:
    if tree not in _INDEXES:
        index = _Index()
        for folder in real_folders(tree):
            index.suites += _suites_at(tree, folder)
            if is_skill(tree, folder) or is_plugin(tree, folder):
                index.by_name[posixpath.basename(folder)].append(folder)
            if folder.endswith("skills"):
                for path in tree.children(folder):
                    if path.endswith(".md"):
                        index.by_name[posixpath.basename(path).removesuffix(".md")].append(path)
        index.suites = sorted(set(index.suites))
        _INDEXES[tree] = index
    return _INDEXES[tree]


def _suites_at(tree: Tree, folder: str) -> Iterator[str]:
    """The suites in a folder and in its evals/."""
    for evals in eval_folders(tree, folder):
        files = [path for path in tree.children(evals) if tree.is_file(path)]
        yield from filter(_is_named_as_suite, files)
        yield from (path for path in files if not _is_named_as_suite(path) and _is_trigger_set(tree, path))
        if has_case_folders(tree, evals):
            yield evals
    yield from (path for path in tree.children(folder) if _is_named_as_suite(path) and tree.is_file(path))


def _is_named_as_suite(path: str) -> bool:
    return posixpath.basename(path) == "evals.json" or path.endswith(_SCENARIO_SUFFIXES)


def _is_trigger_set(tree: Tree, path: str) -> bool:
    name = posixpath.basename(path).lower()
    if not name.endswith((".json", ".yaml", ".yml")) or "result" in name:
        return False
    try:
        top = read_top(tree, path)
    except InputError:
        return "trigger" in name or "eval_set" in name  # a typo must not make a suite vanish
    return triggers.recognises(top) and not triggers.holds_results(top)


def _subject(tree: Tree, path: str) -> str | None:
    home = home_of(tree, path)
    if is_skill(tree, home) and not tree.is_dir(path) and not path.endswith(_SCENARIO_SUFFIXES):
        return home
    declared, name = _declared(tree, path)
    if declared is not None:
        return declared
    owner = home if is_skill(tree, home) or is_plugin(tree, home) else None
    if path.endswith(_SCENARIO_SUFFIXES):
        name = name or posixpath.basename(path).rpartition(".eval.")[0]
        flat = (posixpath.join(folder, f"{name}.md") for folder in (posixpath.dirname(path), home))
        if found := next(filter(tree.is_file, flat), None):
            return found
    elif owner is not None and {path, posixpath.dirname(path)} & {home, *eval_folders(tree, home)}:
        return owner
    for candidate in (name, *map(posixpath.basename, ancestors(path))):
        if candidate and (found := _nearest(_index(tree).by_name.get(candidate, []), path)) is not None:
            return found if owner is None or is_within(found, owner) else owner
    return owner


def _declared(tree: Tree, path: str) -> tuple[str | None, str | None]:
    """The path and the name that a suite gives for its subject. A broken suite is placed by where it lies."""
    try:
        suite = load_suite(tree, path)
    except InputError:
        return None, None
    return suite.subject, suite.skill_name


def _nearest(subjects: list[str], suite: str) -> str | None:
    """The subject that shares the most folders with the suite; of several, a skill before its plugin."""
    for folder in ancestors(suite):
        if near := [subject for subject in subjects if is_within(subject, folder)]:
            # Hidden folders, such as .claude/skills, tend to hold installed copies.
            return min(near, key=lambda subject: ("/." in f"/{subject}", "/skills/" not in f"/{subject}", subject))
    return None
