"""The edit: a base commit and the working tree, while their repository is open."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from eval_regression.versions.git import GitTree, Repository
from eval_regression.versions.kinds import Target
from eval_regression.versions.reached import EditReach
from eval_regression.versions.snapshot import committed_version, edited_version
from eval_regression.versions.version import Version


@dataclass(frozen=True)
class Edit:
    repository: Repository
    base: str
    before: GitTree
    now: GitTree

    @cached_property
    def reach(self) -> EditReach:
        return EditReach(self.before, self.now)

    @cached_property
    def targets(self) -> list[Target]:
        """Those that it reaches, with evals or without."""
        return [each.target for each in self.reach.reached]

    def versions(self, target: Target) -> tuple[Version, Version]:
        return committed_version(self.before, self.now, target), edited_version(self.now, target)


@contextmanager
def opened_edit(start: Path, ref: str | None) -> Iterator[Edit]:
    with Repository(start) as repository:
        base = repository.commit(ref or "HEAD")
        yield Edit(repository, base, repository.tree(base), repository.working_tree())
