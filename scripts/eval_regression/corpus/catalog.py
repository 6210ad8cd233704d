"""The evals of a repository at one moment: its suites, index, ledger and settings, each read at most once."""

import posixpath
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from eval_regression.config import CONFIG_FILES, load_config
from eval_regression.corpus.index import INDEX_FILE, Index, IndexedCase, IndexedSuite, parse_index
from eval_regression.corpus.ledger import LEDGER_FILE, Ledger, parse_ledger
from eval_regression.errors import InputError
from eval_regression.suite.discover import find_all_suites, subject_of
from eval_regression.suite.fields import read_top
from eval_regression.suite.layout import PROJECT, ancestors, files_ending, is_plugin, is_real, is_skill
from eval_regression.suite.load import load_suite
from eval_regression.suite.model import Case, NoCases, Suite
from eval_regression.tree import Tree, inside, is_within


@dataclass(frozen=True)
class Settings:
    index: str | None = None
    required_categories: tuple[str, ...] = ()
    required_scenarios: tuple[str, ...] = ()
    strict_ids: bool = False


def read_settings(tree: Tree) -> Settings:
    """Read from a tree, not from disk: a comparison needs the old commit's settings too."""
    config = load_config(tree.is_file, tree.read)
    values = config.section("corpus")

    def setting(name: str, wanted: str, is_valid: Callable[[Any], object]) -> Any:
        if (value := values.pop(name, None)) is not None and not is_valid(value):
            raise InputError(f'{config.file}: "{name}" under "corpus" is not valid; make it {wanted}')
        return value

    index = setting("index", "a path inside the repository", lambda value: isinstance(value, str) and inside(value))
    strict_ids = setting("strict-ids", "true or false", lambda value: isinstance(value, bool))
    categories, scenarios = (
        tuple(setting(name, "a list of tags, such as [failure, ambiguity]", _are_tags) or ())
        for name in ("required-categories", "required-scenarios")
    )
    if values:
        raise InputError(
            f'{config.file}: "corpus" has the unknown setting "{next(iter(values))}"; '
            "use index, required-categories, required-scenarios or strict-ids"
        )
    return Settings(index and inside(index), categories, scenarios, bool(strict_ids))


def _are_tags(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(tag, str) for tag in value)


_INDEX_PLACES = (INDEX_FILE, f"references/{INDEX_FILE}")
_ID_KEYS = ("id", "eval_id", "name", "eval_name", "title")


