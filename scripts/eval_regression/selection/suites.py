"""A target's suites: the cases that a job takes from them, and the file that takes new ones."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from eval_regression.edit.changes import affected_skills, offers_differ, same_in_reach
from eval_regression.files import update_file
from eval_regression.messages import InputError
from eval_regression.selection.choices import repository_path
from eval_regression.suite import keys
from eval_regression.suite.appending import Entry, lacking, new_suite, with_cases
from eval_regression.suite.checks import Triggered
from eval_regression.suite.discover import common_part, find_skills, find_suites, share_of
from eval_regression.suite.fields import read_top
from eval_regression.suite.layout import PROJECT
from eval_regression.suite.load import load_suite
from eval_regression.suite.model import CASE_INPUTS, LATER_CASE_INPUTS, Assertion, Case, Depth, Format, NoCases, Suite
from eval_regression.tree import DiskTree, Tree, relative, tree_path
from eval_regression.versions.targets import Target
from eval_regression.versions.version import Version, Versions
from eval_regression.versions.withheld import WorkingFolder


class NoneChosen(InputError):
    """--case or --tag matches no case of the target."""


@dataclass(frozen=True)
class OwnedSuite:
    suite: Suite
    skill: str | None
    """The folder of its skill in the staged version; None for a plugin's own suite."""
    prefix: str = ""
    """Goes before its ids, when the target has the suites of several skills."""

    @property
    def files(self) -> list[str]:
        return [case.folder.path if case.folder else case.file for case in self.suite.cases if case.file]

    def having(self, cases: Iterable[Case]) -> "OwnedSuite":
        return replace(self, suite=replace(self.suite, cases=tuple(cases)))


_Suites = list[OwnedSuite]


def gather_suites(top: Path, now: Tree, target: Target, evals: str | None, edit: Versions | None = None) -> _Suites:
    """A skill has its own and its plugin's. Given the `edit`, a plugin leaves out those that it cannot affect."""
    disk = WorkingFolder(top, now)
    skill = None if target.is_plugin or target.path == PROJECT else relative(target.path, target.root)
    if evals:
        return [OwnedSuite(load_suite_at(top, Path(evals)), skill)]

    def load(subject: str) -> list[Suite]:
        default = target.usual_suite if target.form else posixpath.join(subject, "evals/evals.json")
        paths = find_suites(now, subject)
        if disk.is_file(default) and not (paths and now.is_file(default)):  # git may ignore it
            paths = [default, *paths]
        return [share_of(now, _load(disk, now, path, subject), subject) for path in paths]

    suites = [OwnedSuite(suite, skill) for suite in load(target.path)]
    if target.is_plugin:
        whole = {each.suite.path for each in suites}  # these hold their skills' cases already
        affected = affected_skills(*edit) if edit and not same_in_reach(*edit, ()) else None
        for path in find_skills(now, target.path):
            folder = relative(path, target.root)
            is_affected = affected is None or folder in affected
            if not folder:  # a plugin that is one skill
                suites = [replace(each, skill="") for each in suites]
            elif is_affected or (edit and offers_differ(*edit)):
                prefix = posixpath.basename(folder) + "/"
                own = [OwnedSuite(suite, folder, prefix) for suite in load(path) if suite.path not in whole]
                suites += own if is_affected else _only_triggers(own)
        if not suites and affected == set():
            return gather_suites(top, now, target, evals)
    else:
        if edit and same_in_reach(*edit, ()) and offers_differ(*edit):
            suites = _only_triggers(suites) or suites
        if target.root != target.path and not target.form:
            shared = (common_part(now, suite, target.root) for suite in load(target.root))
            suites += [OwnedSuite(suite, None) for suite in shared if suite.cases]
    if not suites:
        place = target.usual_suite
        remedy = "`run --draft` tests an edit without any, `init` writes that file, and --evals names another"
        raise NoCases(f"{place}: no evals found for {target.name}; {remedy}")
    return suites


def _only_triggers(suites: Iterable[OwnedSuite]) -> _Suites:
    """What another skill's new description can change: it may steal these cases."""
    narrowed = (each.having(case for case in each.suite.cases if case.chooses_a_skill) for each in suites)
    return [each for each in narrowed if each.suite.cases]


def _load(disk: Tree, now: Tree, path: str, subject: str) -> Suite:
    """Only the disk has ignored files and those in Git LFS; only git has what a sparse checkout leaves out."""

    def skipped(suite: Suite) -> int:
        return sum(bool(case.missing_fixtures) for case in suite.cases)

    suite = load_suite(now if disk.resolve(path) is None else disk, path, subject)
    return min(suite, load_suite(now, path, subject), key=skipped) if skipped(suite) and now.resolve(path) else suite


def load_suite_at(top: Path, path: Path) -> Suite:
    """The suite in a file, or the one in an `evals` folder, inside the repository or not."""
    real = path.resolve()
    if not real.exists():
        raise InputError(f"{path}: no such file or folder; check the path")
    holder = real if real.is_dir() else real.parent
    tree = WorkingFolder(top if real.is_relative_to(top) else holder.parent if holder.name == "evals" else holder)
    name = tree_path(real, tree.root)
    inner = posixpath.join(name, "evals.json")
    return load_suite(tree, inner if tree.is_file(inner) else name)


