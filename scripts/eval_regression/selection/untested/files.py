"""The changed files and settings that no trial can exercise."""

import posixpath
from collections.abc import Iterator, Sequence

from eval_regression.edit.changes import as_tree, files_in_reach
from eval_regression.edit.file_edits import FileEdit, file_edits
from eval_regression.edit.programs import SERVER_SETTINGS, hook_programs, hooks_of, server_files
from eval_regression.edit.references import Source
from eval_regression.files import PROSE
from eval_regression.results.record import Untested
from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.permissions import granted_tools
from eval_regression.suite.checks import Triggered
from eval_regression.suite.layout import COMMAND, PLUGIN_FILE, SKILL_FILE, ancestors
from eval_regression.suite.model import Case
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.manifests import plugin_settings, skills_of
from eval_regression.versions.version import Version

NO_SERVER = "trials start no MCP or language server; try it by hand"
_SETTINGS = {
    "allowed-tools": "trials have their own permissions, so this change has no effect on them",
    "disable-model-invocation": "this changes whether Claude may pick it by itself; check that you mean it",
    "user-invocable": "this changes whether people can type its command; check that you mean it",
    "paths": "this changes for which files it is offered; check that you mean it",
}
_DESCRIBING = ("description", "when_to_use")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def untested_files(old: Version, new: Version, cases: Sequence[Case]) -> Iterator[Untested]:
    served, skills = server_files(old) | server_files(new), set(skills_of(new)) - {""}
    for edit in file_edits(old, new):
        path = new.repository_path(edit.path)
        is_command = new.form == COMMAND and edit.path == new.target
        if path in served and not path.endswith((*PROSE, PLUGIN_FILE)) and skills.isdisjoint(ancestors(edit.path)):
            yield Untested(path, NO_SERVER)
        elif any(content and content.startswith(_LFS_POINTER) for content in (edit.old, edit.new)):
            yield Untested(path, "it is in Git LFS, and trials get only its pointer; try it by hand")
        elif edit.path == PLUGIN_FILE:
            before, after = (plugin_settings(content or b"") for content in (edit.old, edit.new))
            keys = (key for key in SERVER_SETTINGS if before.get(key) != after.get(key))
            yield from (Untested(f"{key} in {path}", NO_SERVER) for key in keys)
        elif edit.new is not None and (is_command or posixpath.basename(edit.path) == SKILL_FILE):
            yield from _untested_settings(edit, path, cases)


def unrun_scripts(old: Version, new: Version, cases: Sequence[Case], runner: RunnerOptions) -> Iterator[Untested]:
    """The changed scripts, when the agent may read them but not run them. A hook's own need no permission."""
    if runner.command or "Bash" in granted_tools(runner):
        return
    reached = {path for skill in {case.skill for case in cases} or {None} for path in files_in_reach(new, skill)}
    hooked = hook_programs(new, hooks_of(new))
    for edit in file_edits(old, new):
        path = new.repository_path(edit.path)
        if edit.path in reached and path not in hooked and Source(as_tree(new), path).is_script:
            yield Untested(path, "the agent may not run scripts; add --sandbox or --allow-tools Bash")


def is_described_anew(edit: FileEdit) -> bool:
    before, after = (read_frontmatter(content or b"") for content in (edit.old, edit.new))
    return bool(edit.old) and any(before.value(key) != after.value(key) for key in _DESCRIBING)


def _untested_settings(edit: FileEdit, path: str, cases: Sequence[Case]) -> Iterator[Untested]:
    before, after = (read_frontmatter(content or b"") for content in (edit.old, edit.new))
    for key, reason in _SETTINGS.items():
        if before.value(key) != after.value(key):
            yield Untested(f"{key} in {path}", reason)
    own = (case for case in cases if case.skill in (None, posixpath.dirname(edit.path)))
    if is_described_anew(edit) and not any(map(_should_trigger, own)):
        reason = 'no case checks that Claude still picks it; add one with "should_trigger": true'
        yield Untested(f"the description in {path}", reason)


def _should_trigger(case: Case) -> bool:
    """A near miss is not enough: a description that never triggers passes it."""
    return any(isinstance(each.check, Triggered) and each.check.expected for each in case.assertions)
