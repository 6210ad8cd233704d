"""What an agent changed in its working folder. Links that lead out of it are not followed."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression import limits
from eval_regression.runners.base import Fault
from eval_regression.suite.model import Case
from eval_regression.suite.patterns import matches_glob
from eval_regression.tree import DiskTree
from eval_regression.trial import Transcript


@dataclass(frozen=True)
class Start:
    """The folder as the agent found it."""

    paths: frozenset[str]
    contents: Mapping[str, bytes]
    """Of the files that checks may read."""
    time: int | None = None
    """By the file system's clock. A file that is older is unchanged, which saves reading a whole project."""

    @staticmethod
    def of_fixtures(case: Case) -> "Start":
        contents = {fixture.path: fixture.file.content for fixture in case.fixtures}
        return Start(frozenset(contents), contents)

    @staticmethod
    def as_it_is(folder: Path, case: Case) -> "Start":
        tree, paths = DiskTree(folder), frozenset(_files(folder))
        globs = case.checked_paths
        checked = (path for path in sorted(paths) if globs and any(matches_glob(glob, path) for glob in globs))
        contents = {path: tree.read(path) for path in checked if tree.is_file(path)}
        return Start(paths, contents, _next_tick(folder.with_name("clock")))


def with_changes(transcript: Transcript, folder: Path, start: Start) -> Transcript:
    tree, present = DiskTree(folder), set(_files(folder))
    written = {}
    room = limits.OUTPUT_BYTES + sum(map(len, start.contents.values()))
    touched = (path for path in sorted(present) if start.time is None or _is_newer(folder, path, start))
    for path in (file for each in touched for file in ([each] if tree.is_file(each) else tree.walk(each))):
        room -= (folder / path).stat().st_size
        if room < 0:
            raise Fault(f"the agent wrote more than {limits.OUTPUT_BYTES // limits.MIB} MiB of files; ask it for less")
        if (content := (folder / path).read_bytes()) != start.contents.get(path):
            written[path] = content
    prepared = None if start.time is None else start.contents
    return replace(transcript, files=written, deleted=tuple(sorted(start.paths - present)), prepared=prepared)


def _files(folder: Path, prefix: str = "") -> Iterator[str]:
    """Every file and link, without a call to `stat` for each."""
    with os.scandir(folder) if folder.is_dir() else nullcontext(()) as entries:
        for entry in entries:
            if entry.name == ".git":
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files(Path(entry.path), f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


def _is_newer(folder: Path, path: str, start: Start) -> bool:
    return path not in start.paths or _changed_at(folder / path) >= (start.time or 0)


def _changed_at(path: Path) -> int:
    status = path.lstat()
    return max(status.st_mtime_ns, status.st_ctime_ns)


def _next_tick(marker: Path) -> int:
    """That clock moves in steps, so wait for one: all that was written before is then strictly older."""
    marker.touch()
    before = _changed_at(marker)
    while (now := _changed_at(marker)) == before:
        time.sleep(0.001)
        marker.touch()
    return now
