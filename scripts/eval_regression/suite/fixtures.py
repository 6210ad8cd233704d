"""A case's input files: written inline, or found from any of the folders that authors count from."""

import posixpath
import re

from eval_regression import limits
from eval_regression.errors import InputError
from eval_regression.suite.fields import Fields, as_text
from eval_regression.suite.layout import home_of
from eval_regression.suite.model import Fixture
from eval_regression.tree import File, Tree, inside, relative

_ABSOLUTE = re.compile(r"/|~[^/]*/|~$|[A-Za-z]:")
_BYTES_PER_USE = 1024
"""What each use of a file counts for besides its content, so that the limit on bytes bounds their number too."""


class FixtureReader:
    """Reads the fixtures of one suite. A file that many cases use is held once."""

    def __init__(self, tree: Tree, suite: str, subject: str | None = None) -> None:
        self._tree = tree
        self._suite = suite
        self._bases = [home_of(tree, suite), posixpath.dirname(suite), subject or "", ""]
        self._files: dict[str, File] = {}
        self._room = limits.FIXTURE_BYTES

    def read(self, case: Fields) -> tuple[tuple[Fixture, ...], tuple[str, ...]]:
        """The case's fixtures, and the entries that do not resolve."""
        fixtures: dict[str, Fixture] = {}
        missing = []
        for declared, content in _entries(case):
            path = declared.strip().replace("\\", "/")
            found = self._on_disk(path, declared) if content is None else _inline(path, declared, content)
            if not found or not all(_may_write(fixture.path) for fixture in found):
                missing.append(declared)
                continue
            for fixture in found:
                if fixtures.setdefault(fixture.path, fixture).file != fixture.file:
                    raise case.error(f"has two different files for {fixture.path}; rename one")
        _check_no_file_is_a_folder(case, set(fixtures))
        return tuple(fixtures.values()), tuple(missing)

    def _on_disk(self, path: str, declared: str) -> list[Fixture]:
        if not path or _ABSOLUTE.match(path):
            return []
        places = (inside(posixpath.join(base, path)) for base in self._bases)
        source = next((place for place in places if place is not None and self._tree.resolve(place) is not None), None)
        if source is None:
            return []
        # It keeps the path that the prompt knows it by, less any steps up.
        destination = "/".join(part for part in posixpath.normpath(path).split("/") if part not in (".", ".."))
        if self._tree.is_file(source):
            return [Fixture(destination, self._file(source), declared, source)]
        return [
            Fixture(posixpath.join(destination, relative(file, source)), self._file(file), declared, file)
            for file in self._tree.walk(source)
            if file != self._suite  # it holds the answers
        ]

    def _file(self, source: str) -> File:
        if source not in self._files:
            self._files[source] = self._tree.file(source, limits.FIXTURE_BYTES)
            self._room -= len(self._files[source].content)
        self._room -= _BYTES_PER_USE
        if self._room < 0:
            limit = f"{limits.FIXTURE_BYTES // limits.MIB} MiB"
            raise InputError(f"{self._suite}: the fixtures go over {limit} at {source}; use fewer or smaller files")
        return self._files[source]


def _entries(case: Fields) -> list[tuple[str, str | None]]:
    """Each entry's path, with its content if it is inline."""
    entries: list[tuple[str, str | None]] = []
    for number, item in enumerate(case.items("files", "input_files"), 1):
        entry = Fields.of({"path": item} if isinstance(item, str) else item, f"{case.place}, file {number}")
        if not entry.key("path"):
            raise entry.error('has no path; write a path, or an object with "path" and "content"')
        content = entry.values.get("content")
        entries.append((entry.text("path"), None if content is None else as_text(content)))
    return entries


def _inline(path: str, declared: str, content: str) -> list[Fixture]:
    destination = None if _ABSOLUTE.match(path) else inside(path)
    return [Fixture(destination, File(content.encode()), declared)] if destination else []


def _may_write(path: str) -> bool:
    """A `.git` folder could make git run commands in the trial's folder."""
    return bool(path) and ".git" not in path.lower().split("/")


def _check_no_file_is_a_folder(case: Fields, paths: set[str]) -> None:
    for path in sorted(paths):
        while path := posixpath.dirname(path):
            if path in paths:
                raise case.error(f"uses {path} as both a file and a folder; rename one")
