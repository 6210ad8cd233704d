"""The evals of a repository at one moment: its suites, index, ledger and settings, each read at most once."""

import posixpath
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from eval_regression.config import CONFIG_FILES, load_config
from eval_regression.corpus.ledger import LEDGER_FILE, parse_ledger
from eval_regression.files import objects_in, parse_json, texts_in
from eval_regression.messages import InputError
from eval_regression.suite import keys
from eval_regression.suite.discover import find_all_suites, subject_of
from eval_regression.suite.fields import Fields, read_top
from eval_regression.suite.layout import PROJECT, ancestors, files_ending, is_plugin, is_real, is_skill
from eval_regression.suite.load import load_suite
from eval_regression.suite.model import Case, NoCases, Suite
from eval_regression.tree import Tree, inside, is_within

INDEX_FILE = "coverage-index.json"
_GENERATOR = "eval-regression corpus index"
_CATEGORIES, _SCENARIOS, _FROM_CASE = "behavioral_categories", "integrated_scenarios", "tags_from_case"


@dataclass(frozen=True)
class IndexedCase:
    categories: tuple[str, ...] = ()
    scenarios: tuple[str, ...] = ()
    from_case: tuple[str, ...] = ()
    """Those that were copied from the case. They lapse when the case drops them."""
    source: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @property
    def tags(self) -> frozenset[str]:
        return frozenset((*self.categories, *self.scenarios))

    @property
    def assigned(self) -> frozenset[str]:
        """The tags that the index itself gives the case."""
        return self.tags.difference(self.from_case)

    def to_json(self) -> dict[str, Any]:
        entry = {**self.source, _CATEGORIES: self.categories, _SCENARIOS: self.scenarios}
        entry.pop(_FROM_CASE, None)
        return {**entry, _FROM_CASE: self.from_case} if self.from_case else entry


@dataclass(frozen=True)
class IndexedSuite:
    skill: str = ""
    cases: Mapping[str, IndexedCase] = field(default_factory=dict)
    source: Mapping[str, Any] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Index:
    categories: tuple[str, ...] = ()
    scenarios: tuple[str, ...] = ()
    suites: Mapping[str, IndexedSuite] = field(default_factory=dict)
    scope: tuple[str, ...] = ()
    """The paths under which every suite belongs in the index. Without them, only those that it lists do."""
    source: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The object as it was read, here and at each level below, so that fields we do not know are written back."""

    def admits(self, tag: str) -> bool:
        """Whether a case's own tag belongs here. Another tool's index may only hold those that it requires."""
        ours = not self.source or self.source.get("generated_by") == _GENERATOR
        return ours or tag in self.categories or tag in self.scenarios

    def to_json(self) -> dict[str, Any]:
        manifests = []
        for path, suite in self.suites.items():
            cases = [{"case_id": case_id, **case.to_json()} for case_id, case in suite.cases.items()]
            manifests.append({**suite.source, "skill": suite.skill, "manifest": path, "cases": cases})
        top = self.source or {"schema_version": 1, "generated_by": _GENERATOR}
        scope = {"scope": [path or "." for path in self.scope]} if self.scope else {}
        return {**top, **scope, _CATEGORIES: self.categories, _SCENARIOS: self.scenarios, "manifests": manifests}


def parse_index(data: bytes, name: str) -> Index:
    document = parse_json(data, name, unique_keys=True)
    if not isinstance(document, dict) or "manifests" not in document:
        raise InputError(f'{name}: there is no "manifests" list; restore it, or name another index in the config file')
    if document.get("schema_version", 1) not in (1, "1"):
        raise InputError(f'{name}: this release reads only "schema_version": 1; update eval-regression')
    top, suites = Fields(document, f"{name}: the index"), {}
    for path, entry in _keyed(top, "manifests", "manifest").items():
        listed = _keyed(entry, "cases", "case_id").items()
        cases = {id_: IndexedCase(*_tags(case), tuple(case.texts(_FROM_CASE)), case.values) for id_, case in listed}
        suites[path] = IndexedSuite(entry.text("skill"), cases, entry.values)
    return Index(*_tags(top), suites, tuple("" if path == "." else path for path in top.texts("scope")), document)


def _keyed(parent: Fields, name: str, key: str) -> dict[str, Fields]:
    keyed = {}
    for number, item in enumerate(parent.items(name), 1):
        entry = Fields.of(item, f'{parent.place}, item {number} of "{name}"')
        if not (value := entry.text(key)):
            raise entry.error(f'has no "{key}"; add it')
        if value in keyed:
            raise parent.error(f'lists {value} twice in "{name}"; merge the two')
        keyed[value] = entry
    return keyed


def _tags(fields: Fields) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return tuple(fields.texts(_CATEGORIES)), tuple(fields.texts(_SCENARIOS))


def _are_texts(value: object) -> bool:
    return texts_in(value) == value


T = TypeVar("T")
_TAGS = "a list of tags, such as [failure, ambiguity]"
_SETTINGS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "index": ("a path inside the repository", lambda value: isinstance(value, str) and inside(value)),
    "required-categories": (_TAGS, _are_texts),
    "required-scenarios": (_TAGS, _are_texts),
    "strict-ids": ("true or false", lambda value: isinstance(value, bool)),
}


class Settings(NamedTuple):
    index_path: str | None = None
    categories: tuple[str, ...] = ()
    scenarios: tuple[str, ...] = ()
    strict_ids: bool = False


def _read_settings(tree: Tree) -> Settings:
    """Read from a tree, not from disk: a comparison needs the old commit's settings too."""
    config = load_config(tree.is_file, tree.read)
    values = config.section("corpus")
    for name, value in values.items():
        if name not in _SETTINGS:
            remedy = "use index, required-categories, required-scenarios or strict-ids"
            raise InputError(f'{config.file}: "corpus" has the unknown setting "{name}"; {remedy}')
        if value is not None and not _SETTINGS[name][1](value):
            raise InputError(f'{config.file}: "{name}" under "corpus" is not valid; make it {_SETTINGS[name][0]}')
    index, categories, scenarios, strict_ids = map(values.get, _SETTINGS)
    return Settings(index and inside(index), tuple(categories or ()), tuple(scenarios or ()), bool(strict_ids))


