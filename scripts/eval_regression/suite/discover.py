"""Finding the suites of a target, and their owners. Answers last as long as the tree, so make a new one after edits."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum

from eval_regression.collecting import by_key
from eval_regression.files import decoded, objects_in
from eval_regression.messages import InputError
from eval_regression.suite import keys, layout
from eval_regression.suite.case_folders import has_case_folders, read_case_folders
from eval_regression.suite.cases import declared_name, declared_subject, skills_named
from eval_regression.suite.fields import Fields, read_top
from eval_regression.suite.layout import ancestors, eval_folders, home_of, is_eval_folder, is_plugin, is_real, is_skill
from eval_regression.suite.load import all_queries, is_trigger_set, load_suite, written_cases
from eval_regression.suite.model import Case, Suite
from eval_regression.tree import Tree, is_within, per_tree, relative

_ASKS = re.compile(rf"\b({'|'.join((*keys.PROMPT, *keys.SCRIPT, 'context', *keys.TRIGGER))})['\"]?\s*:")
_GRADES = re.compile(rf"\b({'|'.join((*keys.WANTED, *keys.TRIGGER, 'expected_output'))})['\"]?\s*:")
_RECORDS = re.compile(r"result|(^|/)(iteration-\d|eval_metadata\.json)|-workspace/")


class Rank(IntEnum):
    """Where two suites of a skill use the same ids, the earlier one keeps them. Histories rely on this order."""

    USUAL = 1
    OTHER = 2


@per_tree
def _rank(tree: Tree, path: str) -> Rank | None:
    if tree.is_dir(path):
        return Rank.USUAL if is_eval_folder(tree, path) and has_case_folders(tree, path) else None
    if layout.has_suite_name(path):
        return Rank.USUAL if tree.is_file(path) else None
    if _RECORDS.search(relative(path.lower(), home_of(tree, path))):
        return None
    name, in_evals, text = posixpath.basename(path).lower(), is_eval_folder(tree, posixpath.dirname(path)), ""
    try:
        text = tree.read(path).decode(errors="replace").replace("\0", "")
        top = read_top(tree, path) if _ASKS.search(text) or in_evals else None
    except InputError:  # a typo must not make a suite vanish
        if in_evals and ("trigger" in name or "eval_set" in name):
            return Rank.USUAL
        return Rank.OTHER if _ASKS.search(text) and _GRADES.search(text) else None
    if top and is_trigger_set(top):  # the record of its run has the same shape
        ran = any(item.keys() & keys.OUTCOME for item in objects_in(all_queries(top)))
        return None if ran else Rank.USUAL if in_evals else Rank.OTHER
    return Rank.OTHER if top and _holds_cases(top, in_evals or "eval" in name) else None


def _suites(tree: Tree, candidates: Iterable[str]) -> list[str]:
    return [path for path in candidates if _rank(tree, path)]


def _holds_cases(top: Fields, expected_here: bool) -> bool:
    """Inputs with expected values may as well be a script's test data, so they count only where evals are expected."""
    graded = (*keys.WANTED, *keys.TRIGGER, *(keys.OUTPUT if expected_here else ()))
    items = written_cases(top)
    asking = (item for item in items if item.keys() & {*keys.PROMPT, *keys.SCRIPT, "context"})
    has_a_case = any({"prompt", "expected_output"} <= item.keys() or item.keys() & graded for item in asking)
    return has_a_case and not any(item.keys() & keys.RESULT for item in items)


UNREAD = "JSON Lines is not read; put its cases in a JSON list"


@dataclass(frozen=True)
class _Found:
    subject: str | None
    owners: frozenset[str]  # the subject, and the skills that its cases name


def find_skills(tree: Tree, folder: str = "") -> list[str]:
    return [place for place in layout.real_folders(tree, folder) if is_skill(tree, place)]


def find_all_suites(tree: Tree, near: Collection[str] | None = None) -> list[str]:
    """With `near`, a skill's own suites count only if it lies above or below one of those paths."""
    skills = {skill for path in ([""] if near is None else near) for skill in find_skills(tree, path)}
    skills |= {each for path in near or () for each in ancestors(path) if is_skill(tree, each)}
    own = (path for skill in skills if is_real(tree, skill) for path in layout.candidates_in(tree, skill))
    return sorted(_suites(tree, {*own, *layout.scattered(tree)}))


def find_suites(tree: Tree, subject: str) -> list[str]:
    """The suites of one skill folder, flat skill or plugin, nearest first. A plugin's skills keep their own."""
    real = tree.resolve(subject)
    if real is None:
        return []
    own = [path for path in _suites(tree, layout.candidates_in(tree, real)) if real in _found(tree, path).owners]
    return sorted({*own, *_scattered_by_owner(tree).get(real, ())}, key=lambda path: _precedence(tree, path, real))


def subject_of(tree: Tree, suite_path: str) -> str | None:
    return _found(tree, suite_path).subject


def unowned_suites(tree: Tree) -> list[str]:
    return sorted(_scattered_by_owner(tree).get(None, ()))


