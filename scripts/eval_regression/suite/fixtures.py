"""A case's input files: written inline, or found from any of the folders that authors count from."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from eval_regression import limits
from eval_regression.errors import InputError
from eval_regression.suite.fields import Fields, Remark, as_text
from eval_regression.suite.layout import ancestors, home_of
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


class FileStore:
    """The input files of one suite, up to the limit. A file that many cases use is held once."""

    def __init__(self, tree: Tree, suite: str, remedy: str) -> None:
        self._tree, self._suite, self._remedy = tree, suite, remedy
        self._files: dict[str, File] = {}
        self._room = limits.FIXTURE_BYTES

    def file(self, path: str, charge: int = 0) -> File:
        if path not in self._files:
            self._files[path] = self._tree.file(path, limits.FIXTURE_BYTES)
            self._room -= len(self._files[path].content)
        self._room -= charge
        if self._room < 0:
            limit = f"{limits.FIXTURE_BYTES // limits.MIB} MiB"
            raise InputError(f"{self._suite}: the fixtures go over {limit} at {path}; {self._remedy}")
        return self._files[path]


class FixtureReader:
    def __init__(self, tree: Tree, suite: str, declared: str | None, subject: Callable[[], str | None]) -> None:
        self._tree, self._suite, self._subject = tree, suite, subject
        self._folder = posixpath.dirname(suite)
        self._bases = [home_of(tree, suite), self._folder, declared or "", ""]
        self._file = FileStore(tree, suite, "use fewer or smaller files").file

    def read(self, case: Fields, prompt: str) -> tuple[tuple[Fixture, ...], tuple[str, ...]]:
        """The case's fixtures, and the entries that do not resolve."""
        fixtures: dict[str, Fixture] = {}
        missing, mentions = [], dict(self._mentions(prompt))
        # A bare name in the prompt is not enough: it may as well be that of a file to write.
        for entry in list(_entries(case)) or [_Entry(word) for word in mentions if "/" in word]:
            found = self._resolve(entry)
            # A `.git` folder could make git run commands in the trial's folder.
            if not found or any(not each.path or ".git" in each.path.lower().split("/") for each in found):
                missing.append(entry.source or entry.path)
                continue
            for fixture in found:
                if fixtures.setdefault(fixture.path, fixture).file != fixture.file:
                    raise case.error(f"has two different files for {fixture.path}; rename one")
        if case.section("setup").flag("copy_test_files"):
            fixtures = {each.path: each for each in self._copied(self._folder, "", "copy_test_files")} | fixtures
        if both := [folder for path in sorted(fixtures) for folder in ancestors(path) if folder in fixtures]:
            raise case.error(f"uses {both[0]} as both a file and a folder; rename one")
        for word, source in mentions.items():
            if not any(is_within(each.source or "", source) or each.path.endswith(word) for each in fixtures.values()):
                remark = f'the prompt names {word}, but the agent does not get {source}; add it to "files"'
                case.remarks.append(Remark(remark))
        return tuple(fixtures.values()), tuple(missing)

    def _mentions(self, prompt: str) -> Iterator[tuple[str, str]]:
        """The words of a prompt that name something in the suite's input folders, and what each names."""
        for word in dict.fromkeys(_PATH_IN_PROSE.findall(prompt)) if self._input_folders else ():
            source = self._locate(word, [*self._bases, *self._input_folders])
            if source is not None and any(is_within(source, folder) for folder in self._input_folders):
                yield word, source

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
            return [Fixture(destination, self._file(source, _BYTES_PER_USE), declared, source)]
        files = self._tree.unignored(self._tree.walk(source))
        places = {file: posixpath.join(destination, relative(file, source)) for file in files}
        places.pop(self._suite, None)  # it holds the answers
        return [Fixture(place, self._file(file, _BYTES_PER_USE), declared, file) for file, place in places.items()]


def _entries(case: Fields) -> Iterator[_Entry]:
    items = [*case.items("files", "input_files"), *case.section("setup").items("files")]
    for key in ("fixture", "fixtures"):
        # Some suites describe their input here in a form of their own, which then counts as ignored.
        value = case.values.get(key)
        case.asked.update([] if value else [key])
        listed = value if isinstance(value, list) else [value]
        if all(isinstance(item, str) or (isinstance(item, dict) and "path" in item) for item in listed):
            items += case.items(key)
    for number, item in enumerate(items, 1):
        entry = case.part({"path": item} if isinstance(item, str) else item, "a file", f"file {number}")
        if not entry.key("path"):
            raise entry.error('has no path; write a path, or an object with "path" and "content"')
        content = entry.get("content")
        yield _Entry(entry.text("path"), None if content is None else as_text(content), entry.text("source"))


def _slashed(path: str) -> str:
    return path.strip().replace("\\", "/")
