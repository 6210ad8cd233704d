"""The parts of an edit that lie outside what a comparison runs."""

import posixpath
from collections.abc import Collection, Iterator

from eval_regression.edit.coverage import DESCRIBING
from eval_regression.edit.parts import Edit
from eval_regression.edit.reached import Reached, RepositoryEdit, tests_choosing
from eval_regression.edit.untested import Untested, Why
from eval_regression.suite.discover import find_suites
from eval_regression.suite.layout import COMMAND, PROJECT, SKILL_FILE, ancestors, is_skill
from eval_regression.tree import is_within, relative
from eval_regression.versions.manifests import MARKETPLACE, is_server_file, listed_plugins, skills_of
from eval_regression.versions.targets import Target
from eval_regression.versions.version import Version


def beyond_any_target(edit: RepositoryEdit, version: Version | None = None) -> Iterator[Untested]:
    """What no version holds. Given one, the servers and submodules are only those that it may use."""
    yield from (Why.REMOVED.of(called(each.path)) for each in edit.removed)
    yield from edit.dangling
    yield from _in_the_marketplace(edit)
    submodules = (path for path in edit.differing if path in edit.before.submodules or path in edit.now.submodules)
    yield from (Why.SUBMODULE.of(path) for path in submodules if version is None or _may_use(version, path))
    above = {"", *ancestors(version.root if version else "")}
    servers = (path for path in edit.changed if is_server_file(path) and posixpath.dirname(path) in above)
    yield from map(Why.SERVER.of, sorted({*servers, *edit.served}))
    yield from _named_among_the_evals(edit)
    yield from (Why.NO_EVALS.of(each.path) for each in edit.folded if each.form == COMMAND)


def beside_the_target(
    edit: RepositoryEdit, chosen: Target, own: Edit, suites: Collection[str], stands_in: bool
) -> list[Untested]:
    """The rest of the edit, when one target runs. A plugin or project that `stands_in` covers parts without a suite."""

    def is_covered(other: Reached) -> bool:
        path, root = other.target.path, other.target.root
        if root == chosen.root and answered.issuperset(other.reasons) and not _has_own_edits(other):
            return True  # it stands for all of the plugin, as the chosen one does
        if theirs := find_suites(edit.now, path):
            return (root == chosen.root or is_within(path, chosen.path)) and set(theirs) <= set(suites)
        return stands_in and chosen.path == chosen.root and is_within(path, chosen.path)

    answered = {file.path for file in own.changed_files if file.behavioural}
    others = [each.target.path for each in edit.reached if each.target != chosen and not is_covered(each)]
    whys = {at: Why.NOT_THE_TARGET if edit.drafting or find_suites(edit.now, at) else Why.NO_EVALS for at in others}
    found = [why.of(called(path)) for path, why in whys.items()]
    if chosen.path != chosen.root:  # where the plugin has a suite, it is selected in place of its skills
        edited = {each for path in own.changed for each in ancestors(path)} & set(skills_of(own.new))
        paths = map(own.new.repository_path, sorted(edited - {own.new.target, ""}))
        found += [Why.NOT_THE_TARGET.of(path) for path in paths if not (is_within(path, chosen.path) or path in others)]
    return [*found, *beyond_any_target(edit, own.new)]


def neighbours(edit: RepositoryEdit, chosen: Target, own: Edit) -> Iterator[Untested]:
    """Outside a plugin, a trial has one skill alone, so it cannot show a description taking another's requests."""
    settings = {key for part in own.own if part.hunk.path == SKILL_FILE for key in part.settings or ()}
    is_alone = chosen.root and chosen.file == posixpath.join(chosen.root, SKILL_FILE)
    if is_alone and own.old.files and settings.intersection(DESCRIBING):
        others = (path for path in edit.now.children(posixpath.dirname(chosen.path)) if path != chosen.path)
        if any(is_skill(edit.now, path) and tests_choosing(edit.now, path) for path in others):
            yield Why.NEIGHBOURS.of(f"the trigger cases of the skills beside {chosen.name}")


def _may_use(version: Version, path: str) -> bool:
    name = posixpath.basename(path).encode(errors="replace")
    return is_within(path, version.root) or any(name in file.content for file in version.files.values())


def _in_the_marketplace(edit: RepositoryEdit) -> Iterator[Untested]:
    """An entry can choose a plugin's skills and hooks, and trials load a plugin from its folder alone."""
    old, new = (listed_plugins(tree.text(MARKETPLACE)) for tree in (edit.before, edit.now))
    yield from (Why.SETTING.of(f"{name} in {MARKETPLACE}") for name in old if old[name] != new.get(name))


def _named_among_the_evals(edit: RepositoryEdit) -> Iterator[Untested]:
    for path in sorted(set(edit.differing) - set(edit.changed)):
        skill = next((folder for folder in ancestors(path) if is_skill(edit.now, folder)), None)
        text = b"" if skill is None or not path.endswith(".md") else edit.now.text(posixpath.join(skill, SKILL_FILE))
        if relative(path, skill or "").encode(errors="replace") in text:
            yield Why.AMONG_THE_EVALS.of(path)


def _has_own_edits(other: Reached) -> bool:
    return other.target.path != other.target.root and any(is_within(path, other.target.path) for path in other.reasons)


def called(path: str) -> str:
    return "project (CLAUDE.md and what it loads)" if path == PROJECT else path or "."
