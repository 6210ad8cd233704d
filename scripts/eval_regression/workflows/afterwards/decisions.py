"""What a person decides after a comparison: that a regression is meant, or that a grade was wrong."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression.collecting import by_key
from eval_regression.corpus.ledger import Acceptance, append_acceptances, read_acceptances, reason_for
from eval_regression.credentials import Mask
from eval_regression.errors import InputError
from eval_regression.grading.grade import Correction, GradingRequest, wording
from eval_regression.reports.result_json import result_json
from eval_regression.results.decisions import DROPS, as_entry
from eval_regression.results.record import Header, Run
from eval_regression.results.result import AssertionResult, CaseResult, Overall, Result, decide_record
from eval_regression.suite.model import Assertion, Case
from eval_regression.text import one_line, some
from eval_regression.trend.from_results import record_correction
from eval_regression.versions.git import Repository, find_root
from eval_regression.workflows.afterwards.report import last_iterations, latest_comparison, read_iteration, report_again
from eval_regression.workspace.cache import Slot, TrialCache
from eval_regression.workspace.iteration import Iteration
from eval_regression.workspace.layout import NEW, OLD, PLAN_FILE, case_folder, rewrite_run
from eval_regression.workspace.read import read_plan

_RUN_FOLDER = re.compile(rf"(.*)/(eval-[^/]+)(?:/({OLD}|{NEW})(?:/run-([1-9][0-9]*))?)?")
_Drop = tuple[CaseResult, AssertionResult]
_Settled = tuple[Result, list[Acceptance]]


@dataclass(frozen=True)
class Accepted:
    entries: tuple[Acceptance, ...]
    """Those that cover the drops, whether or not the ledger had them."""
    security: bool
    whole: Overall


def accept(top: Path | None, path: Path | None, case_id: str | None, assertion_id: str | None, reason: str) -> Accepted:
    """`path` is an iteration or a workspace. Without one, the latest comparison in the repository `top` is meant."""
    reason = _checked_reason(reason)
    if assertion_id is not None and case_id is None:
        raise InputError("--assertion names an assertion of one case; add --case")
    if path and not path.is_dir():
        raise InputError(f"{path} is not a folder; give an iteration, or nothing for the latest comparison")
    places = {path.resolve()} if path else {each.parent for each in last_iterations(top)}
    if not places:
        raise InputError("this repository holds no comparison; run `eval-regression run` first, or name an iteration")
    latest = [latest_comparison(each, lambda _: None) for each in places]
    folders = {own for each in latest for own in (read_plan(each)[1] if (each / PLAN_FILE).is_file() else [each])}
    targets = {folder: _unexcused(folder) for folder in sorted(folders or latest)}
    chosen = _chosen(targets, case_id, assertion_id)
    done = [_accept(top, folder, targets[folder].header, drops, reason) for folder, drops in chosen.items()]
    security = any(each.record.security for drops in chosen.values() for each, _ in drops)
    whole = Overall(tuple(result for result, _ in done), alone=len(done) == 1)
    return Accepted(tuple(each for _, entries in done for each in entries), security, whole)


def _unexcused(folder: Path) -> Result:
    record = read_iteration(folder)
    result = decide_record(replace(record, header=replace(record.header, accepted=())), folder)
    if not result.can_accept:
        raise InputError(f"{folder} compares two models on one version, so there is no edit to accept")
    return result


def _accept(top: Path | None, folder: Path, header: Header, drops: Sequence[_Drop], reason: str) -> _Settled:
    entries: list[Acceptance] = []
    with Iteration(folder).held(), Repository(_repository_of(top, folder, header)) as repository:
        known = read_acceptances(repository, header.base, [header.path, *(each.path for each in header.changed_files)])
        for case, each in drops:
            if not reason_for(entries, drop := as_entry(header, case.record, each.assertion, case.finding)):
                entries.append(replace(drop, reason=reason_for(known, drop) or reason))
        added = [each for each in entries if not reason_for(known, each)]
        append_acceptances(repository.root, added, len(known))
        record = read_iteration(folder)
        record = replace(record, header=replace(record.header, accepted=(*known, *added)))
        return report_again(record, folder), entries


def _checked_reason(reason: str) -> str:
    if not one_line(reason):
        raise InputError("--reason is empty; say why, for those who review this")
    if one_line(reason).strip("\"'").upper() == "WHY":
        raise InputError("--reason is still the placeholder WHY; say why, for those who review this")
    return Mask()(one_line(reason)).encode(errors="replace").decode()


def _repository_of(here: Path | None, folder: Path, header: Header) -> Path:
    """Where the comparison was made. Its workspace may lie outside."""
    for top in filter(None, (find_root(folder), here)):
        with Repository(top) as repository:
            if header.base and repository.find_commit(header.base):
                return top
    raise InputError(f"{folder} was not made in this repository; run the command in the one that has {header.target}")


def _find_assertion(case: Case, name: str) -> Assertion:
    found = [each for each in case.assertions if each.id == name]
    found += (each for each in case.assertions if one_line(name) in (one_line(each.text), one_line(each.label)))
    if not found:
        known = some([f"{each.id} ({one_line(each.label, 40)})" for each in case.assertions], 10)
        raise InputError(f"case {case.id} has no assertion {name!r}; choose from {known}")
    return found[0]


def _chosen(targets: Mapping[Path, Result], name: str | None, assertion: str | None) -> dict[Path, list[_Drop]]:
    """What fell, by iteration. A plan's own reports call a case `TARGET/ID`."""
    cases = [(at, f"{own.header.target}/{each.case.id}", each) for at, own in targets.items() for each in own.cases]
    if name is not None:
        by_id = [(at, id_, each) for at, id_, each in cases if name in (each.case.id, id_)]
        cases = by_id or [(at, id_, each) for at, id_, each in cases if each.case.name == name]
    fallen = [(at, id_, each) for at, id_, each in cases if each.status in DROPS]
    if name is not None and len(fallen) > 1:
        ids = ", ".join(id_ for _, id_, _ in fallen)
        raise InputError(f"case {name} dropped in several targets or cases; name one of {ids}")
    named = _find_assertion(fallen[0][2].case, assertion) if fallen and assertion is not None else None
    drops = ((at, case, each) for at, _, case in fallen for each in case.assertions if each.status in DROPS)
    if chosen := by_key((at, (case, each)) for at, case, each in drops if named in (None, each.assertion)):
        return chosen
    subject = f"case {name}, assertion {assertion}," if assertion else f"case {name}"
    problem = f"{subject} did not regress" if cases else f"it has no case {name!r}"
    problem = "no assertion fell" if name is None else problem
    raise InputError(f"{max(targets)}: {problem}; {_choices(targets.values())}")


