"""Correcting grades: in their iteration, in the trial cache and in the trend."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression.errors import InputError
from eval_regression.grading.grade import Correction
from eval_regression.grading.judge import GradingRequest, wording
from eval_regression.reports.result_json import result_json
from eval_regression.results.record import Run
from eval_regression.results.result import Result
from eval_regression.suite.model import Assertion, Case
from eval_regression.trend.from_results import record_correction, with_full_hashes
from eval_regression.trial import Ending
from eval_regression.workflows.afterwards.accept import checked_reason, find_assertion, repository_of
from eval_regression.workflows.afterwards.report import read_iteration, report_again
from eval_regression.workspace.cache import Slot, TrialCache
from eval_regression.workspace.iteration import Iteration
from eval_regression.workspace.layout import NEW, OLD, case_folder, rewrite_run

_FOLDER = re.compile(rf"(.*)/(eval-[^/]+)(?:/({OLD}|{NEW})(?:/run-([1-9][0-9]*))?)?")


@dataclass(frozen=True)
class Overruling:
    result: Result
    changed: bool
    """False when every run had that grade already."""
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class CorrectedGrade:
    """A question that a judge got wrong, with the person's answer."""

    question: GradingRequest
    """It has one assertion."""
    passed: bool
    reason: str


def overrule(path: Path, assertion_id: str, passed: bool, reason: str) -> Overruling:
    """`path` is the folder of one run, of a version's runs of a case, or of the whole case."""
    reason, place = checked_reason(reason), _FOLDER.fullmatch(path.resolve().as_posix())
    if not (place and path.is_dir()):
        raise InputError(f"{path} is not a run's folder; give one such as iteration-1/eval-1/{NEW}/run-2")
    folder = Path(place[1])
    record = read_iteration(folder)
    item = next((each for each in record.cases if case_folder(each.case) == place[2]), None)
    sides = {OLD: list(item.old), NEW: list(item.new)} if item else {}
    chosen = {
        (side, at): run
        for side, runs in sides.items()
        for at, run in enumerate(runs)
        if place[3] in (None, side) and place[4] in (None, str(at + 1))
    }
    if not (item and chosen):
        raise InputError(f"{path} holds no run of this comparison; report.html names each trial's folder")
    case, assertion = item.case, find_assertion(item.case, assertion_id)
    if not (graded := {name: run for name, run in chosen.items() if run.trial.ending is Ending.FINISHED}):
        problem = next(iter(chosen.values())).trial.problem
        raise InputError(f"{path} has no grades, because it did not finish ({problem}); run it again")
    wrong = {name: run for name, run in graded.items() if run.trial.grades[assertion.id].passed != passed}
    question = (case.prompt, case.expected_output, case.depth, wording(assertion), assertion.kind)
    warnings = []
    with Iteration(folder).held():
        for (side, at), run in (graded if place[4] else wrong).items():
            correction = Correction(*question, run.trial.grades[assertion.id].evidence, passed, reason)
            grades = {**run.trial.grades, assertion.id: correction.applied(run.trial.grades[assertion.id])}
            sides[side][at] = replace(run, trial=replace(run.trial, grades=grades))
            warnings += _correct_cache(TrialCache(folder.parent), run, case, assertion, correction)
            rewrite_run(folder / place[2] / side, case, sides[side], at)
        corrected = replace(item, old=tuple(sides[OLD]), new=tuple(sides[NEW]))
        cases = tuple(corrected if each is item else each for each in record.cases)
        result = report_again(replace(record, cases=cases), folder)
    return Overruling(result, bool(wrong), (*dict.fromkeys(warnings), *_correct_trend(result, folder)))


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


def _correct_cache(cache: TrialCache, run: Run, case: Case, assertion: Assertion, correction: Correction) -> list[str]:
    """Returns a warning if the run's entry has gone, or another trial has taken its place."""
    key, _, name = run.cached.partition("/")
    slot, grade = Slot.parse(name), run.trial.grades[assertion.id]
    if slot and key.isalnum() and cache.get(key, slot):
        cache.create()  # refuses links
        with cache.locked(key, slot, lambda: True):
            if (entry := cache.get(key, slot)) and entry.trial.usage == run.trial.usage:
                kept = [each for each in entry.corrections if not each.is_about(case, assertion, grade)]
                taken_back = grade.overruled and grade.passed != correction.passed
                cache.put(key, slot, replace(entry, corrections=tuple(kept if taken_back else [*kept, correction])))
                return []
    return ["The trial cache does not have this run, so the next comparison may be graded as before."]


def _correct_trend(result: Result, folder: Path) -> list[str]:
    hashes = {each.case.id: each.full_hash for each in result.record.cases}
    try:
        if not result.header.stopped:
            record_correction(repository_of(folder, result.header), with_full_hashes(result_json(result), hashes))
    except (InputError, OSError) as error:
        return [f"The trend was not corrected: {error}"]
    return []
