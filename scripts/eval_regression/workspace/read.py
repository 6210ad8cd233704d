"""Reading back an iteration that `layout` wrote. Grades come from the `run-K` files, which people may correct."""

import os
import re
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from eval_regression.codec import decode
from eval_regression.errors import InputError
from eval_regression.files import parse_json
from eval_regression.grading.files import Expectation, align, parse_grading
from eval_regression.limits import MIB, OUTPUT_BYTES
from eval_regression.results.record import CaseRecord, Header, Record, Run
from eval_regression.results.result import Overall
from eval_regression.suite.model import Aim, Assertion, Case, Depth
from eval_regression.text import one_line
from eval_regression.tree import DiskTree
from eval_regression.trial import Grade
from eval_regression.workspace.layout import FORMAT, METADATA_FILE, NEW, OLD, PLAN_FILE, PLAN_LINK, defuse, restore

T = TypeVar("T")
_LARGEST_FILE = 8 * OUTPUT_BYTES  # an agent's output grows when it is written as JSON


class Listing:
    """A link that leaves the workspace is as good as absent."""

    def __init__(self, path: str, workspace: Path, name: str = "") -> None:
        self.path = path
        self._workspace = workspace
        self._name = name

    @staticmethod
    def of(iteration: Path) -> "Listing":
        return Listing(str(iteration), iteration.resolve().parent)

    @cached_property
    def files(self) -> set[str]:
        return {entry.name for entry in self._entries if entry.is_file()}

    @cached_property
    def folders(self) -> set[str]:
        return {entry.name for entry in self._entries if entry.is_dir()}

    def child(self, name: str) -> "Listing":
        """One of `folders`."""
        return Listing(f"{self.path}{os.sep}{name}", self._workspace, self.place(name))

    def place(self, name: str) -> str:
        """The path from the iteration down, for messages."""
        return f"{self._name}/{name}" if self._name else name

    def read(self, name: str) -> bytes:
        path = f"{self.path}{os.sep}{name}"
        size = self._size(path)
        if size is None:
            raise InputError(f"{self.place(name)} is missing; restore it, or run it again")
        if size > _LARGEST_FILE:
            raise InputError(f"{self.place(name)}: goes over the size limit ({_LARGEST_FILE // MIB} MiB); cut it")
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(size)

    def json(self, name: str, *, unique_keys: bool = False) -> Any:
        return parse_json(self.read(name), self.place(name), unique_keys=unique_keys)

    @cached_property
    def _entries(self) -> list[os.DirEntry[str]]:
        with os.scandir(self.path) as entries:
            return [entry for entry in entries if not entry.is_symlink() or self._leads_inside(entry.path)]

    def _size(self, path: str) -> int | None:
        """None unless it is a regular file."""
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            return None
        if stat.S_ISLNK(status.st_mode) and self._leads_inside(path):
            status = Path(path).stat()
        return status.st_size if stat.S_ISREG(status.st_mode) else None

    def _leads_inside(self, link: str) -> bool:
        return os.path.exists(link) and Path(link).resolve().is_relative_to(self._workspace)  # noqa: PTH110


