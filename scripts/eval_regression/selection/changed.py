"""The targets that a change touches."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.diff import orphaned_suites
from eval_regression.edit.reached import EditReach
from eval_regression.errors import InputError
from eval_regression.selection.edit import edit_since
from eval_regression.suite.discover import find_suites
from eval_regression.suite.layout import PLUGIN_FILE
from eval_regression.versions.git import Repository
from eval_regression.versions.targets import Target


@dataclass(frozen=True)
class Touched:
    base: str
    """The commit at which the change left its base."""
    edit: EditReach
    testable: tuple[Target, ...]
    without_evals: tuple[Target, ...]


def touched_since(repository: Repository, ref: str, workspace: str | None = None, wide: bool = False) -> Touched:
    """What `ref` itself gained in the meantime is no part of the change."""
    base = repository.merge_base(ref)
    edit = edit_since(repository, base, workspace, wide=wide).reach
    refuse_orphans(edit)
    targets = {each.target: bool(find_suites(edit.now, each.target.path)) for each in edit.reached}
    testable = tuple(target for target, has_evals in targets.items() if has_evals)
    return Touched(base, edit, testable, tuple(target for target, has_evals in targets.items() if not has_evals))


def refuse_orphans(edit: EditReach) -> None:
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
