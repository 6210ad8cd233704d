"""Writing a record in the one layout that serves people, skill-creator's aggregator and its viewer."""

import json
import os
import re
import shutil
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from eval_regression.codec import digest, encode, picked
from eval_regression.credentials import Mask
from eval_regression.files import is_binary, json_text, write_atomically, write_file
from eval_regression.grading.files import summary_json
from eval_regression.grading.transcript import render
from eval_regression.results.record import CaseRecord, Record, Run, graded_trials
from eval_regression.results.result import Overall, Result
from eval_regression.suite.model import Case
from eval_regression.trial import Grade, Trial, Usage
from eval_regression.verdict.findings import Status
from eval_regression.versions.version import Version
from eval_regression.workspace.cache import folder_name

_LONGEST_PATH = 160
_RESERVED = r"\.git|con|prn|aux|nul|com\d|lpt\d"
_UNPORTABLE = re.compile(rf'(?i)[\x00-\x1f<>:"\\|?*\ud800-\udfff]|[. ](/|$)|(^|/)($|/|({_RESERVED})(/|$))')


def safe_places(paths: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """Each path itself if every system can save it beside the others, or else a flat name that only it has."""
    places: list[str] = []
    files = set(map(_folded, reserved))
    folders: set[str] = set()

    def can_hold(place: str) -> bool:
        is_portable = not _UNPORTABLE.search(place) and len(place.encode()) <= _LONGEST_PATH
        return is_portable and _folded(place) not in folders and files.isdisjoint(_steps(place))

    for path in paths:
        place = path
        while not can_hold(place):
            place = f"{digest(place, len(places))[:8]}-{re.sub(r'[^A-Za-z0-9._-]', '_', path)[-60:].rstrip('.')}"
        *above, own = _steps(place)
        folders.update(above)
        files.add(own)
        places.append(place)
    return places


def _steps(path: str) -> list[str]:
    """`a`, `a/b`, `a/b/c`."""
    parts = _folded(path).split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]


def _folded(path: str) -> str:
    """macOS and Windows take names that differ only in this way for the same."""
    return unicodedata.normalize("NFC", path).casefold()


FORMAT = 1
METADATA_FILE = "iteration_metadata.json"
PLAN_FILE, PLAN_LINK = "changed.json", ".plan"
MUTATION_FILE, MUTATION_REPORT_FILE = "mutation.json", "mutation-report.md"
OLD, NEW = "old_version", "new_version"

_BREAKS_THE_VIEWER = re.compile(r"<(?=\\*(?:/script|!--))", re.IGNORECASE)
_DEFUSED = re.compile(r"<\\(?=\\*(?:/script|!--))", re.IGNORECASE)
_ENCODED_BY_THE_VIEWER = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".pdf", ".xlsx", ".docx", ".pptx")


def defuse(text: str) -> str:
    """The viewer pastes text into a script element, which these two sequences would end or derail."""
    return _BREAKS_THE_VIEWER.sub(r"<\\", text) if "<" in text else text


def restore(text: str) -> str:
    """The exact inverse of `defuse`."""
    return _DEFUSED.sub("<", text) if "<" in text else text


def case_folder(case: Case) -> str:
    return f"eval-{folder_name(case.id)}"


def eval_ids(record: Record) -> Sequence[int | str]:
    """All numbers or all strings: a mix crashes both of skill-creator's tools."""
    ids = [item.case.id for item in record.cases]
    numbers = all(re.fullmatch("0|[1-9][0-9]{0,14}", name) for name in ids)
    return [int(name) for name in ids] if numbers else [defuse(name) for name in ids]


def grading_json(case: Case, grades: Mapping[str, Grade]) -> dict[str, Any]:
    expectations = [
        {"id": defuse(each.id), "text": defuse(each.text)}
        | {"passed": grades[each.id].passed, "evidence": defuse(grades[each.id].evidence)}
        | ({"turn": each.turn} if each.turn else {})
        for each in case.assertions
    ]
    return {"expectations": expectations, "summary": summary_json([grades[item.id].passed for item in case.assertions])}


