"""Widening the reach by what earlier trials read."""

from collections import defaultdict
from pathlib import Path

from eval_regression.suite.layout import PLUGIN_FILE, ancestors
from eval_regression.versions.git import GitTree
from eval_regression.workspace.cache import reads_file, saved_reads


def recall_reads(now: GitTree, before: GitTree | None, workspace: str | None) -> None:
    """A file that is staged anyway counts only when the edit changes it. Until then the cache keys stay as they are."""
    top = now.repository.root
    beside = {folder for manifest in now.ending(PLUGIN_FILE) for folder in ancestors(manifest)} | {""}
    workspaces = [Path(workspace)] if workspace else list(top.glob(".eval-workspace/*"))
    workspaces += [each for folder in beside for each in (top / folder).glob("*-workspace")]
    seen = defaultdict(list)
    for read in sorted({read for each in workspaces for read in saved_reads(reads_file(each))}):
        if not read.staged or (before and before.identity(read.file) != now.identity(read.file)):
            seen[read.skill].append(read.file)
    now.read_in_trials = {skill: tuple(files) for skill, files in seen.items()}
