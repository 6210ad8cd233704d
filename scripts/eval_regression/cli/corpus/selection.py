"""From the paths on the command line to a repository and the suites meant."""

import argparse
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from eval_regression.cli.console import note
from eval_regression.config import CONFIG_FILES
from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.index import INDEX_FILE
from eval_regression.corpus.ledger import LEDGER_FILE
from eval_regression.errors import InputError
from eval_regression.files import locked
from eval_regression.suite.discover import find_skills, find_suites
from eval_regression.tree import DiskTree, tree_path
from eval_regression.versions.git import Repository, find_root


@dataclass(frozen=True)
class Selection:
    root: Path
    repository: Repository | None
    catalog: Catalog
    """Of the working tree."""
    given: dict[str, str]
    """Each path as typed, and as a path in the repository."""

    def git(self) -> Repository:
        if self.repository is None:
            raise InputError(f"{self.root} is not in a git repository; run `git init` and commit the evals")
        return self.repository

    def scope(self, *earlier: Catalog, or_skills: bool = False) -> list[str]:
        """The given paths, and the suites of skills among them that lie elsewhere. With none given, everything."""
        catalogs, scope = (self.catalog, *earlier), []
        for typed, path in self.given.items():
            paths = [path, *(suite for each in catalogs for suite in find_suites(each.tree, path))]
            if not any(each.within(paths) or (or_skills and find_skills(each.tree, path)) for each in catalogs):
                raise InputError(f"{typed}: no suite is there, or git ignores it; name a suite or a folder above one")
            scope += paths
        return scope or [""]


def add_paths(parser: argparse.ArgumentParser, more: str = "") -> None:
    text = f"a suite, a skill or any folder above suites (default: the whole repository){more}"
    parser.add_argument("paths", nargs="*", metavar="PATH", help=text)


@contextmanager
def select(typed: Sequence[str], tolerant: bool = False, lock: bool = False) -> Iterator[Selection]:
    """Open the repository that holds the paths. Unless `tolerant`, its config, index and ledger must be readable.

    With `lock`, no other process of ours changes the index between this reading and the end of the block.
    """
    paths = [Path(os.path.realpath(path)) for path in typed]
    start = next(filter(os.path.isdir, (paths[0], *paths[0].parents))) if paths else Path.cwd()
    with ExitStack() as stack:
        repository = stack.enter_context(Repository(start)) if find_root(start) else None
        root = repository.root if repository else _root_without_git(start)
        if outside := [name for name, path in zip(typed, paths, strict=True) if not path.is_relative_to(root)]:
            raise InputError(f"{outside[0]} is outside {root}; give paths in one repository")
        if lock:
            stack.enter_context(locked(root))
        catalog = Catalog(repository.working_tree() if repository else DiskTree(root))
        for name in (*CONFIG_FILES, LEDGER_FILE, catalog.settings.index or INDEX_FILE):
            if (root / name).is_file() and not catalog.tree.is_file(name):
                note(f"warning: {name} does not count, because git ignores it; add it with `git add --force`")
        if catalog.guard_errors and not tolerant:
            raise next(iter(catalog.guard_errors.values()))
        given = {name: tree_path(path, root) for name, path in zip(typed, paths, strict=True)}
        yield Selection(root, repository, catalog, given)


def _root_without_git(start: Path) -> Path:
    folder = start.parent if start.name == "evals" else start
    return Path.cwd() if folder.is_relative_to(Path.cwd()) else folder
