"""The edit: a base commit and the working tree, while their repository is open."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from eval_regression.edit.freezing import committed_version, edited_version
from eval_regression.edit.reached import EditReach
from eval_regression.edit.unnamed import idle_settings
from eval_regression.selection.reads import recall_reads
from eval_regression.text import some
from eval_regression.versions.git import GitTree, Repository
from eval_regression.versions.targets import Target
from eval_regression.versions.version import Version


@dataclass(frozen=True)
class RepositoryEdit:
    repository: Repository
    base: str
    before: GitTree
    now: GitTree
    wide: bool = False
    drafting: bool = False

    @cached_property
    def reach(self) -> EditReach:
        return EditReach(self.before, self.now, self.wide, self.drafting)

    @cached_property
    def targets(self) -> list[Target]:
        """Those that it reaches, with evals or without."""
        return [each.target for each in self.reach.reached]

    @cached_property
    def near_suites(self) -> list[str]:
        """The changed files that may be, or may have moved, a suite of any target."""
        edited = {path for path in self.reach.changed if path in self.before.entries and path in self.now.entries}
        return [path for path in self.reach.differing if path not in edited]

    @property
    def notes(self) -> Iterator[str]:
        """What a reader should know about the edit as a whole."""
        yield from map(str, self.reach.dangling)
        yield from idle_settings(self.before, self.now)
        if unreached := [path for path in self.reach.unreached if path not in self.reach.served]:
            yield f"No instructions point at {some(unreached)}."

    def versions(self, target: Target) -> tuple[Version, Version]:
        return committed_version(self.before, self.now, target), edited_version(self.now, target)


@contextmanager
def opened_edit(start: Path, ref: str | None, workspace: str | None = None, **how: bool) -> Iterator[RepositoryEdit]:
    with Repository(start) as repository:
        yield edit_since(repository, repository.commit(ref or "HEAD"), workspace, **how)


def edit_since(repository: Repository, base: str, workspace: str | None = None, **how: bool) -> RepositoryEdit:
    repository.fetch_changed_blobs(base)
    before, now = repository.tree(base), repository.working_tree()
    recall_reads(now, before, workspace)
    return RepositoryEdit(repository, base, before, now, **how)
