"""Reading back an iteration that `layout` wrote. Grades come from the `run-K` files, which people may correct."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eval_regression.codec import decode
from eval_regression.errors import InputError
from eval_regression.grading.files import Expectation, align, parse_grading
from eval_regression.limits import OUTPUT_BYTES
from eval_regression.results.record import CaseRecord, Header, Record, Run
from eval_regression.suite.model import Aim, Assertion, Case, Depth
from eval_regression.text import one_line
from eval_regression.tree import DiskTree
from eval_regression.trial import Ending, Grade, Trial
from eval_regression.workspace.layout import FORMAT, METADATA_FILE, NEW, OLD, defuse, restore
from eval_regression.workspace.listing import Listing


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


def read_own(top: Listing) -> Record:
    metadata = _metadata(top)
    if metadata.get("format") != FORMAT:
        raise InputError(f"{METADATA_FILE}: format is {metadata.get('format')!r}, not {FORMAT}; update eval-regression")
    header: Header = _decoded(Header, metadata["comparison"], METADATA_FILE)
    names: tuple[str, ...] = _decoded(tuple[str, ...], metadata.get("cases"), METADATA_FILE)
    if missing := [name for name in names if name not in top.folders]:
        raise InputError(f"{missing[0]} is missing; restore it, or run the comparison again")
    return Record(header, tuple(_case(top.child(name)) for name in names))


def _metadata(top: Listing) -> dict[str, Any]:
    document = top.json(METADATA_FILE) if METADATA_FILE in top.files else {}
    return document if isinstance(document, dict) else {}


def _case(folder: Listing) -> CaseRecord:
    stored: _StoredCase = _decoded(_StoredCase, folder.json("eval_metadata.json"), folder.place("eval_metadata.json"))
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
    document = folder.json("trial.json")
    run: Run = _decoded(Run, document, folder.place("trial.json"))
    trial = run.trial
    if trial.transcript.files and "outputs" in folder.folders:
        places = _decoded(dict[str, str], document.get("outputs", {}), folder.place("trial.json"))
        trial = _with_files(trial, DiskTree(Path(folder.path, "outputs")), places)
    if trial.ending is Ending.FINISHED:
        grades = _grades(folder, case, wanted)
        if "overruled" in document:
            reasons = _decoded(dict[str, str], document["overruled"], folder.place("trial.json"))
            grades = {name: replace(grade, overruled=reasons.get(name, "")) for name, grade in grades.items()}
        trial = replace(trial, grades=grades)
    return replace(run, trial=trial)


def _with_files(trial: Trial, outputs: DiskTree, places: dict[str, str]) -> Trial:
    files = {
        path: outputs.file(place, OUTPUT_BYTES).content for path, place in places.items() if outputs.is_file(place)
    }
    return replace(trial, transcript=replace(trial.transcript, files=files))


def _grades(folder: Listing, case: Case, wanted: Sequence[Expectation]) -> dict[str, Grade]:
    name = folder.place("grading.json")
    found = parse_grading(folder.json("grading.json", unique_keys=True), name)
    grades = {}
    for assertion, position in zip(case.assertions, align(wanted, found), strict=True):
        if position is None or (passed := found[position].passed) is None:
            raise InputError(f'{name}: "{one_line(assertion.text, 60)}" has no verdict; give it true or false')
        grades[assertion.id] = Grade(passed, restore(found[position].evidence))
    return grades


def _decoded(kind: Any, document: object, name: str) -> Any:
    try:
        return decode(kind, document)
    except ValueError:
        raise InputError(f"{name} is not as we wrote it; restore it, or run the comparison again") from None