class Catalog:
    """A file that cannot be read counts as empty, and its message is kept in `errors`."""

    def __init__(self, tree: Tree, near: Collection[str] | None = None) -> None:
        """Given the paths that matter, it does not look into the skills that are `near` none of them."""
        self._near = near
        self.tree = tree
        self.errors: dict[str, InputError] = {}
        self._suites: dict[str, Suite | None] = {}
        self.settings = Settings()
        self.ledger: Ledger = {}
        self.index: Index | None = None
        self.index_path = INDEX_FILE
        self.config_path = next(filter(tree.is_file, CONFIG_FILES), CONFIG_FILES[0])
        self._read_guard_files()

    @cached_property
    def paths(self) -> list[str]:
        """Of the suites."""
        return find_all_suites(self.tree, self._near)

    @cached_property
    def _every_path(self) -> list[str]:
        return self.paths if self._near is None else find_all_suites(self.tree)

    @property
    def guard_errors(self) -> dict[str, InputError]:
        paths = (self.config_path, LEDGER_FILE, self.index_path)
        return {path: self.errors[path] for path in paths if path in self.errors}

    @property
    def required(self) -> tuple[str, ...]:
        index, settings = self.index or Index(), self.settings
        tags = (*index.categories, *settings.required_categories, *index.scenarios, *settings.required_scenarios)
        return tuple(dict.fromkeys(tags))

    @cached_property
    def tags(self) -> frozenset[str]:
        """Those that any case has."""
        return frozenset(
            tag for path in self._every_path for c in self.cases(path) for tag in all_tags(c, self.indexed(path))
        )

    def within(self, scope: Sequence[str]) -> list[str]:
        return [path for path in self.paths if in_scope(path, scope)]

    def suite(self, path: str) -> Suite | None:
        if path not in self._suites:
            try:
                self._suites[path] = load_suite(self.tree, path)
            except InputError as error:
                self._suites[path], self.errors[path] = None, error
        return self._suites[path]

    def cases(self, path: str) -> tuple[Case, ...]:
        suite = self.suite(path)
        return suite.cases if suite else ()

    def is_empty(self, path: str) -> bool:
        return self.suite(path) is None and isinstance(self.errors[path], NoCases)

    def written_ids(self, path: str) -> set[str]:
        """The ids that the author chose. The others come from a case's position or words, and may change freely."""
        if self.tree.is_dir(path):
            return {case.id for case in self.cases(path)}
        top = read_top(self.tree, path).values
        items = [top, *(item for value in top.values() if isinstance(value, list) for item in value)]
        return {str(item[key]).strip() for item in items if isinstance(item, dict) for key in _ID_KEYS if key in item}

    def subject(self, path: str) -> str | None:
        """The skill or plugin that the suite tests."""
        suite = self.suite(path)
        return suite.subject if suite and suite.subject is not None else subject_of(self.tree, path)

    def is_target(self, path: str | None) -> bool:
        """Whether a skill, a flat skill or a plugin is there."""
        tree = self.tree
        return path is not None and (
            path == PROJECT or tree.is_file(path) or is_skill(tree, path) or is_plugin(tree, path)
        )

    def skill_name(self, path: str) -> str:
        suite = self.suite(path)
        return posixpath.basename(self.subject(path) or "") or (suite and suite.skill_name) or path

    def indexed(self, path: str) -> IndexedSuite | None:
        return self.index.suites.get(path) if self.index else None

    def has(self, reference: str, near: str | None) -> bool:
        """Whether a suite's path, `PATH#ID` or the id of a case in the suite `near` names something that exists."""
        path, _, case_id = reference.rpartition("#")
        places = [(near, reference), (path, case_id)]
        return (reference in self._every_path and bool(self.cases(reference))) or any(
            case.id == wanted
            for suite, wanted in places
            if suite in self._every_path
            for case in self.cases(suite or "")
        )

    def _read_guard_files(self) -> None:
        try:
            self.settings = read_settings(self.tree)
        except InputError as error:
            self.errors[self.config_path] = error
        try:
            self.ledger = parse_ledger(self.tree.read(LEDGER_FILE)) if self.tree.is_file(LEDGER_FILE) else {}
        except InputError as error:
            self.errors[LEDGER_FILE] = error
        try:
            self.index_path = self.settings.index or self._find_index()
            if self.tree.is_file(self.index_path):
                self.index = parse_index(self.tree.read(self.index_path), self.index_path)
        except InputError as error:
            self.errors[self.index_path] = error

    def _find_index(self) -> str:
        """The shallowest file of that name, outside fixtures and workspaces."""
        tree = self.tree
        tops = {top for path in files_ending(tree, INDEX_FILE) for top in ancestors(path) if is_real(tree, top)}
        places = sorted(posixpath.join(top, name) for top in tops for name in _INDEX_PLACES)
        return min(filter(tree.is_file, places), key=lambda path: path.count("/"), default=INDEX_FILE)


def in_scope(path: str, scope: Sequence[str]) -> bool:
    return any(is_within(path, folder) for folder in scope)


def all_tags(case: Case, indexed: IndexedSuite | None) -> frozenset[str]:
    """The case's own tags, and those that the index gives it."""
    return frozenset(case.tags) | (indexed or IndexedSuite()).cases.get(case.id, IndexedCase()).assigned
