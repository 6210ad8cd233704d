"""Reading back an iteration that `layout` wrote. Grades come from the `run-K` files, which people may correct."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from eval_regression.codec import decode
from eval_regression.files import parse_json
from eval_regression.grading.files import Expectation, align, parse_grading
from eval_regression.limits import MIB, OUTPUT_BYTES
from eval_regression.messages import InputError, one_line
from eval_regression.results.record import CaseRecord, Header, Record, Run
from eval_regression.results.result import Overall
from eval_regression.suite.model import Case
from eval_regression.tree import DiskTree
from eval_regression.trial import Grade
from eval_regression.verdict.evidence import with_thresholds
from eval_regression.workspace.layout import FORMAT, METADATA_FILE, NEW, OLD, PLAN_FILE, PLAN_LINK, defuse, restore

_Texts = dict[str, str]
_LARGEST_FILE = 8 * OUTPUT_BYTES  # an agent's output grows when it is written as JSON


class Listing:
    """A link that leaves the workspace is as good as absent."""

    def __init__(self, path: str, workspace: Path, name: str = "") -> None:
        self.path, self._workspace, self._name = path, workspace, name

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
        return Listing(f"{self.path}{os.sep}{name}", self._workspace, self.place(name))

    def place(self, name: str) -> str:
        """The path from the iteration down, for messages."""
        return f"{self._name}/{name}" if self._name else name

    def read(self, name: str) -> bytes:
        if name not in self.files:
            raise InputError(f"{self.place(name)} is missing; restore it, or run it again")
        with open(f"{self.path}{os.sep}{name}", "rb", buffering=0) as file:  # noqa: PTH123
            if os.fstat(file.fileno()).st_size > _LARGEST_FILE:
                raise InputError(f"{self.place(name)}: goes over the size limit ({_LARGEST_FILE // MIB} MiB); cut it")
            return file.read()

    def json(self, name: str, *, unique_keys: bool = False) -> Any:
        return parse_json(self.read(name), self.place(name), unique_keys=unique_keys)

    @cached_property
    def _entries(self) -> list[os.DirEntry[str]]:
        with os.scandir(self.path) as entries:
            return [entry for entry in entries if not entry.is_symlink() or self._leads_inside(entry.path)]

    def _leads_inside(self, link: str) -> bool:
        return os.path.exists(link) and Path(link).resolve().is_relative_to(self._workspace)  # noqa: PTH110


def natural(name: str) -> list[str]:
    """A sort key that puts `eval-2` before `eval-10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split("([0-9]+)", name)]


def is_own(top: Listing) -> bool:
    """Whether one of our jobs made the iteration, whatever the job was and however far it got."""
    return ".state" in top.folders or "score.json" in top.files or "format" in _metadata(top)


def saved_header(iteration: Path) -> Header | None:
    """None unless it holds a comparison of ours that can be read."""
    with suppress(InputError, OSError, AttributeError, KeyError, TypeError, ValueError):
        return decode(Header, with_thresholds(_metadata(Listing.of(iteration))["comparison"]))
    return None


def read_own(top: Listing) -> Record:
    if "comparison" not in (metadata := _metadata(top)):
        raise InputError("it holds no finished comparison; `eval-regression run` makes one, or goes on with it")
    if metadata.get("format") != FORMAT:
        raise InputError(f"{METADATA_FILE}: format is {metadata.get('format')!r}, not {FORMAT}; update eval-regression")
    with _as_written(METADATA_FILE):
        header, names = decode(Header, with_thresholds(metadata["comparison"])), decode(list[str], metadata["cases"])
    if missing := [name for name in names if name not in top.folders]:
        raise InputError(f"{missing[0]} is missing; restore it, or run the comparison again")
    return Record(header, tuple(_case(top.child(name)) for name in names))


def _metadata(top: Listing) -> dict[str, Any]:
    document = top.json(METADATA_FILE) if METADATA_FILE in top.files else {}
    return document if isinstance(document, dict) else {}


def _case(folder: Listing) -> CaseRecord:
    stored = folder.json("eval_metadata.json")
    with _as_written(folder.place("eval_metadata.json")):
        # The file holds the fields of a case and of its record side by side, some under skill-creator's names.
        assertions = [it | {"criteria": it["pass_criteria"], "grader": it["kind"]} for it in stored["assertions"]]
        renamed = {"id": restore(str(stored["eval_id"])), "name": stored["eval_name"], "assertions": assertions}
        renamed["prompt"] = restore(stored["prompt"])
        item = decode(CaseRecord, stored | {"case": stored | renamed})
        old, new = decode(tuple[int, int], stored["runs"])  # so that a deleted run is missed
    wanted = [Expectation(defuse(each.id), defuse(each.text), None, "") for each in item.case.assertions]
    return replace(item, old=_runs(folder, OLD, old, item.case, wanted), new=_runs(folder, NEW, new, item.case, wanted))


def _runs(folder: Listing, side: str, count: int, case: Case, wanted: Sequence[Expectation]) -> tuple[Run, ...]:
    version = folder.child(side) if side in folder.folders else None
    runs = []
    for name in (f"run-{number}" for number in range(1, count + 1)):
        if version is None or name not in version.folders:
            raise InputError(f"{folder.place(side)}/{name} is missing; restore it, or run the comparison again")
        runs.append(_run(version.child(name), case, wanted))
    return tuple(runs)


def _run(folder: Listing, case: Case, wanted: Sequence[Expectation]) -> Run:
    document = folder.json("trial.json")
    with _as_written(folder.place("trial.json")):
        run = decode(Run, document)
        places = decode(_Texts, document["outputs"]) if document.get("outputs") else {}
        reasons = decode(_Texts, document["overruled"]) if "overruled" in document else {}
    trial = run.trial
    if trial.transcript.files and "outputs" in folder.folders:
        tree = DiskTree(Path(folder.path, "outputs"))
        files = {path: tree.file(place, OUTPUT_BYTES).content for path, place in places.items() if tree.is_file(place)}
        trial = replace(trial, transcript=replace(trial.transcript, files=files))
    if trial.finished:
        trial = replace(trial, grades=_grades(folder, case, wanted, reasons))
    return replace(run, trial=trial)


def _grades(folder: Listing, case: Case, wanted: Sequence[Expectation], reasons: _Texts) -> dict[str, Grade]:
    name = folder.place("grading.json")
    found = parse_grading(folder.json("grading.json", unique_keys=True), name)
    grades = {}
    for assertion, position in zip(case.assertions, align(wanted, found), strict=True):
        if position is None or (passed := found[position].passed) is None:
            raise InputError(f'{name}: "{one_line(assertion.text, 60)}" has no verdict; give it true or false')
        grades[assertion.id] = Grade(passed, restore(found[position].evidence), reasons.get(assertion.id, ""))
    return grades


@contextmanager
def _as_written(name: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{name} is not as we wrote it; restore it, or run the comparison again") from None


def plan_of(iteration: Path) -> Path | None:
    """The plan that a target's iteration was part of, while all of that still exists."""
    with suppress(OSError, InputError, ValueError):
        plan = (iteration / (iteration / PLAN_LINK).read_text("utf-8")).resolve()
        parts = read_plan(plan)[1]
        return plan if iteration.resolve() in parts and all(map(Path.is_dir, parts)) else None
    return None


def read_plan(folder: Path) -> tuple[Overall, list[Path]]:
    match document := Listing.of(folder).json(PLAN_FILE):
        case {"format": 1, "iterations": list(names)}:
            with suppress(TypeError, ValueError):
                whole = decode(Overall, {**document, "targets": []})
                return replace(whole, folder=folder), [(folder / name).resolve() for name in names]
    raise InputError(f"{folder / PLAN_FILE} is damaged, or from a later release; run the comparison again")
