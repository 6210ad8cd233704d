"""The trial cache. A key stands for what is run; a slot names one of the trials under that key."""

import json
import os
import re
import shutil
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

from eval_regression.codec import decode, digest, encode
from eval_regression.files import json_text, parse_json, write_atomically
from eval_regression.grading.grade import Correction
from eval_regression.messages import InputError
from eval_regression.tree import RepoPath
from eval_regression.trial import Grade, Trial, Usage

# With a plain `*`, the Grep tool would find nothing in the files that are staged for subagents.
_IGNORE_ALL = "/*\n"


def make_ignored(workspace: Path, folder: Path) -> None:
    """Create a folder of the workspace, hidden from git. Whatever else the user keeps there stays visible."""
    if not workspace.exists() or not any(workspace.iterdir()):
        write_atomically(workspace / ".gitignore", _IGNORE_ALL)
    folder.mkdir(exist_ok=True)
    ignore = workspace / ".gitignore"
    if not ignore.is_file() or ignore.read_bytes() != _IGNORE_ALL.encode():
        write_atomically(folder / ".gitignore", _IGNORE_ALL)


def folder_name(text: str) -> str:
    """The text if it is safe in a folder's name on every system, or else a safe name that only it has."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", text.lower())[:80]
    return text if safe == text else f"{safe.strip('-')[:60]}-{digest(text)[:8]}".lstrip("-")


OLD, NEW = 0, 1
_SIDES = "ab"
FOLDER = "trial-cache"
_FORMAT = "v1"
_DRAFTS_FILE = "drafted-cases.json"
_SAMPLE_FOR_ESTIMATES = 30

T = TypeVar("T")


class Purpose(Enum):
    SCREEN = "screen"
    PAIR = "pair"
    SCORE = "score"


Purposes = Collection[Purpose | None]
_SPELLING = re.compile(rf"([0-9a-f]+)-(?:({'|'.join(each.value for each in Purpose)})-)?([{_SIDES}])?([0-9]+)")


@dataclass(frozen=True)
class Slot:
    """Asking for a slot again replays its trial. Its spelling, such as `3fa9-pair-b2`, is a stored file's name."""

    series: str
    number: int
    """From 1."""
    purpose: Purpose | None = None
    side: int | None = None

    def __str__(self) -> str:
        purpose = f"{self.purpose.value}-" if self.purpose else ""
        return f"{self.series}-{purpose}{'' if self.side is None else _SIDES[self.side]}{self.number}"

    @staticmethod
    def parse(text: str) -> "Slot | None":
        if not (match := _SPELLING.fullmatch(text)):
            return None
        series, purpose, side, number = match.groups()
        return Slot(series, int(number), Purpose(purpose) if purpose else None, _SIDES.index(side) if side else None)


@dataclass(frozen=True)
class CachedTrial:
    trial: Trial
    timeout: float | None = None
    """The --timeout that it ran under."""
    grades: Mapping[str, Grade] = field(default_factory=dict)
    """Every judge's grades, by the key of the judge and the assertion."""
    masked: bool = False
    """Its transcript held a credential, so it cannot be graded again: the grades of its checks are kept too."""
    corrections: tuple[Correction, ...] = ()
    also_read: Mapping[str, str] = field(default_factory=dict)
    """The files that it read beyond what its key covers, each with a hash."""
    observed: bool = False
    """Its runner said what it saw. For a trial of an earlier release, only its trace can tell."""


@dataclass(frozen=True)
class Series:
    """The trials that belong to one experiment on one case. Repeating the experiment replays them."""

    name: str
    """Starts the names of its own slots."""
    borrowed: tuple[tuple[str, ...], ...] = ()
    """For each version, the slots of other experiments that it screens with. Fixed at first, so a repeat agrees."""

    def slot(self, number: int, purpose: Purpose | None = None, side: int | None = None) -> Slot:
        return Slot(self.name, number, purpose, side)

    def borrowed_slots(self, version: int = 0) -> list[Slot]:
        return list(filter(None, map(Slot.parse, self.borrowed[version])))


