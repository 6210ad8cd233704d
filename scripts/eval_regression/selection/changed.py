"""Opening the edit since a base commit, and finding that base in CI."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.diff import orphaned_suites
from eval_regression.edit.reached import RepositoryEdit
from eval_regression.errors import InputError
from eval_regression.suite.layout import PLUGIN_FILE, ancestors
from eval_regression.versions.git import GitTree, Repository
from eval_regression.workspace.cache import saved_reads


def recall_reads(now: GitTree, before: GitTree | None, workspace: str | None) -> None:
    """A file that is staged anyway counts only when the edit changes it. Until then the cache keys stay as they are."""
    top = now.repository.root
    beside = {folder for manifest in now.ending(PLUGIN_FILE) for folder in ancestors(manifest)} | {""}
    workspaces = [Path(workspace)] if workspace else list(top.glob(".eval-workspace/*"))
    workspaces += [each for folder in beside for each in (top / folder).glob("*-workspace")]
    seen = defaultdict(list)
    for read in sorted({read for each in workspaces for read in saved_reads(each)}):
        if not read.staged or (before and before.identity(read.file) != now.identity(read.file)):
            seen[read.skill].append(read.file)
    now.read_in_trials = {skill: tuple(files) for skill, files in seen.items()}


def edit_since(repository: Repository, base: str, workspace: str | None = None, **how: bool) -> RepositoryEdit:
    repository.fetch_changed_blobs(base)
    before, now = repository.tree(base), repository.working_tree()
    recall_reads(now, before, workspace)
    return RepositoryEdit(base, before, now, **how)


def refuse_orphans(edit: RepositoryEdit) -> None:
    """A target that is gone cannot be listed, and a list without it would pass the gate."""
    if all(edit.now.is_file(path) or not path.endswith((".md", PLUGIN_FILE)) for path in edit.changed):
        return
    if orphans := orphaned_suites(Catalog(edit.before), Catalog(edit.now)):
        raise InputError(f"{orphans[0].suite}: {orphans[0].detail} {orphans[0].action}")


def base_of_event(repository: Repository, event: Mapping[str, Any], pull_request_base: str | None) -> str:
    """The ref that a change started from, by the payload of the GitHub event that reports it."""
    if pull_request_base:
        return f"origin/{pull_request_base}"
    default = event.get("repository", {}).get("default_branch", "main")
    match event:
        case {"merge_group": {"base_sha": str(commit)}}:
            return commit
        case {"before": str(commit), "ref": ref} if ref == f"refs/heads/{default}" and commit.strip("0"):
            if repository.find_commit(commit) and not event.get("forced"):
                return commit
            # After a force push, no branch holds that commit. The change starts with the first one that was pushed.
            return f"{next((each['id'] for each in event.get('commits') or ()), 'HEAD')}^"
    return f"origin/{default}"


def gate_base(repository: Repository, ref: str) -> str:
    """The merge base, unless it leaves the action nothing to compare."""
    base = repository.merge_base(ref)
    if base == repository.commit("HEAD") and not repository.git("status", "--porcelain"):
        raise InputError(
            f"{ref!r} already holds the commit that is checked out, so this could never fail; "
            "run on `pull_request`, or set the `base` input to an earlier commit"
        )
    return base