def choose_cases(
    suites: Sequence[OwnedSuite], version: Version, globs: Sequence[str], tags: Sequence[str], depth: Depth | None
) -> tuple[Case, ...]:
    """The cases that --case and --tag select, with ids that are unique across the suites."""
    cases = []
    suites = _without_repeats(suites)
    seen: Counter[str] = Counter()
    for owned in suites:
        path = owned.suite.path
        short = "cases" if owned.suite.format is Format.CASE_FOLDERS else posixpath.basename(path).partition(".")[0]
        prefixes = [owned.prefix + each for each in ("", f"{short}/", f"{path}/")]
        free = (each for each in prefixes if not any(seen[each + case.id] for case in owned.suite.cases))
        prefix = next(free, f"{owned.skill}/{prefixes[-1]}")
        for case in owned.suite.cases:
            seen[prefix + case.id] += 1
            prefixed = replace(case, id=prefix + case.id, name=prefix + case.name)
            if is_chosen(case, globs, tags) or is_chosen(prefixed, globs, tags):
                cases.append(bound(prefixed, owned.skill, version, depth))
    if not cases:
        flags = [*(f"--case {glob}" for glob in globs), *(f"--tag {tag}" for tag in tags)]
        raise NoneChosen(f"{suites[0].suite.path}: no case matches {' '.join(flags)}; `validate` lists them")
    return tuple(cases)


def _without_repeats(suites: Sequence[OwnedSuite]) -> _Suites:
    """A case that a later file repeats, with its id and its inputs, runs once and has the assertions of both."""
    kept: list[dict[str, Case]] = []
    for owned in suites:
        earlier = [cases for each, cases in zip(suites, kept, strict=False) if each.skill == owned.skill]
        kept.append({})
        for case in owned.suite.cases:
            if home := next((each for each in earlier if case.id in each and _repeats(each[case.id], case)), None):
                first = home[case.id]
                assertions = {each.id: each for each in (*first.assertions, *case.assertions)}
                home[case.id] = replace(first, assertions=tuple(assertions.values()), tags=(*first.tags, *case.tags))
            else:
                kept[-1][case.id] = case
    return [owned.having(cases.values()) for owned, cases in zip(suites, kept, strict=True)]


def _repeats(first: Case, case: Case) -> bool:
    inputs = (*CASE_INPUTS, *LATER_CASE_INPUTS, "folder", "missing_fixtures")
    has_same_inputs = all(getattr(first, each) == getattr(case, each) for each in inputs)
    return has_same_inputs and case.expected_output in ("", first.expected_output)


def is_chosen(case: Case, globs: Sequence[str], tags: Sequence[str]) -> bool:
    named = any(name == glob or fnmatchcase(name, glob) for name in (case.id, case.name) for glob in globs)
    return (named or not globs) and (not tags or not {*case.tags, case.category}.isdisjoint(tags))


def bound(case: Case, skill: str | None, version: Version, depth: Depth | None) -> Case:
    skills = list(version.skills)
    subject = skill if skill is not None else version.target or (skills[0] if len(skills) == 1 else None)

    def named(assertion: Assertion) -> Assertion:
        check = assertion.check
        if not isinstance(check, Triggered) or subject is None:
            return assertion
        # A suite often calls its skill by the folder's name, which Claude Code may not.
        if check.skill in (None, posixpath.basename(subject) or version.name):
            return replace(assertion, check=replace(check, skill=version.skill_name(subject)))
        return assertion

    return replace(case, skill=skill, depth=depth or case.depth, assertions=tuple(map(named, case.assertions)))


_WORDS_IN_A_NAME = 5


def suite_to_grow(top: Path, target: Target, evals: str | None = None) -> str:
    """The file that takes new cases, which may not exist yet. Only evals.json and its dialects can say all of one."""
    tree, usual = DiskTree(top), target.usual_suite
    beside = posixpath.join(posixpath.dirname(usual), f"more-{posixpath.basename(usual)}")
    if evals:
        candidates = [repository_path(top, Path(evals))]
    else:
        candidates = [*sorted(find_suites(tree, target.path), key=lambda path: path != usual), usual, beside]
    if path := next((path for path in candidates if _takes_cases(tree, path)), None):
        return path
    raise InputError(f'{candidates[-1]}: cases cannot be added there; name a file with an "evals" list with --evals')


def add_cases(top: Path, path: str, target: Target, entries: Sequence[Entry]) -> list[Entry]:
    file = (top / path).resolve()
    if not file.is_relative_to(top):
        raise InputError(f"{path} is a link that leads out of the repository; remove it")
    added = list(entries)

    def grown(content: bytes) -> bytes:
        if re.fullmatch(rb"(\xef\xbb\xbf)?\s*(\{\s*\})?\s*", content):
            return new_suite(path, target.name, added)
        added[:] = lacking(content, path, entries)
        skill = "" if target.is_plugin or target.form else target.name
        return with_cases(content, path, added, skill) if added else content

    update_file(file, grown)
    return added


def name_for(text: str) -> str:
    return "-".join(re.findall(r"\w+", text.lower())[:_WORDS_IN_A_NAME])[:60] or "case"


def _takes_cases(tree: DiskTree, path: str) -> bool:
    if not tree.is_file(path):
        return not (tree.root / path).exists()
    with suppress(NoCases):
        is_list = any(key in read_top(tree, path).values for key in keys.LIST)
        return is_list and load_suite(tree, path).format is Format.EVALS_JSON
    return True
