"""The changed files that every trial could have used and that none did. The verdict says nothing about them."""

from collections.abc import Iterator, Sequence

from eval_regression.edit.changes import as_tree, files_in_reach
from eval_regression.edit.file_edits import file_edits
from eval_regression.edit.programs import Hook, hook_programs, hooks_of
from eval_regression.edit.references import Source
from eval_regression.files import PROSE, decoded, split_frontmatter
from eval_regression.results.record import CaseRecord, Run, Untested
from eval_regression.runners.claude.triggers import deciding_skill
from eval_regression.runners.kinds import RUNNERS
from eval_regression.selection.setup import Setup
from eval_regression.suite.layout import PLUGIN_FILE, SKILL_FILE
from eval_regression.suite.model import Case
from eval_regression.tree import is_within
from eval_regression.trial import Ending
from eval_regression.versions.version import Version
from eval_regression.workflows.comparison.used import used_in

_SETTINGS = (PLUGIN_FILE, "settings.json", "settings.local.json", "hooks/hooks.json")
"""Claude Code applies these, and the agent never opens them."""
_NO_HOOKS = "subagents run no hooks; use `eval-regression run` in a terminal"

_Part = str | Hook
"""A file is known by its path in the repository."""


def unused_changes(setup: Setup, cases: Sequence[CaseRecord], runner: str) -> list[Untested]:
    """What the new version holds needs a trial of the new version. What it lost needs one of the old."""
    old_trials = [(item.case, run) for item in cases for run in item.old if run.trial.ending is Ending.FINISHED]
    new_trials = [(item.case, run) for item in cases for run in item.new if run.trial.ending is Ending.FINISHED]
    if not (old_trials or new_trials):
        return []
    listed = [each.subject for each in setup.untested]
    old_hooks, new_hooks = (
        {hook for hook in hooks_of(version) if f"hooks in {hook.file}" not in listed}
        for version in (setup.old, setup.new)
    )
    files = {path for path in _changed(setup) if not any(is_within(path, each) for each in listed)}
    held = files.intersection(as_tree(setup.new).paths)
    unused = _left(setup.new, new_trials, {*held, *(new_hooks - old_hooks)})
    unused |= _left(setup.old, old_trials, {*(files - held), *(old_hooks - new_hooks)})
    entries = {_entry(part, setup.new) for part in unused}
    if RUNNERS[runner].in_session:
        programs = {path for path in files & hook_programs(setup.new, new_hooks) if not path.endswith(PROSE)}
        entries |= {Untested(_subject(part), _NO_HOOKS) for part in (programs | (old_hooks ^ new_hooks)) - unused}
    return sorted(entries, key=lambda each: each.subject)


def _changed(setup: Setup) -> Iterator[str]:
    """A skill's frontmatter is left to the checks on its settings, its hooks and its description."""
    old, new, skills = setup.old, setup.new, {case.skill for case in setup.runnable}
    behavioural = {file.path for file in setup.changed_files if file.behavioural}
    reached = {path for version in (old, new) for skill in skills for path in files_in_reach(version, skill)}
    declaring = {hook.file for version in (old, new) for hook in hooks_of(version) if not hook.in_frontmatter}
    for edit in file_edits(old, new):
        version, staged = (old, edit.former_path) if edit.new is None else (new, edit.path)
        path = version.repository_path(staged)
        matters = new.repository_path(staged) in behavioural and staged in reached
        if matters and path not in declaring and staged not in _SETTINGS:
            bodies = {split_frontmatter(decoded(content or b""))[1] for content in (edit.old, edit.new)}
            if len(bodies) > 1 or not edit.path.endswith(SKILL_FILE):
                yield path


def _left(version: Version, trials: Sequence[tuple[Case, Run]], parts: set[_Part]) -> set[_Part]:
    """Only Claude Code's own trace shows what was used. Any other agent is taken to use all that it is given."""
    for case, run in trials:
        if parts and not deciding_skill(case):  # a trigger case ends before the skill is followed
            transcript = run.trial.transcript
            covered = {fixture.path for fixture in case.fixtures} if version.checkout else set()
            parts = parts - ((used_in(transcript, version, case) if transcript.trace else parts) - covered)
    return parts


def _entry(part: _Part, new: Version) -> Untested:
    if isinstance(part, Hook):
        return Untested(_subject(part), "no trial was seen to set it off; add a case that does")
    if not as_tree(new).is_file(part):
        return Untested(part, "it is gone, and no trial of the old version used it; check that nothing needs it")
    if Source(as_tree(new), part).is_script:
        return Untested(part, "no trial was seen to run it; add a case that does")
    return Untested(part, "no trial used it; add a case that needs it")


def _subject(part: _Part) -> str:
    return f"the {part.event} hook in {part.file}" if isinstance(part, Hook) else part
