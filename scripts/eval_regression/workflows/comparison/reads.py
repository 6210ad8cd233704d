"""Keeping what a comparison's trials read beyond their reach."""

from pathlib import Path

from eval_regression.edit.traces import reads_beyond_reach
from eval_regression.results.record import Record, Untested
from eval_regression.selection.setup import Setup
from eval_regression.tree import DiskTree, is_within
from eval_regression.workspace.cache import Read, add_reads


def keep_reads(setup: Setup, record: Record) -> list[Untested]:
    """Returns the files that an agent looked for in vain, and that the repository has."""
    disk = DiskTree(Path(setup.top))
    reads = {
        Read(setup.new.repository_path(item.case.skill or ""), version.repository_path(path), bool(held))
        for item in record.cases
        for version, runs in ((setup.old, item.old), (setup.new, item.new))
        for run in runs
        for path, held in reads_beyond_reach(version, item.case.skill, run.trial.transcript).items()
    }
    missed = {each for each in reads if not is_within(each.file, setup.new.root) and disk.is_file(each.file)}
    add_reads(Path(setup.workspace), {each for each in reads if each.staged} | missed)
    reason = "the agent looked for it, but nothing names it; the next run gives it to the agent"
    return [Untested(each.file, reason) for each in sorted(missed) if not each.staged]