def _choices(targets: Collection[Result]) -> str:
    if drops := [each for target in targets for status in DROPS for each in target.having(status)]:
        return "choose from " + some([f"--case {each.case.id} --assertion {each.assertion.id}" for each in drops])
    broad = any(each.findings.broad_drop for each in targets)
    return "a drop of the whole suite cannot be accepted" if broad else "it has no regression to accept"


def overrule(top: Path | None, path: Path, assertion_id: str, passed: bool, reason: str) -> tuple[Result, list[str]]:
    """Correct the runs at or below `path` in their iteration, the cache and the trend. Also returns notes."""
    reason, place = _checked_reason(reason), _RUN_FOLDER.fullmatch(path.resolve().as_posix())
    if not (place and path.is_dir()):
        raise InputError(f"{path} is not a run's folder; give one such as iteration-1/eval-1/{NEW}/run-2")
    folder = Path(place[1])
    record = read_iteration(folder)
    item = next((each for each in record.cases if case_folder(each.case) == place[2]), None)
    sides = {OLD: list(item.old), NEW: list(item.new)} if item else {}
    every = {(side, at): run for side, runs in sides.items() for at, run in enumerate(runs)}
    chosen = {
        key: run for key, run in every.items() if place[3] in (None, key[0]) and place[4] in (None, str(key[1] + 1))
    }
    if not (item and chosen):
        raise InputError(f"{path} holds no run of this comparison; report.html names each trial's folder")
    case, assertion = item.case, _find_assertion(item.case, assertion_id)
    if not (graded := {name: run for name, run in chosen.items() if run.trial.finished}):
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
    notes = [] if wrong else [f"That grade was already {'pass' if passed else 'fail'}."]
    warnings += _correct_trend(top, result, folder)
    return result, notes + [f"warning: {each}" for each in dict.fromkeys(warnings)]


def corrected_grades(workspace: Path, cases: Sequence[Case] = ()) -> Iterator[tuple[GradingRequest, list[bool]]]:
    """Each question that a judge got wrong here, with the right grade. No workspace keeps the fixtures of `cases`."""
    cache, fixtures = TrialCache(workspace), {case.prompt: case.fixtures for case in cases}
    for path in sorted(cache.folder.glob("trials/*/*.json")):
        if not ((slot := Slot.parse(path.stem)) and (entry := cache.get(path.parent.name, slot))):
            continue
        for each in (each for each in entry.corrections if each.kind == "judge"):
            asked, files = (Assertion("1", each.assertion),), fixtures.get(each.prompt, ())
            case = Case("1", "1", each.prompt, asked, each.expected_output, files, depth=each.depth)
            yield GradingRequest(case, asked, entry.trial.transcript), [each.passed]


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


def _correct_trend(top: Path | None, result: Result, folder: Path) -> list[str]:
    try:
        if not result.header.stopped:
            record_correction(_repository_of(top, folder, result.header), result_json(result))
    except (InputError, OSError) as error:
        return [f"The trend was not corrected: {error}"]
    return []