def write_record(folder: Path, record: Record) -> None:
    """Write the cases' folders, replacing those of an earlier, paused part of the same job."""
    for stale in folder.glob("eval-*"):
        shutil.rmtree(stale)
    for item, eval_id in zip(record.cases, eval_ids(record), strict=True):
        write_file(folder / case_folder(item.case) / "eval_metadata.json", json_text(_case_json(item, eval_id)))
        if item.old or item.new:
            write_runs(folder / case_folder(item.case) / OLD, item.case, item.old)
            write_runs(folder / case_folder(item.case) / NEW, item.case, item.new)


def save_metadata(result: Result, folder: Path) -> None:
    """It is written last, so its presence means that the iteration is whole."""
    record, header, counts = result.record, result.header, result.counts
    document = {
        "format": FORMAT,
        **picked(header, "iteration", "timestamp"),
        "old_version": header.old.label,
        "new_version": header.new.label,
        "changed_files": [file.path for file in header.changed_files],
        "evals_count": len(record.cases),
        "regression_summary": {
            "regressions": counts[Status.REGRESSION],
            "improvements": counts[Status.IMPROVEMENT],
            "stable_pass": counts[Status.STABLE_PASS],
            "stable_fail": counts[Status.STABLE_FAIL],
        },
        "comparison": encode(header),
        "cases": [case_folder(item.case) for item in record.cases],
    }
    write_atomically(folder / METADATA_FILE, json_text(document))


def write_plan(folder: Path, whole: Overall) -> None:
    """The iteration of several targets names theirs, and holds what none of them does."""
    iterations = [Path(os.path.relpath(each.folder, folder)).as_posix() for each in whole.targets if each.folder]
    kept = picked(whole, "base", "outside", "unreached", "notes", "spent")
    write_atomically(folder / PLAN_FILE, json_text({"format": FORMAT, "iterations": iterations, **kept}))


def link_to_plan(iteration: Path, plan: Path) -> None:
    write_atomically(iteration / PLAN_LINK, Path(os.path.relpath(plan, iteration)).as_posix())


def write_snapshot(folder: Path, version: Version) -> None:
    """A copy of the old version to look at. The viewer would take a folder called `outputs` for a run."""
    mask = Mask()
    paths = (re.sub(r"(?i)(?<![^/])outputs(?=/)", r"\g<0>_", version.repository_path(path)) for path in version.files)
    for place, file in zip(safe_places(paths), version.files.values(), strict=True):
        write_file(folder / "skill-snapshot" / place, mask(file.content))


def write_runs(folder: Path, case: Case, runs: Sequence[Run]) -> None:
    """`run-K` folders for the aggregator and, above them, a roll-up for the viewer."""
    (folder / "run-1").mkdir(parents=True)  # even when empty: without it the aggregator flips its sign
    copies = [f"transcript-run-{number}.md" for number in range(1, len(runs) + 1)]
    for number, (run, copy) in enumerate(zip(runs, copies, strict=True), 1):
        _write_run(folder / f"run-{number}", case, run)
        heading = f"# {folder.name}, run {number}\n\n"  # the viewer itself does not say which version it shows
        write_file(folder / "outputs" / copy, defuse(heading + _transcript(case, run.trial)))
    if runs:
        first = next(iter(graded_trials(runs)), runs[0].trial)
        _write_shown_files(folder / "outputs", first.transcript.files, ["transcript.md", *copies])
        write_file(folder / "outputs" / "transcript.md", defuse(_transcript(case, first)))
        write_file(folder / "timing.json", _timing(first.usage))
    _write_majority(folder, case, runs)


def rewrite_run(folder: Path, case: Case, runs: Sequence[Run], position: int) -> None:
    _write_grades(folder / f"run-{position + 1}", case, runs[position])
    _write_majority(folder, case, runs)


