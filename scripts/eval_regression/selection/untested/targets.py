"""The parts of an edit that lie outside what a comparison runs."""

import posixpath
from collections.abc import Collection, Iterator

from eval_regression.edit.file_edits import file_edits
from eval_regression.edit.reached import Reached, tests_choosing
from eval_regression.results.record import Untested
from eval_regression.selection.edit import RepositoryEdit
from eval_regression.selection.untested.files import NO_SERVER, is_described_anew
from eval_regression.suite.discover import find_suites
from eval_regression.suite.layout import PROJECT, SKILL_FILE, ancestors, is_real, is_skill
from eval_regression.tree import is_within, relative
from eval_regression.versions.manifests import skills_of
from eval_regression.versions.targets import Target
from eval_regression.versions.version import Version

_SUBMODULE = "160000"
_NOT_THE_TARGET = "the edit affects it too; `run --changed` tests all that it affects"


def beyond_any_target(edit: RepositoryEdit, version: Version | None = None) -> Iterator[Untested]:
    """What no version holds. Given one, the servers and submodules are only those that it may use."""
    yield from _submodules(edit, version)
    yield from _project_servers(edit, version.root if version else "")
    yield from _removed_skills(edit)
    yield from _named_among_the_evals(edit)


def without_evals(path: str) -> Untested:
    return Untested(_called(path), "the edit affects it, but it has no evals; --draft writes some")


def other_targets(edit: RepositoryEdit, chosen: Target, suites: Collection[str], stands_in: bool) -> Iterator[Untested]:
    """The affected targets whose suites do not run. A plugin or project that `stands_in` covers parts without one."""

    def is_covered(other: Target, own: list[str]) -> bool:
        if own:
            return other.root == chosen.root and (chosen.is_plugin or other.is_plugin) and set(own) <= set(suites)
        return stands_in and chosen.path == chosen.root and is_within(other.path, chosen.path)

    for each in edit.reach.reached:
        other, own = each.target, find_suites(edit.now, each.target.path)
        is_holder = bool(own) and other.path == chosen.root and not chosen.form  # its suite is listed as left out
        if not (other == chosen or is_holder or _only_shares(each, chosen) or is_covered(other, own)):
            yield Untested(_called(other.path), _NOT_THE_TARGET) if own else without_evals(other.path)


def edited_siblings(chosen: Target, old: Version, new: Version) -> Iterator[Untested]:
    """The other skills of its plugin. Where that has a suite, the reach names only the plugin."""
    if chosen.path != chosen.root:
        edited = {each for file in file_edits(old, new) for each in ancestors(file.path)}
        paths = map(new.repository_path, sorted(edited & set(skills_of(new)) - {new.target, ""}))
        yield from (Untested(path, _NOT_THE_TARGET) for path in paths if not is_within(path, chosen.path))


def neighbours(edit: RepositoryEdit, chosen: Target, old: Version, new: Version) -> Iterator[Untested]:
    """Outside a plugin, a trial has one skill alone, so it cannot show a description taking another's requests."""
    if chosen.file != posixpath.join(chosen.root, SKILL_FILE) or not chosen.root:
        return
    if any(each.path == SKILL_FILE and is_described_anew(each) for each in file_edits(old, new)):
        others = (path for path in edit.now.children(posixpath.dirname(chosen.path)) if path != chosen.path)
        if any(is_skill(edit.now, path) and tests_choosing(edit.now, path) for path in others):
            reason = "the new description may take their requests, and only skills of one plugin are loaded together"
            yield Untested(f"the trigger cases of the skills beside {chosen.name}", reason)


def _project_servers(edit: RepositoryEdit, folder: str) -> Iterator[Untested]:
    for path in (
        posixpath.join(each, name) for each in ("", *ancestors(folder)) for name in (".mcp.json", ".lsp.json")
    ):
        before, after = (tree.read(path) if tree.is_file(path) else None for tree in (edit.before, edit.now))
        if before != after:
            yield Untested(path, NO_SERVER)


def _submodules(edit: RepositoryEdit, version: Version | None) -> Iterator[Untested]:
    if not (edit.before.submodules or edit.now.submodules):
        return
    records = edit.repository.git("diff-index", "--raw", "-z", "--ignore-submodules=untracked", edit.base).split("\0")
    for details, path in zip(records[::2], records[1::2], strict=False):
        if _SUBMODULE in details[1:].split()[:2] and (version is None or _may_use(version, path)):
            yield Untested(path, "it is a submodule, and trials get none of its files; try it by hand")


def _may_use(version: Version, path: str) -> bool:
    name = posixpath.basename(path).encode(errors="replace")
    return is_within(path, version.root) or any(name in file.content for file in version.files.values())


def _removed_skills(edit: RepositoryEdit) -> Iterator[Untested]:
    """A suite that loaded the skill in its old version does test the removal."""
    for path in edit.reach.removed:
        folder, name = posixpath.split(path)
        if name == SKILL_FILE and is_real(edit.before, folder):
            reaching = (each.target for each in edit.reach.reached if path in each.reasons)
            if not any(each.kind.marker == SKILL_FILE or find_suites(edit.now, each.path) for each in reaching):
                yield Untested(folder or ".", "this skill was removed; check that nobody needs it")


def _named_among_the_evals(edit: RepositoryEdit) -> Iterator[Untested]:
    for path in sorted(set(edit.reach.differing) - set(edit.reach.changed)):
        skill = next((folder for folder in ancestors(path) if is_skill(edit.now, folder)), None)
        text = b"" if skill is None or not path.endswith(".md") else edit.now.text(posixpath.join(skill, SKILL_FILE))
        if relative(path, skill or "").encode(errors="replace") in text:
            yield Untested(path, "the skill names it, but no trial is given a file from the evals; move it out")


def _only_shares(other: Reached, chosen: Target) -> bool:
    """Whether the other target is reached only through the chosen agent's or command's own file."""
    return bool(chosen.form) and set(other.reasons) == {chosen.path}


def _called(path: str) -> str:
    return "project (CLAUDE.md and what it loads)" if path == PROJECT else path or "."
