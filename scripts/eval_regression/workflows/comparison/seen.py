"""What a comparison's trials saw: of the edit, and of the files that nothing points at."""

from collections.abc import Sequence
from pathlib import Path

from eval_regression.edit.changes import as_tree
from eval_regression.edit.coverage import Coverage
from eval_regression.edit.pointers import pointed, pointed_by_plugin
from eval_regression.edit.traces import reads_beyond_reach, used_files
from eval_regression.edit.untested import Untested, Why
from eval_regression.results.record import CaseRecord, Record, Run, SeenPart
from eval_regression.runners.kinds import AGENTS, RUNNERS
from eval_regression.runners.permissions import granted_tools
from eval_regression.selection.setup import Setup
from eval_regression.suite.model import Case
from eval_regression.tree import DiskTree, is_within
from eval_regression.trial import Ending, Seen
from eval_regression.versions.version import Version
from eval_regression.workflows.comparison.likely_causes import excerpt
from eval_regression.workspace.cache import Read, add_reads


def coverage_of(setup: Setup, cases: Sequence[CaseRecord], runner: str) -> tuple[tuple[SeenPart, ...], list[Untested]]:
    """Each part with the number of trials that saw it, and what none saw, unless that is listed already."""

    def graded(case: Case, runs: Sequence[Run]) -> list[tuple[Case, Seen]]:
        return [(case, run.trial.seen) for run in runs if run.trial.ending is Ending.FINISHED]

    old = [trial for each in cases for trial in graded(each.case, each.old)]
    new = [trial for each in cases for trial in graded(each.case, each.new)]
    coverage, parts = Coverage(setup.edit, old, new), setup.edit.answered_for
    unlisted = [part for part in parts if not any(is_within(part.file, each.subject) for each in setup.untested)]
    counted = tuple(SeenPart(part.id, excerpt(part), coverage.trials_that_saw(part)) for part in parts)
    return counted, coverage.untested(unlisted, _hindrances(setup, runner))


def _hindrances(setup: Setup, runner: str) -> dict[Why, Why]:
    options = setup.choices.runner
    if RUNNERS[runner].in_session:
        return {Why.HOOK: Why.NO_HOOKS}
    known = {Why.HOOK: Why.HOOKS_OFF} if setup.new.checkout and not options.scaffold else {}
    if runner in AGENTS:
        agent = AGENTS[runner]()
        known = {Why.HOOK: Why.ONLY_CLAUDE} | ({} if agent.lists_descriptions else {Why.DESCRIPTION: Why.UNLISTED})
        if agent.has_sandbox:
            return known
    if options.command:
        return {Why.UNSEEN: Why.UNREPORTED, **known}
    return known if "Bash" in granted_tools(options) else {Why.NOT_RUN: Why.MAY_NOT_RUN, **known}


def keep_reads(setup: Setup, record: Record) -> list[Untested]:
    """An edit to such a file will select the skill. Returns those that the agent looked for in vain."""
    disk, reads = DiskTree(Path(setup.top)), set()
    for item in record.cases:
        skill = item.case.skill
        for version, runs in ((setup.old, item.old), (setup.new, item.new)):
            for trial in (run.trial for run in runs):
                paths = {*reads_beyond_reach(version, skill, trial.transcript), *_strays(version, skill, trial.seen)}
                owner = setup.new.repository_path(skill or "")
                reads |= {Read(owner, version.repository_path(path), path in version.files) for path in paths}
    missed = {each for each in reads if not is_within(each.file, setup.new.root) and disk.is_file(each.file)}
    add_reads(Path(setup.workspace), {each for each in reads if each.staged} | missed)
    return [Why.NOT_STAGED.of(each.file) for each in sorted(missed) if not each.staged]


def _strays(version: Version, skill: str | None, seen: Seen) -> list[str]:
    """The files that a trial used and that its skill does not point at. Every trial sees the descriptions of all."""
    used = used_files(version, seen)
    if not used or version.checkout:
        return []
    tree, root = as_tree(version), version.root
    known = (pointed(tree, version.repository_path(skill or ""), root, {}), pointed_by_plugin(tree, root))
    return [path for path in used if not any(version.repository_path(path) in each for each in known)]