def _write_majority(folder: Path, case: Case, runs: Sequence[Run]) -> None:
    if finished := graded_trials(runs):
        grades = {item.id: _majority([trial.grades[item.id] for trial in finished]) for item in case.assertions}
        write_file(folder / "grading.json", json_text(grading_json(case, grades)))


def _write_shown_files(folder: Path, files: Mapping[str, bytes], reserved: Sequence[str]) -> None:
    """The viewer shows only what lies directly in `outputs`."""
    shown = {path: content for path, content in files.items() if "/" not in path}
    for place, content in zip(safe_places(shown, reserved), shown.values(), strict=True):
        if place.lower().endswith(_ENCODED_BY_THE_VIEWER):
            write_file(folder / place, content)
        elif not is_binary(content):
            write_file(folder / place, defuse(content.decode(errors="replace")))


def _write_run(folder: Path, case: Case, run: Run) -> None:
    trial, transcript = run.trial, run.trial.transcript
    for path, place in _places(trial).items():
        write_file(folder / "outputs" / place, transcript.files[path])
    write_file(folder / "outputs" / "transcript.md", _transcript(case, trial))
    write_file(folder / "timing.json", _timing(trial.usage))
    if transcript.trace:
        write_file(folder / "trace.jsonl", transcript.trace)
    _write_grades(folder, case, run)


def _places(trial: Trial) -> dict[str, str]:
    files = trial.transcript.files
    return dict(zip(files, safe_places(files, ["transcript.md"]), strict=True))


def _write_grades(folder: Path, case: Case, run: Run) -> None:
    trial, transcript = run.trial, run.trial.transcript
    if trial.finished:  # a grading file has no way to say "no verdict"
        write_file(folder / "grading.json", json_text(grading_json(case, trial.grades)))
    bare = replace(transcript, trace="", files=dict.fromkeys(transcript.files, b""))
    rest = replace(trial, grades={}, transcript=bare)
    reasons = {name: grade.overruled for name, grade in trial.grades.items() if grade.overruled}
    document = {**encode(replace(run, trial=rest)), "outputs": _places(trial)}
    write_file(folder / "trial.json", json.dumps(document | ({"overruled": reasons} if reasons else {})))


def _case_json(item: CaseRecord, eval_id: int | str) -> dict[str, Any]:
    case = item.case
    return {
        "eval_id": eval_id,
        "eval_name": case.name,
        "prompt": defuse(case.prompt),
        "assertions": [
            {"id": each.id, "text": each.text, "kind": each.kind, "pass_criteria": each.criteria, "weight": each.weight}
            | ({"turn": each.turn} if each.turn else {})
            for each in case.assertions
        ],
        **picked(case, "expected_output", "depth", "category", "tags", "file"),
        **picked(item, "skipped", "content_hash", "full_hash"),
        "runs": [len(item.old), len(item.new)],
        **({"drafted": True, "aim": encode(case.aim)} if case.drafted else {}),
    }


def _transcript(case: Case, trial: Trial) -> str:
    problem = f"\n\n## No Verdict\n\n{trial.problem}" if trial.problem else ""
    body = render(trial.transcript)
    heading = "" if body.startswith("## ") else "## Response\n\n"
    return f"## Eval Prompt\n\n{case.prompt}\n\n{heading}{body.rstrip()}{problem}\n"


def _timing(usage: Usage) -> str:
    timing = {"total_tokens": usage.tokens, "cost_usd": usage.cost_usd}
    if usage.seconds is not None:
        timing |= {"duration_ms": round(usage.seconds * 1000), "total_duration_seconds": round(usage.seconds, 3)}
    return json_text({name: value for name, value in timing.items() if value is not None})


def _majority(grades: Sequence[Grade]) -> Grade:
    passes = sum(grade.passed for grade in grades)
    typical = next(grade for grade in grades if grade.passed == (passes * 2 > len(grades)))
    count = f"Passed {passes} of {len(grades)}. " if len(grades) > 1 else ""
    return Grade(typical.passed, count + typical.evidence)
