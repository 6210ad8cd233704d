"""A case's input files: written inline, or found from any of the folders that authors count from."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from eval_regression import limits
from eval_regression.errors import InputError
from eval_regression.suite.fields import Fields, as_text
from eval_regression.suite.layout import home_of
from eval_regression.suite.model import Fixture
from eval_regression.tree import File, Tree, inside, is_within, relative

_ABSOLUTE = re.compile(r"/|~[^/]*/|~$|[A-Za-z]:")
_PATH_IN_PROSE = re.compile(r"(?<![\w./:-])[\w.-]*[./][\w./-]*\w")
_INPUT_FOLDERS = ("fixtures", "files", "inputs")
_BYTES_PER_USE = 1024
"""What each use of a file counts for besides its content, so that the limit on bytes bounds their number too."""


class _Entry(NamedTuple):
    path: str
    content: str | None = None
    source: str = ""
    """Where to copy it from, if not from `path`."""


class FixtureReader:
    """Reads the fixtures of one suite. A file that many cases use is held once."""

    def __init__(self, tree: Tree, suite: str, declared: str | None, subject: Callable[[], str | None]) -> None:
        self._tree = tree
        self._suite = suite
        self._folder = posixpath.dirname(suite)
        self._bases = [home_of(tree, suite), self._folder, declared or "", ""]
        self._subject = subject
        self._files: dict[str, File] = {}
        self._room = limits.FIXTURE_BYTES

    def read(self, case: Fields, prompt: str) -> tuple[tuple[Fixture, ...], tuple[str, ...]]:
        """The case's fixtures, and the entries that do not resolve."""
        fixtures: dict[str, Fixture] = {}
        missing = []
        for entry in _entries(case) or self._inputs_named_in(prompt):
            found = self._resolve(entry)
            if not found or not all(_may_write(fixture.path) for fixture in found):
                missing.append(entry.source or entry.path)
                continue
            for fixture in found:
                if fixtures.setdefault(fixture.path, fixture).file != fixture.file:
                    raise case.error(f"has two different files for {fixture.path}; rename one")
        if case.section("setup").flag("copy_test_files"):
            fixtures = {each.path: each for each in self._copied(self._folder, "", "copy_test_files")} | fixtures
        _check_no_file_is_a_folder(case, set(fixtures))
        case.remarks.extend(self._left_behind(prompt, fixtures))
        return tuple(fixtures.values()), tuple(missing)

    def _resolve(self, entry: _Entry) -> list[Fixture]:
        path = _slashed(entry.path)
        if entry.content is None and not entry.source:
            # It keeps the path that the prompt knows it by, less any steps up.
            kept = "/".join(part for part in posixpath.normpath(path).split("/") if part not in (".", ".."))
            return self._copied(self._locate(path, self._places()), kept, entry.path)
        destination = None if _ABSOLUTE.match(path) else inside(path)
        if destination is None:
            return []
        if entry.content is not None:
            return [Fixture(destination, File(entry.content.encode()), entry.path)]
        bases = [self._subject() or self._folder, *self._places()]
        return self._copied(self._locate(_slashed(entry.source), bases), destination, entry.source)

    def _places(self) -> Iterator[str]:
        yield from (*self._bases, *self._input_folders)
        yield self._subject() or ""

    @cached_property
    def _input_folders(self) -> list[str]:
        """Such as `evals/fixtures`, beside the suite or further up in its evals/."""
        holders = dict.fromkeys([self._folder, posixpath.join(self._bases[0], "evals")])
        folders = (posixpath.join(holder, name) for holder in holders for name in _INPUT_FOLDERS)
        return list(filter(self._tree.is_dir, folders))

    def _locate(self, path: str, bases: Iterable[str]) -> str | None:
        if not path or _ABSOLUTE.match(path):
            return None
        places = (inside(posixpath.join(base, path)) for base in bases)
        return next((place for place in places if place is not None and self._tree.resolve(place) is not None), None)

    def _copied(self, source: str | None, destination: str, declared: str) -> list[Fixture]:
        if source is None:
            return []
        if self._tree.is_file(source):
            return [Fixture(destination, self._file(source), declared, source)]
        return [
            Fixture(posixpath.join(destination, relative(file, source)), self._file(file), declared, file)
            for file in self._tree.unignored(self._tree.walk(source))
            if file != self._suite  # it holds the answers
        ]

    def _mentions(self, prompt: str) -> Iterator[tuple[str, str]]:
        """The words of a prompt that name something in the suite's input folders, and what each names."""
        for word in dict.fromkeys(_PATH_IN_PROSE.findall(prompt)) if self._input_folders else ():
            source = self._locate(word, [*self._bases, *self._input_folders])
            if source is not None and any(is_within(source, folder) for folder in self._input_folders):
                yield word, source

    def _inputs_named_in(self, prompt: str) -> list[_Entry]:
        """A bare name is not enough: it may as well be that of a file to write."""
        return [_Entry(word) for word, _ in self._mentions(prompt) if "/" in word]

    def _left_behind(self, prompt: str, fixtures: dict[str, Fixture]) -> Iterator[str]:
        for word, source in self._mentions(prompt):
            given = (is_within(each.source or "", source) or each.path.endswith(word) for each in fixtures.values())
            if not any(given):
                yield f'the prompt names {word}, but the agent does not get {source}; add it to "files"'

    def _file(self, source: str) -> File:
        if source not in self._files:
            self._files[source] = self._tree.file(source, limits.FIXTURE_BYTES)
            self._room -= len(self._files[source].content)
        self._room -= _BYTES_PER_USE
        if self._room < 0:
            limit = f"{limits.FIXTURE_BYTES // limits.MIB} MiB"
            raise InputError(f"{self._suite}: the fixtures go over {limit} at {source}; use fewer or smaller files")
        return self._files[source]


def _entries(case: Fields) -> list[_Entry]:
    items = [*case.items("files", "input_files"), *case.section("setup").items("files")]
    for key in ("fixture", "fixtures"):
        # Some suites describe their input here in a form of their own, which then counts as ignored.
        value = case.values.get(key)
        case.asked.update([] if value else [key])
        if all(isinstance(item, str) or _has_path(item) for item in (value if isinstance(value, list) else [value])):
            items += case.items(key)
    return [_read_entry(case, item, number) for number, item in enumerate(items, 1)]


def _has_path(item: object) -> bool:
    return isinstance(item, dict) and "path" in item


def _read_entry(case: Fields, item: object, number: int) -> _Entry:
    entry = case.part({"path": item} if isinstance(item, str) else item, "a file", f"file {number}")
    if not entry.key("path"):
        raise entry.error('has no path; write a path, or an object with "path" and "content"')
    content = entry.get("content")
    return _Entry(entry.text("path"), None if content is None else as_text(content), entry.text("source"))


def _slashed(path: str) -> str:
    return path.strip().replace("\\", "/")


def _may_write(path: str) -> bool:
    """A `.git` folder could make git run commands in the trial's folder."""
    return bool(path) and ".git" not in path.lower().split("/")


def _check_no_file_is_a_folder(case: Fields, paths: set[str]) -> None:
    for path in sorted(paths):
        while path := posixpath.dirname(path):
            if path in paths:
                raise case.error(f"uses {path} as both a file and a folder; rename one")