class Catalog:
    """A file that cannot be read counts as empty, and its message is kept in `errors`."""

    def __init__(self, tree: Tree, near: Collection[str] | None = None) -> None:
        """Given the paths that matter, it does not look into the skills that are `near` none of them."""
        self.tree, self._near = tree, near
        self.errors: dict[str, InputError] = {}
        self._suites: dict[str, Suite | None] = {}
        self.config_path = next(filter(tree.is_file, CONFIG_FILES), CONFIG_FILES[0])
        self.settings = self._tried(self.config_path, lambda: _read_settings(tree)) or Settings()
        self.ledger = self._parsed(LEDGER_FILE, parse_ledger) or {}
        self.index_path = self.settings.index_path or self._tried(INDEX_FILE, self._find_index) or INDEX_FILE
        self.index = self._parsed(self.index_path, lambda data: parse_index(data, self.index_path))
        self.guard_errors = dict(self.errors)
        """Those of the config, the ledger and the index."""
        self.home = self.index_path if self.index else self.config_path
        """The file that lists the required tags."""

    @cached_property
    def paths(self) -> list[str]:
        return find_all_suites(self.tree, self._near)

    @cached_property
    def _every_path(self) -> list[str]:
        return self.paths if self._near is None else find_all_suites(self.tree)

    @property
    def required(self) -> tuple[str, ...]:
        index, settings = self.index or Index(), self.settings
        tags = (*index.categories, *settings.categories, *index.scenarios, *settings.scenarios)
        return tuple(dict.fromkeys(tags))

    @cached_property
    def tags(self) -> frozenset[str]:
        cases = ((case, self.indexed(path)) for path in self._every_path for case in self.cases(path))
        return frozenset(tag for case, indexed in cases for tag in all_tags(case, indexed))

    def within(self, scope: Sequence[str]) -> list[str]:
        return [path for path in self.paths if in_scope(path, scope)]

    def suite(self, path: str) -> Suite | None:
        if path not in self._suites:
            self._suites[path] = self._tried(path, lambda: load_suite(self.tree, path))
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
        objects = [top, *(item for value in top.values() for item in objects_in(value))]
        return {str(item[key]).strip() for item in objects for key in item.keys() & {*keys.ID, *keys.NAME}}

    def subject(self, path: str) -> str | None:
        suite = self.suite(path)
        return suite.subject if suite and suite.subject is not None else subject_of(self.tree, path)

    def is_target(self, path: str | None) -> bool:
        if path is None:
            return False
        return path == PROJECT or self.tree.is_file(path) or is_skill(self.tree, path) or is_plugin(self.tree, path)

    def skill_name(self, path: str) -> str:
        suite = self.suite(path)
        return posixpath.basename(self.subject(path) or "") or (suite and suite.skill_name) or path

    def indexed(self, path: str) -> IndexedSuite | None:
        return self.index.suites.get(path) if self.index else None

    def has(self, reference: str, near: str) -> bool:
        """Whether a suite's path, `PATH#ID` or the id of a case in the suite `near` names something that exists."""

        def ids(suite: str) -> list[str]:
            return [case.id for case in self.cases(suite)] if suite in self._every_path else []

        path, _, case_id = reference.rpartition("#")
        return bool(ids(reference)) or reference in ids(near) or case_id in ids(path)

    def _tried(self, path: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except InputError as error:
            self.errors[path] = error
            return None

    def _parsed(self, path: str, parse: Callable[[bytes], T]) -> T | None:
        return self._tried(path, lambda: parse(self.tree.read(path))) if self.tree.is_file(path) else None

    def _find_index(self) -> str:
        tree = self.tree
        tops = {top for path in files_ending(tree, INDEX_FILE) for top in ancestors(path) if is_real(tree, top)}
        places = sorted(posixpath.join(top, name) for top in tops for name in (INDEX_FILE, f"references/{INDEX_FILE}"))
        return min(filter(tree.is_file, places), key=lambda path: path.count("/"), default=INDEX_FILE)


def in_scope(path: str, scope: Sequence[str]) -> bool:
    return any(is_within(path, folder) for folder in scope)


def all_tags(case: Case, indexed: IndexedSuite | None) -> frozenset[str]:
    return frozenset(case.tags) | (indexed or IndexedSuite()).cases.get(case.id, IndexedCase()).assigned
