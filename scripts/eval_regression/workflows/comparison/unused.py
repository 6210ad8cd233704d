"""The changed files that every trial could have used and that none did. The verdict says nothing about them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from eval_regression.files import PROSE, decoded, split_frontmatter
from eval_regression.results.record import CaseRecord, Untested
from eval_regression.runners.folder import skill_to_use
from eval_regression.runners.stream import Stream
from eval_regression.runners.triggers import deciding_skill
from eval_regression.selection.setup import Setup
from eval_regression.suite.checks import bare_name
from eval_regression.suite.layout import PLUGIN_FILE, SKILL_FILE
from eval_regression.suite.model import Case
from eval_regression.tree import is_within
from eval_regression.trial import Ending, ToolCall, Transcript
from eval_regression.versions import project
from eval_regression.versions.changes import always_loaded, as_tree, files_in_reach
from eval_regression.versions.file_edits import file_edits
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.programs import Hook, hook_programs, hooks_of, loaded_by
from eval_regression.versions.references import Source
from eval_regression.versions.version import Version

_SETTINGS = (PLUGIN_FILE, "settings", "hooks/hooks.json", "output-styles/")
"""Claude Code applies these, and the agent never opens them."""


def unused_changes(setup: Setup, cases: Sequence[CaseRecord]) -> Iterator[Untested]:
    """Only Claude Code's own trace shows what was used. Any other agent is taken to use all that it is given."""
    trials = [
        (version, item.case, run.trial.transcript)
        for item in cases
        for version, runs in ((setup.new, item.new), (setup.old, item.old))
        for run in runs
        if run.trial.ending is Ending.FINISHED
    ]
    if not trials:
        return
    listed = [each.subject for each in setup.untested]
    files = {path for path in _changed(setup) if not any(is_within(path, each) for each in listed)}
    hooks = {
        hook for hook in set(hooks_of(setup.old)) ^ set(hooks_of(setup.new)) if f"hooks in {hook.file}" not in listed
    }
    for version, case, transcript in trials:
        if (files or hooks) and not deciding_skill(case):  # a trigger case ends before the skill is followed
            covered = {fixture.path for fixture in case.fixtures} if version.checkout else set()
            files -= (_used(version, case, transcript) if transcript.trace else files) - covered
            hooks -= set(_fired(hooks, transcript)) if transcript.trace else hooks
    yield from (Untested(path, "no trial used it; add a case that needs it") for path in sorted(files))
    for hook in sorted(hooks):
        yield Untested(f"the {hook.event} hook in {hook.file}", "no trial set it off; add a case that does")


def _changed(setup: Setup) -> Iterator[str]:
    """A skill's frontmatter is left to the checks on its settings and its description."""
    new, behavioural = setup.new, {file.path for file in setup.changed_files if file.behavioural}
    reached = {path for skill in {case.skill for case in setup.runnable} for path in files_in_reach(new, skill)}
    declaring = {hook.file for hook in hooks_of(new)}
    for edit in file_edits(setup.old, new):
        path = new.repository_path(edit.path)
        if path in behavioural - declaring and edit.path in reached and not edit.path.startswith(_SETTINGS):
            bodies = {split_frontmatter(decoded(content or b""))[1] for content in (edit.old, edit.new)}
            if len(bodies) > 1 or not edit.path.endswith(SKILL_FILE):
                yield path


def _used(version: Version, case: Case, transcript: Transcript) -> set[str]:
    tree, calls = as_tree(version), [call for call in transcript.calls or () if not call.failed]
    touched = "\n".join(f"{call.input} {call.result if call.name == 'Grep' else ''}" for call in calls)
    names = _called(case, calls)
    used = {
        *_given(version, case),
        *hook_programs(version, _fired(set(hooks_of(version)), transcript)),
        *(path for path in tree.paths if _short(path) in touched),
        *(path for path in tree.paths if path.endswith(".md") and _is_loaded(Source(tree, path), names, calls)),
    }
    texts = project.with_imports(tree, (path for path in used if path.endswith(PROSE)))
    programs = [path for path in (*used, *texts) if not path.endswith(PROSE)]
    programs += (each for path in texts for each in _started_by(Source(tree, path), version))
    return {*texts, *loaded_by(version, programs)}


def _given(version: Version, case: Case) -> Iterator[str]:
    """What the trial starts with."""
    yield from always_loaded(version)
    if version.form and version.target in version.files:
        yield version.repository_path(version.target)
    elif not case.folder and (skill := skill_to_use(version, case)) is not None:
        yield version.repository_path(posixpath.join(skill, SKILL_FILE))


def _called(case: Case, calls: Sequence[ToolCall]) -> set[str]:
    """The skills, commands and agents that were asked for."""
    typed = (message.split()[0] for message in (case.prompt, *case.follow_ups) if message.startswith("/"))
    asked = (str(call.input.get(key, "")) for call in calls for key in ("skill", "subagent_type"))
    return {bare_name(name) for name in (*typed, *asked) if name}


def _is_loaded(source: Source, names: set[str], calls: Sequence[ToolCall]) -> bool:
    """Whether Claude Code brought the file in: by its name, or because the agent read a file that it is about."""
    header, (folder, name) = read_frontmatter(source.text.encode()), posixpath.split(source.path)
    own = posixpath.basename(folder) if name == SKILL_FILE else name.removesuffix(".md")
    if name == project.memory_name(source.tree):
        globs = [f"{folder}/*"]
    else:
        globs = re.findall(r"[^\s,\"'\[\]]+", re.sub(r"\{.*?\}|\*\*/", "*", header.value("paths")))
    read = [str(call.input.get("file_path")).replace("\\", "/") for call in calls if call.name == "Read"]
    is_about_one = name != SKILL_FILE and any(fnmatchcase(f"/{path}", f"*/{glob}") for path in read for glob in globs)
    return is_about_one or not names.isdisjoint(map(bare_name, (own, header.value("name"))))


def _started_by(source: Source, version: Version) -> Iterator[str]:
    """An inline command, or a hook in the frontmatter, runs a program without a call."""
    commands = " ".join(
        [*re.findall(r"!`([^`]+)`", source.text), read_frontmatter(source.text.encode()).value("hooks")]
    )
    return (path for path in as_tree(version).paths if commands.strip() and posixpath.basename(path) in commands)


def _fired(hooks: set[Hook], transcript: Transcript) -> Iterator[Hook]:
    for event, subject in Stream.parse(transcript.trace).hooks() if hooks else ():
        for hook in hooks:
            with suppress(re.error):
                if hook.event == event and (hook.matcher == "*" or re.search(hook.matcher, subject)):
                    yield hook


def _short(path: str) -> str:
    """The end of a path, by which a trace names the file wherever it was staged."""
    name = posixpath.basename(path)
    return "/".join(path.split("/")[-2:]) if name in (SKILL_FILE, *project.MEMORY_FILES) else name