def unread_suites(tree: Tree, subject: str) -> list[str]:
    """The JSON Lines files in a subject's eval folders that hold prompts with something to grade."""
    paths = (path for folder in eval_folders(tree, subject) for path in tree.children(folder))
    starts = {path: decoded(tree.text(path).partition(b"\n")[0]) for path in paths if path.endswith(".jsonl")}
    graded = (path for path, line in starts.items() if _ASKS.search(line) and _GRADES.search(line))
    return [path for path in graded if not any(f'"{key}"' in starts[path] for key in keys.RESULT)]


def owners_of(tree: Tree, path: str) -> frozenset[str] | None:
    """None if it is part of no suite. A suite takes in its eval folder, or one that is named like `tests/SKILL/`."""
    if _is_suite_file(tree, path):
        return _found(tree, path).owners
    held = (_folder_owners(tree, folder) for folder in ancestors(path))
    return next((owners for owners in held if owners is not None), None)


def share_of(tree: Tree, suite: Suite, subject: str) -> Suite:
    """The suite, less the cases that are another skill's. A plugin keeps all of its own suite."""
    found = _found(tree, suite.path)
    has_all = found.subject == subject and (found.owners == {subject} or is_plugin(tree, subject))
    if has_all or subject not in found.owners:
        return suite

    def is_its_own(case: Case) -> bool:
        skills = _named_skills(tree, case.owners, suite.path)
        return subject in skills if skills else subject == found.subject

    return replace(suite, cases=tuple(filter(is_its_own, suite.cases)))


def common_part(tree: Tree, suite: Suite, plugin: str) -> Suite:
    cases = suite.cases if subject_of(tree, suite.path) in (plugin, None) else ()
    common = (case for case in cases if _named_skills(tree, case.owners, suite.path) <= {plugin})
    return replace(suite, cases=tuple(common))


def unowned_cases(tree: Tree, path: str) -> list[str]:
    found = _found(tree, path)
    if found.subject is not None or not found.owners:
        return []
    return [case.id for case in load_suite(tree, path).cases if not _named_skills(tree, case.owners, path)]


@per_tree
def _scattered_by_owner(tree: Tree) -> dict[str | None, list[str]]:
    paths = _suites(tree, layout.scattered(tree))
    return by_key((owner, path) for path in paths for owner in _found(tree, path).owners or [None])


@per_tree
def _scattered_by_folder(tree: Tree) -> dict[str, list[str]]:
    return by_key((posixpath.dirname(path), path) for path in _suites(tree, layout.scattered(tree)))


@per_tree
def _folder_owners(tree: Tree, folder: str) -> frozenset[str] | None:
    if is_eval_folder(tree, folder):
        suites = _suites(tree, [folder]) + [path for path in tree.children(folder) if _is_suite_file(tree, path)]
    else:
        subjects = {path: subject_of(tree, path) for path in _scattered_by_folder(tree).get(folder, ())}
        apart = {path: each for path, each in subjects.items() if each is not None and not is_within(each, folder)}
        name = posixpath.basename(folder)
        suites = [path for path, subject in apart.items() if posixpath.basename(subject).removesuffix(".md") == name]
    return frozenset().union(*(_found(tree, path).owners for path in suites)) if suites else None


def _is_suite_file(tree: Tree, path: str) -> bool:
    if not path.lower().endswith(layout.DATA_SUFFIXES) or not is_real(tree, posixpath.dirname(path)):
        return False
    if layout.may_be_suite(tree, path, home_of(tree, path)):
        return _rank(tree, path) is not None
    return path in _scattered_by_folder(tree).get(posixpath.dirname(path), ())


@per_tree
def _found(tree: Tree, path: str) -> _Found:
    if (subject := layout.enclosing_skill(tree, path)) is not None:
        return _Found(subject, frozenset({subject}))
    name, shares = None, []
    with suppress(InputError):  # a broken suite is placed by where it lies
        if tree.is_dir(path):
            subject = read_case_folders(tree, path).subject
        else:
            top = read_top(tree, path)
            subject, name = declared_subject(tree, path, top), declared_name(top)
            shares = [_named_skills(tree, skills_named(Fields(item, path)), path) for item in written_cases(top)]
    if subject is None:
        subject = layout.placed_subject(tree, path, name, plugins_own=_rank(tree, path) is not Rank.OTHER)
    # A skill that the suite names at its top has no share if every case names another.
    if subject is not None and not (shares and all(shares) and not is_plugin(tree, subject)):
        shares.append({subject})
    return _Found(subject, frozenset().union(*shares))


def _named_skills(tree: Tree, names: Sequence[str], suite: str) -> set[str]:
    return {skill for name in names if (skill := layout.named(tree, name, suite)) is not None}


def _precedence(tree: Tree, path: str, subject: str) -> tuple[object, ...]:
    """In the subject's evals/ come named suites, trigger sets and case folders. Then those beside it, then the rest."""
    is_folder = tree.is_dir(path)
    folder = path if is_folder else posixpath.dirname(path)
    places = [*eval_folders(tree, subject), subject]
    rank = _rank(tree, path) if subject_of(tree, path) == subject else Rank.OTHER
    if folder in places:
        return rank, places.index(folder), is_folder, not layout.has_suite_name(path), path
    return rank, len(places), path
