"""The changed settings of a project, an agent or a command that trials do not apply."""

from collections.abc import Iterator

from eval_regression.edit.file_edits import FileEdit, file_edits
from eval_regression.edit.programs import hook_programs, hooks_of
from eval_regression.files import PROSE
from eval_regression.results.record import Untested
from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.staging import applied_settings, unapplied_keys
from eval_regression.suite.layout import AGENT
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.manifests import plugin_settings
from eval_regression.versions.version import Version

_HOOKS = "a project's hooks run only with --scaffold"
_IGNORED = "trials have their own permissions, model, environment and servers; try it by hand"
_DELEGATION = "the prompt goes straight to the agent, so no case checks that Claude still hands it work"


def untested_configuration(old: Version, new: Version, options: RunnerOptions) -> Iterator[Untested]:
    hooks_are_off = new.checkout is not None and not options.scaffold
    hooked = hook_programs(new, hooks_of(new)) if hooks_are_off else set()
    for edit in file_edits(old, new) if new.form else ():
        path = new.repository_path(edit.path)
        if f"/{path}".endswith(("/.claude/settings.json", "/.claude/settings.local.json")):
            before, after = (plugin_settings(content or b"") for content in (edit.old, edit.new))
            applied = applied_settings(options) if edit.path == "settings.json" else ()
            keys = (key for key in {**before, **after} if before.get(key) != after.get(key) and key not in applied)
            yield from (_setting(key, path, hooks_are_off) for key in keys if key != "$schema")
        elif hooks_are_off and not path.endswith(PROSE) and (path in hooked or edit.path.startswith("hooks/")):
            yield Untested(path, _HOOKS)
        elif edit.path == new.target or (new.checkout and edit.path.startswith(("agents/", "commands/", "skills/"))):
            yield from _in_frontmatter(edit, path, options, is_agent=new.form == AGENT and edit.path == new.target)


def _in_frontmatter(edit: FileEdit, path: str, options: RunnerOptions, is_agent: bool) -> Iterator[Untested]:
    before, after = (read_frontmatter(content or b"") for content in (edit.old, edit.new))
    keys = (*unapplied_keys(options), *(["model"] if is_agent else []))  # --model decides for the agent under test
    yield from (_setting(key, path, True) for key in keys if before.value(key) != after.value(key))
    if is_agent and edit.old and before.value("description") != after.value("description"):
        yield Untested(f"the description in {path}", _DELEGATION)


def _setting(key: str, path: str, hooks_are_off: bool) -> Untested:
    return Untested(f"{key} in {path}", _HOOKS if key == "hooks" and hooks_are_off else _IGNORED)
