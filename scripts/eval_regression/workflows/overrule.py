"""Correcting one grade: in its iteration, in the trial cache and in the trend."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression.errors import InputError
from eval_regression.grading.grade import Correction
from eval_regression.grading.judge import GradingRequest, wording
from eval_regression.reports.result_json import result_json
from eval_regression.results.record import CaseRecord, Record, Run
from eval_regression.results.result import Result
from eval_regression.suite.model import Assertion, Case
from eval_regression.trend.from_results import record_correction, with_full_hashes
from eval_regression.trial import Ending, Grade
from eval_regression.workflows.accept import checked_reason, find_assertion, repository_of
from eval_regression.workflows.report import read_iteration, report_again
from eval_regression.workspace.cache import CachedTrial, Slot, TrialCache
from eval_regression.workspace.iteration import Iteration
from eval_regression.workspace.layout import NEW, OLD, case_folder, rewrite_run

_RUN_FOLDER = re.compile(rf"(eval-[^/]+)/({OLD}|{NEW})/run-([1-9][0-9]*)")


@dataclass(frozen=True)
class Overruling:
    result: Result
    changed: bool
    """False when the run had that grade already."""
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class CorrectedGrade:
    """A question that a judge got wrong, with the person's answer."""

    question: GradingRequest
    """It has one assertion."""
    passed: bool
    reason: str


def overrule(run_folder: Path, assertion_id: str, passed: bool, reason: str) -> Overruling:
    reason, path = checked_reason(reason), run_folder.resolve()
    place = _RUN_FOLDER.fullmatch("/".join(path.parts[-3:]))
    if not (place and path.is_dir()):
        raise InputError(f"{run_folder} is not a run's folder; give one such as iteration-1/eval-1/{NEW}/run-2")
    folder, side, position = path.parents[2], "old" if place[2] == OLD else "new", int(place[3]) - 1
    record = read_iteration(folder)
    item = next((each for each in record.cases if case_folder(each.case) == place[1]), None)
    runs: list[Run] = list(getattr(item, side, ()))
    if item is None or position >= len(runs):
        raise InputError(f"{run_folder} holds no run of this comparison; report.html names each trial's folder")
    run, case, assertion = runs[position], item.case, find_assertion(item.case, assertion_id)
    if run.trial.ending is not Ending.FINISHED:
        raise InputError(f"{run_folder} has no grades, because it did not finish ({run.trial.problem}); run it again")
    grade = run.trial.grades[assertion.id]
    correction = Correction(
        case.prompt,
        case.expected_output,
        case.depth,
        wording(assertion),
        assertion.kind,
        grade.evidence,
        passed,
        reason,
    )
    grades = {**run.trial.grades, assertion.id: correction.applied(grade)}
    runs[position] = replace(run, trial=replace(run.trial, grades=grades))
    with Iteration(folder).held():
        uncached = _correct_cache(TrialCache(folder.parent), run, assertion, grade, correction)
        rewrite_run(path.parent, case, runs, position)
        result = report_again(_with_runs(record, item, side, tuple(runs)), folder)
    return Overruling(result, grade.passed != passed, (*uncached, *_correct_trend(result, folder)))


def corrected_grades(workspace: Path, cases: Sequence[Case] = ()) -> Iterator[CorrectedGrade]:
    """Each grade of a judge that was overruled here. No workspace keeps fixtures, so those come from `cases`."""
    cache, fixtures = TrialCache(workspace), {case.prompt: case.fixtures for case in cases}
    for path in sorted(cache.folder.glob("trials/*/*.json")):
        if not ((slot := Slot.parse(path.stem)) and (entry := cache.get(path.parent.name, slot))):
            continue
        for each in (each for each in entry.corrections if each.kind == "judge"):
            asked = (Assertion("1", each.assertion),)
            case = Case(
                "1", "1", each.prompt, asked, each.expected_output, fixtures.get(each.prompt, ()), depth=each.depth
            )
            yield CorrectedGrade(GradingRequest(case, asked, entry.trial.transcript), each.passed, each.reason)


def _with_runs(record: Record, item: CaseRecord, side: str, runs: tuple[Run, ...]) -> Record:
    changed = replace(item, old=runs) if side == "old" else replace(item, new=runs)
    return replace(record, cases=tuple(changed if each is item else each for each in record.cases))


def _correct_cache(
    cache: TrialCache, run: Run, assertion: Assertion, grade: Grade, correction: Correction
) -> list[str]:
    """Returns a warning if the cache does not have the trial."""
    with _held(cache, run) as held:
        if held is None:
            return ["The trial cache does not have this run, so the next comparison may be graded as before."]
        key, slot, entry = held
        kept = [each for each in entry.corrections if not each.is_about(assertion, grade)]
        taken_back = grade.overruled and grade.passed != correction.passed
        cache.put(key, slot, replace(entry, corrections=tuple(kept if taken_back else [*kept, correction])))
    return []


@contextmanager
def _held(cache: TrialCache, run: Run) -> Iterator[tuple[str, Slot, CachedTrial] | None]:
    """The run's entry, locked, unless it has gone or another trial has taken its place."""
    key, _, name = run.cached.partition("/")
    slot = Slot.parse(name)
    if not (slot and key.isalnum() and cache.get(key, slot)):
        yield None
        return
    cache.create()  # refuses links
    with cache.locked(key, slot, lambda: True):
        entry = cache.get(key, slot)
        yield (key, slot, entry) if entry and entry.trial.usage == run.trial.usage else None


def _correct_trend(result: Result, folder: Path) -> list[str]:
    hashes = {each.case.id: each.full_hash for each in result.record.cases}
    try:
        if not result.header.stopped:
            record_correction(repository_of(folder, result.header), with_full_hashes(result_json(result), hashes))
    except (InputError, OSError) as error:
        return [f"The trend was not corrected: {error}"]
    return []