class TrialCache:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self.folder = workspace / FOLDER / _FORMAT

    def create(self) -> None:
        self._refuse_links()
        make_ignored(self._workspace, self.folder.parent)

    def get(self, key: str, slot: Slot) -> CachedTrial | None:
        return _load(CachedTrial, self._path(key, slot))

    def holds(self, key: str) -> bool:
        return (self.folder / "trials" / key).is_dir()

    def put(self, key: str, slot: Slot, entry: CachedTrial) -> None:
        _store(self._path(key, slot), entry)

    def forget(self, key: str, slot: Slot) -> None:
        self._path(key, slot).unlink(missing_ok=True)

    def touch(self, key: str) -> None:
        with suppress(FileNotFoundError):
            os.utime(self.folder / "trials" / key)

    @contextmanager
    def locked(self, key: str, slot: Slot, keep_waiting: Callable[[], bool]) -> Iterator[bool]:
        """Hold a slot, so that another run waits for its trial instead of paying too. False if we gave up."""
        from filelock import FileLock, Timeout

        self._path(key, slot).parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._path(key, slot).with_suffix(".lock"))
        try:
            while True:
                with suppress(Timeout):
                    lock.acquire(timeout=0.2)
                if lock.is_locked or not keep_waiting():
                    break
            yield lock.is_locked
        finally:
            lock.release()

    def lendable(self, key: str, purposes: Purposes, most: int) -> list[Slot]:
        """The newest trials under a key that were made for one of the purposes, and that another experiment can grade.

        A series in which any timed out or crashed lends none: those that finished would be only the lucky ones.
        """
        paths = _newest_first((self.folder / "trials" / key).glob("*.json")) if most and purposes else []
        entries = {slot: entry for path in paths if (slot := Slot.parse(path.stem)) and (entry := self.get(key, slot))}
        troubled = {slot.series for slot, entry in entries.items() if not entry.trial.finished}
        sound = (slot for slot, entry in entries.items() if slot.series not in troubled and not entry.masked)
        return [slot for slot in sound if slot.purpose in purposes][:most]

    def series(self, experiment: str) -> Series | None:
        series = _load(Series, self.folder / "series" / f"{experiment}.json")
        return series if series and Slot.parse(str(series.slot(1))) else None  # its name becomes part of a path

    def put_series(self, experiment: str, series: Series) -> None:
        _store(self.folder / "series" / f"{experiment}.json", series)

    def typical_usage(self) -> Usage:
        """The mean cost and time of the latest trials, their judge included."""
        paths = _newest_first(self.folder.glob("trials/*/*.json"))[:_SAMPLE_FOR_ESTIMATES]
        trials = [entry.trial for path in paths if (entry := _load(CachedTrial, path))]
        return Usage.mean(Usage.total([trial.usage, trial.judge_usage]) for trial in trials if trial.usage != Usage())

    def size(self) -> tuple[int, int]:
        sizes = [path.stat().st_size for path in self.folder.glob("trials/*/*.json")]
        return len(sizes), sum(sizes)

    def prune(self, unused_days: float) -> None:
        """Remove the trials that no run has used for that long, and the series that are left without any."""
        self._refuse_links()
        oldest = time.time() - unused_days * 24 * 60 * 60
        for folder in self.folder.glob("trials/*"):
            if folder.stat().st_mtime <= oldest:
                shutil.rmtree(folder)
        alive = {slot.series for path in self.folder.glob("trials/*/*.json") if (slot := Slot.parse(path.stem))}
        for path in self.folder.glob("series/*.json"):
            series = _load(Series, path)
            if path.stat().st_mtime <= oldest and (series is None or series.name not in alive):
                path.unlink()

    def _refuse_links(self) -> None:
        """A link that came with the repository could have us write or delete anywhere."""
        top = self.folder.parent
        for path in (top, *(each for pattern in ("*", "*/*", "*/*/*") for each in top.glob(pattern))):
            if path.is_symlink():
                raise InputError(f"{path} is a link; remove it, or pass another --workspace")

    def _path(self, key: str, slot: Slot) -> Path:
        return self.folder / "trials" / key / f"{slot}.json"


def _load(kind: type[T], path: Path) -> T | None:
    """A damaged file is a miss."""
    with suppress(FileNotFoundError, ValueError, RecursionError):
        return decode(kind, json.loads(path.read_bytes()))
    return None


def _store(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(encode(value)))


def _newest_first(paths: Iterator[Path]) -> list[Path]:
    dated = []
    for path in paths:
        with suppress(FileNotFoundError):  # another run may remove it meanwhile
            dated.append((path.stat().st_mtime, path))
    return [path for _, path in sorted(dated, reverse=True)]


@dataclass(frozen=True)
class _Drafted:
    cases: tuple[Mapping[str, Any], ...] = ()


class DraftCache:
    """Neither --fresh nor pruning empties it, so that nobody can draft again until the result is green."""

    def __init__(self, workspace: Path, key: str) -> None:
        self._path = TrialCache(workspace).folder / "drafts" / f"{key}.json"

    def get(self) -> Sequence[Mapping[str, Any]] | None:
        return None if (drafted := _load(_Drafted, self._path)) is None else drafted.cases

    def put(self, cases: Iterable[Mapping[str, Any]]) -> None:
        _store(self._path, _Drafted(tuple(cases)))


def save_drafts(iteration: Path, target: str, entries: Sequence[Mapping[str, Any]]) -> None:
    write_atomically(iteration / _DRAFTS_FILE, json_text({"format": 1, "target": target, "evals": entries}))


def saved_drafts(iteration: Path) -> tuple[str, list[Any]]:
    file = iteration / _DRAFTS_FILE
    if not file.is_file():
        raise InputError(f"{iteration}: holds no drafted case; give the folder that `run --draft` printed")
    match parse_json(file.read_bytes(), str(file)):
        case {"format": 1, "target": str(target), "evals": list(entries)}:
            return target, entries
    raise InputError(f"{file}: is damaged, or from a later release; run `run --draft` again, which is free")


@dataclass(frozen=True, order=True)
class Read:
    skill: RepoPath
    file: RepoPath
    staged: bool
    """Trials get it anyway, with the skill's plugin."""


def saved_reads(workspace: Path) -> tuple[Read, ...]:
    with suppress(OSError):
        return _load(tuple[Read, ...], TrialCache(workspace).folder / "reads.json") or ()
    return ()


def add_reads(workspace: Path, reads: Collection[Read]) -> None:
    if not (known := set(saved_reads(workspace))).issuperset(reads):
        _store(TrialCache(workspace).folder / "reads.json", sorted({*known, *reads}))