def natural(name: str) -> list[str]:
    """A sort key that puts `eval-2` before `eval-10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split("([0-9]+)", name)]


@dataclass(frozen=True)
class _StoredAssertion:
    id: str
    text: str
    kind: str
    pass_criteria: str
    weight: float
    turn: int | None = None


@dataclass(frozen=True)
class _StoredCase:
    """`eval_metadata.json`."""

    eval_id: int | str
    eval_name: str
    prompt: str
    assertions: tuple[_StoredAssertion, ...]
    category: str
    tags: tuple[str, ...]
    file: str
    skipped: str
    content_hash: str
    runs: tuple[int, int]
    """How many the old and the new version had, so that a deleted one is missed."""
    full_hash: str = ""
    expected_output: str = ""
    depth: Depth = Depth.FULL
    drafted: bool = False
    aim: Aim | None = None


def is_own(top: Listing) -> bool:
    """Whether one of our jobs made the iteration, whatever the job was and however far it got."""
    return ".state" in top.folders or "score.json" in top.files or "format" in _metadata(top)


def holds_comparison(top: Listing) -> bool:
    return "comparison" in _metadata(top)


def saved_header(iteration: Path) -> Header | None:
    """None unless it holds a comparison of ours that can be read."""
    with suppress(InputError, OSError, KeyError, ValueError):
        return decode(Header, _metadata(Listing.of(iteration))["comparison"])
    return None


def read_own(top: Listing) -> Record:
    metadata = _metadata(top)
    if metadata.get("format") != FORMAT:
        raise InputError(f"{METADATA_FILE}: format is {metadata.get('format')!r}, not {FORMAT}; update eval-regression")
    header = _decoded(Header, metadata["comparison"], METADATA_FILE)
    names = _decoded(tuple[str, ...], metadata.get("cases"), METADATA_FILE)
    if missing := [name for name in names if name not in top.folders]:
        raise InputError(f"{missing[0]} is missing; restore it, or run the comparison again")
    return Record(header, tuple(_case(top.child(name)) for name in names))


def _metadata(top: Listing) -> dict[str, Any]:
    document = top.json(METADATA_FILE) if METADATA_FILE in top.files else {}
    return document if isinstance(document, dict) else {}


def _case(folder: Listing) -> CaseRecord:
    stored = _decoded(_StoredCase, folder.json("eval_metadata.json"), folder.place("eval_metadata.json"))
    assertions = tuple(
        Assertion(each.id, each.text, each.pass_criteria, grader=each.kind, weight=each.weight, turn=each.turn)
        for each in stored.assertions
    )
    case = Case(
        restore(str(stored.eval_id)),
        stored.eval_name,
        restore(stored.prompt),
        assertions,
        stored.expected_output,
        tags=stored.tags,
        category=stored.category,
        depth=stored.depth,
        file=stored.file,
        drafted=stored.drafted,
        aim=stored.aim,
    )
    wanted = [Expectation(defuse(each.id), defuse(each.text), None, "") for each in assertions]
    old, new = (_runs(folder, side, count, case, wanted) for side, count in zip((OLD, NEW), stored.runs, strict=True))
    return CaseRecord(case, old, new, stored.skipped, stored.content_hash, stored.full_hash)


def _runs(folder: Listing, side: str, count: int, case: Case, wanted: Sequence[Expectation]) -> tuple[Run, ...]:
    version = folder.child(side) if side in folder.folders else None
    runs = []
    for name in (f"run-{number}" for number in range(1, count + 1)):
        if version is None or name not in version.folders:
            raise InputError(f"{folder.place(side)}/{name} is missing; restore it, or run the comparison again")
        runs.append(_run(version.child(name), case, wanted))
    return tuple(runs)


def _run(folder: Listing, case: Case, wanted: Sequence[Expectation]) -> Run:
    document, name = folder.json("trial.json"), folder.place("trial.json")
    run = _decoded(Run, document, name)
    trial = run.trial
    if trial.transcript.files and "outputs" in folder.folders:
        tree = DiskTree(Path(folder.path, "outputs"))
        places = _decoded(dict[str, str], document.get("outputs", {}), name)
        files = {path: tree.file(place, OUTPUT_BYTES).content for path, place in places.items() if tree.is_file(place)}
        trial = replace(trial, transcript=replace(trial.transcript, files=files))
    if trial.finished:
        reasons = _decoded(dict[str, str], document["overruled"], name) if "overruled" in document else {}
        trial = replace(trial, grades=_grades(folder, case, wanted, reasons))
    return replace(run, trial=trial)


def _grades(folder: Listing, case: Case, wanted: Sequence[Expectation], reasons: dict[str, str]) -> dict[str, Grade]:
    name = folder.place("grading.json")
    found = parse_grading(folder.json("grading.json", unique_keys=True), name)
    grades = {}
    for assertion, position in zip(case.assertions, align(wanted, found), strict=True):
        if position is None or (passed := found[position].passed) is None:
            raise InputError(f'{name}: "{one_line(assertion.text, 60)}" has no verdict; give it true or false')
        grades[assertion.id] = Grade(passed, restore(found[position].evidence), reasons.get(assertion.id, ""))
    return grades


def _decoded(kind: type[T], document: object, name: str) -> T:
    try:
        return decode(kind, document)
    except ValueError:
        raise InputError(f"{name} is not as we wrote it; restore it, or run the comparison again") from None


def plan_of(iteration: Path) -> Path | None:
    """The plan that a target's iteration was part of, while all of that still exists."""
    with suppress(OSError, InputError, ValueError):
        plan = (iteration / (iteration / PLAN_LINK).read_text("utf-8")).resolve()
        parts = read_plan(plan)[1]
        return plan if iteration.resolve() in parts and all(map(Path.is_dir, parts)) else None
    return None


def read_plan(folder: Path) -> tuple[Overall, list[Path]]:
    """Without its targets, and the folders to read those from."""
    match document := Listing.of(folder).json(PLAN_FILE):
        case {"format": 1, "iterations": list(names)}:
            with suppress(TypeError, ValueError):
                whole = decode(Overall, {**document, "targets": []})
                return replace(whole, folder=folder), [(folder / name).resolve() for name in names]
    raise InputError(f"{folder / PLAN_FILE} is damaged, or from a later release; run the comparison again")
