"""The parts of an edit and of a suite that a comparison will not exercise."""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Sequence

from eval_regression.results.record import Untested
from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.permissions import granted_tools
from eval_regression.selection.edit import Edit
from eval_regression.suite.checks import Triggered
from eval_regression.suite.discover import find_suites
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT, SKILL_FILE, ancestors
from eval_regression.suite.model import Case
from eval_regression.tree import is_within
from eval_regression.versions.file_edits import FileEdit, file_edits
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.kinds import Target
from eval_regression.versions.manifests import plugin_settings, skills_of
from eval_regression.versions.version import Version

_SETTINGS = {
    "allowed-tools": "trials have their own permissions, so this change has no effect on them",
    "disable-model-invocation": "this changes whether Claude may pick the skill by itself; check that you mean it",
    "user-invocable": "this changes whether people can type the skill's command; check that you mean it",
    "paths": "this changes for which files the skill is offered; check that you mean it",
}
_DESCRIBING = ("description", "when_to_use")
_SERVER_FILES = (".mcp.json", ".lsp.json")
_SERVER_SETTINGS = ("mcpServers", "lspServers")
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_SUBMODULE = "160000"
_NO_SERVER = "trials start no MCP or language server; try it by hand"


def untested_files(old: Version, new: Version, cases: Sequence[Case]) -> Iterator[Untested]:
    """The changed files and settings that these cases cannot exercise."""
    servers = b"".join(new.files[name].content for name in _SERVER_FILES if name in new.files)
    for edit in file_edits(old, new):
        path = new.repository_path(edit.path)
        if edit.path.removeprefix("../") in _SERVER_FILES or f"/{edit.path}".encode(errors="replace") + b'"' in servers:
            yield Untested(path, _NO_SERVER)
        elif any(content and content.startswith(_LFS_POINTER) for content in (edit.old, edit.new)):
            yield Untested(path, "it is in Git LFS, and trials get only its pointer; try it by hand")
        elif edit.path == PLUGIN_FILE:
            before, after = (plugin_settings(content or b"") for content in (edit.old, edit.new))
            keys = (key for key in _SERVER_SETTINGS if before.get(key) != after.get(key))
            yield from (Untested(f"{key} in {path}", _NO_SERVER) for key in keys)
        elif posixpath.basename(edit.path) == SKILL_FILE and edit.new is not None:
            yield from _untested_settings(edit, path, cases)


def _untested_settings(edit: FileEdit, path: str, cases: Sequence[Case]) -> Iterator[Untested]:
    before, after = (read_frontmatter(content or b"") for content in (edit.old, edit.new))
    for key, reason in _SETTINGS.items():
        if before.value(key) != after.value(key):
            yield Untested(f"{key} in {path}", reason)
    own = (case for case in cases if case.skill in (None, posixpath.dirname(edit.path)))
    if edit.old and any(before.value(key) != after.value(key) for key in _DESCRIBING) and not any(map(_picks, own)):
        reason = 'no case checks that Claude still picks the skill; add one with "should_trigger": true'
        yield Untested(f"the description in {path}", reason)


def _picks(case: Case) -> bool:
    return case.tests_triggering or any(isinstance(each.check, Triggered) for each in case.assertions)


def unrun_scripts(old: Version, new: Version, runner: RunnerOptions) -> Iterator[Untested]:
    """A skill's changed scripts, when the agent may read them but not run them."""
    if runner.command or "Bash" in granted_tools(runner):
        return
    skills = skills_of(new)
    for edit in file_edits(old, new):
        if edit.path.endswith(_SCRIPTS) and any(folder in skills for folder in ancestors(edit.path)):
            yield Untested(
                new.repository_path(edit.path), "the agent may not run scripts; add --sandbox or --allow-tools Bash"
            )


def project_servers(edit: Edit, folder: str = "") -> Iterator[Untested]:
    """The changed server settings of the project around a folder. No version holds them."""
    for path in (posixpath.join(each, name) for each in ("", *ancestors(folder)) for name in _SERVER_FILES):
        before, after = (tree.read(path) if tree.is_file(path) else None for tree in (edit.before, edit.now))
        if before != after:
            yield Untested(path, _NO_SERVER)


def changed_submodules(edit: Edit, version: Version | None = None) -> Iterator[Untested]:
    """Given a version, only those that lie in it or that it mentions."""
    declared = edit.before.is_file(".gitmodules") or edit.now.is_file(".gitmodules")
    place = "" if declared or version is None else version.root  # looking everywhere is slow in a large repository
    command = ("diff-index", "--raw", "-z", "--ignore-submodules=untracked", edit.base, "--", f":(literal,top){place}")
    records = edit.repository.git(*command).split("\0")
    for details, path in zip(records[::2], records[1::2], strict=False):
        if _SUBMODULE in details[1:].split()[:2] and (version is None or _may_use(version, path)):
            yield Untested(path, "it is a submodule, and trials get none of its files; try it by hand")


def _may_use(version: Version, path: str) -> bool:
    name = posixpath.basename(path).encode(errors="replace")
    return is_within(path, version.root) or any(name in file.content for file in version.files.values())


def skills_without_evals(edit: Edit, old: Version, new: Version) -> Iterator[Untested]:
    """The edited skills of a plugin that have no suite, where the plugin has none to stand in."""
    if find_suites(edit.now, new.root):
        return
    skills = {*skills_of(old), *skills_of(new)} - set(old.renamed.values())
    for folder in sorted(skills & {each for file in file_edits(old, new) for each in ancestors(file.path)}):
        if not find_suites(edit.now, path := new.repository_path(folder)):
            yield without_evals(path)


def without_evals(path: str) -> Untested:
    return Untested(_called(path), "changed, but has no evals; --draft writes some")


def other_targets(edit: Edit, chosen: Target, old: Version, new: Version) -> Iterator[Untested]:
    """The changed skills that are not the chosen target's."""

    def is_covered(other: Target) -> bool:
        """A plugin runs the suites of its skills. The project or a plugin also stands in for a part without any."""
        if other == chosen or (other.root == chosen.root and not (other.form or chosen.form)):
            return True
        is_whole = chosen.path == chosen.root and is_within(other.path, chosen.path)
        return is_whole and not ((other.form or chosen.form) and find_suites(edit.now, other.path))

    paths = [each.path for each in edit.targets if not is_covered(each) and not _only_shares(each, chosen, edit)]
    if not chosen.is_plugin and chosen.path != PROJECT:
        edited = {each for file in file_edits(old, new) for each in ancestors(file.path)}
        beside = map(new.repository_path, sorted(edited & set(skills_of(new)) - {new.target, ""}))
        paths += (path for path in beside if not is_within(path, chosen.path))
    for path in dict.fromkeys(paths):
        yield Untested(_called(path), "changed too, but is not the target; `run --changed` tests all that was edited")


def _only_shares(other: Target, chosen: Target, edit: Edit) -> bool:
    """Whether the other target is reached only through the chosen agent's or command's own file."""
    reasons = next(each.reasons for each in edit.reach.reached if each.target == other)
    return bool(chosen.form) and set(reasons) == {chosen.path}


def _called(path: str) -> str:
    return "project (CLAUDE.md and what it loads)" if path == PROJECT else path or "."


def cases_left_out(every: Iterable[Case], chosen: Iterable[Case]) -> Iterator[Untested]:
    ids = {case.id for case in chosen}
    return (Untested(f"case {case.name}", "left out by --case or --tag") for case in every if case.id not in ids)


def suites_left_out(paths: Collection[str], reason: str) -> Iterator[Untested]:
    return (Untested(path, reason) for path in sorted(paths))
