"""The folder that holds a project's histories: one append-only file of JSON lines for each agent."""

import json
import mmap
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path

from eval_regression.errors import InputError
from eval_regression.files import append_line
from eval_regression.trend.line_format import from_line, to_line
from eval_regression.trend.record import Record

_SUFFIX = ".jsonl"
_NAME_BYTES = 200
_UNSAFE = re.compile(r"^\.|[/\\\x00-\x1f\ud800-\udfff" + ('<>:"|?*]' if os.name == "nt" else "]"))


def agent_name(target: str) -> str:
    """A target's name, with whatever a file's name cannot hold replaced."""
    return _UNSAFE.sub("-", target)


class History:
    def __init__(self, folder: Path, warn: Callable[[str], None] = lambda _: None) -> None:
        self.folder = folder
        self._warn = warn

    def agents(self, only: str | None = None) -> list[str]:
        """Every agent that has a history, or just the one asked for."""
        names = sorted(path.stem for path in self.folder.glob(f"*{_SUFFIX}") if not _UNSAFE.search(path.name))
        if only is not None and not self.path(only).is_file():
            remedy = f"choose from {', '.join(names)}" if names else "add one with `agent-eval-trend record`"
            raise InputError(f"{self.folder}: {only!r} has no history; {remedy}")
        return names if only is None else [only]

    def path(self, agent: str) -> Path:
        if not agent.strip() or _UNSAFE.search(agent) or len(agent.encode()) > _NAME_BYTES:
            raise InputError(f"{agent!r} cannot be an agent's name; use a short name with no slash or leading dot")
        path = self.folder / f"{agent}{_SUFFIX}"
        if path.is_symlink():
            raise InputError(f"{path} is a symbolic link; replace it with the file itself")
        return path

    def read(self, agent: str, last: int | None = None) -> list[Record]:
        """The records, newest first. With `last`, only the end of the file is read."""
        records = islice(self._backwards(self.path(agent)), last)
        return sorted(records, key=lambda record: record.ran_at, reverse=True)  # a merge can leave lines out of order

    def locked(self) -> AbstractContextManager[object]:
        """Hold this to append."""
        from filelock import FileLock

        self.folder.mkdir(parents=True, exist_ok=True)
        lock = self.folder / ".lock"
        if lock.is_symlink():
            raise InputError(f"{lock} is a symbolic link; delete it")
        return FileLock(lock)

    def append(self, agent: str, record: Record) -> None:
        line = json.dumps(to_line(agent, record), separators=(",", ":")).encode()
        _parse(line)  # the history cannot be corrected, so never write what we would not read
        append_line(self.path(agent), line)

    def _backwards(self, path: Path) -> Iterator[Record]:
        if not path.is_file() or not path.stat().st_size:
            return
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = len(data)
            number = 0  # unknown until a warning needs it: counting lines reads the whole file
            while end > 0:
                start = data.rfind(b"\n", 0, end) + 1
                try:
                    if line := data[start:end].strip():
                        yield _parse(line)
                except InputError as error:
                    number = number or data[:start].count(b"\n") + 1
                    self._warn(f"{path}: skipped line {number}: {error}")
                end, number = start - 1, max(number - 1, 0)


def _parse(line: bytes) -> Record:
    try:
        return from_line(json.loads(line))
    except (ValueError, RecursionError):
        marker = line.startswith((b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>"))
        raise InputError("it is a merge-conflict marker" if marker else "it is cut short or not JSON") from None
