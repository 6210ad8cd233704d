"""Work on a saved comparison: reporting it again, accepting a regression and overruling a grade."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression.collecting import by_key
from eval_regression.corpus.ledger import Acceptance, append_acceptances, read_acceptances, reason_for
from eval_regression.credentials import Mask
from eval_regression.files import parse_text
from eval_regression.grading.grade import Correction, GradingRequest, wording
from eval_regression.importers.results import ForeignIteration, read_plugin_evals
from eval_regression.messages import Exit, InputError, one_line, some
from eval_regression.reports.save import result_json, save_plan, save_reports
from eval_regression.reports.summary import Answer
from eval_regression.results.decisions import DROPS, as_entry
from eval_regression.results.record import Header, Record, Run
from eval_regression.results.result import AssertionResult, CaseResult, Overall, Result, decide_record
from eval_regression.suite.model import Assertion, Case
from eval_regression.trend.from_results import record_correction
from eval_regression.versions.git import Repository, find_root
from eval_regression.workspace import layout
from eval_regression.workspace.cache import Slot, TrialCache
from eval_regression.workspace.iteration import Iteration
from eval_regression.workspace.layout import METADATA_FILE, NEW, OLD, PLAN_FILE
from eval_regression.workspace.read import Listing, is_own, natural, plan_of, read_own, read_plan, saved_header

Tell = Callable[[str], None]
_OTHER_JOBS = frozenset({"score.json", layout.MUTATION_FILE, "init.json"})
"""Marks an iteration of ours that was never meant to hold a comparison."""


def report_folder(path: Path, old: str | None, new: str | None, out: Path | None, tell: Tell) -> Overall | Answer:
    """On an iteration, or a workspace's latest. `old` and `new` name another tool's folders, which are only read."""
    if not path.is_dir():
        problem = "is a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}; give a workspace, an iteration, or two `claude plugin eval --json` files")
    path = path.resolve()
    folder = latest_comparison(path, tell)
    top = Listing.of(folder)
    if PLAN_FILE in top.files:
        return _report_plan(folder, out)
    with _naming(folder):
        if layout.MUTATION_FILE in top.files:
            return _saved_mutation(top)
        own = is_own(top)
        record = Mask()(read_own(top) if own else ForeignIteration(top, old, new).read())
        if own and (old or new):
            raise InputError("it records which version is which; drop --old and --new")
    if not own or (out and out.resolve() != folder):
        return _saved(record, out)
    return Overall.of(report_again(record, folder))


def last_comparison(top: Path | None, workspace: str | None, tell: Tell) -> Path:
    if not (found := last_iterations(top, workspace)):
        raise InputError("no comparison was made here yet; run one, or give the folder that holds it")
    folder = plan_of(found[-1]) or found[-1]
    tell(f"Reading {folder}")
    return folder


def last_iterations(top: Path | None, workspace: str | None = None) -> list[Path]:
    """Those that were made last, in the order of saving. The targets of one comparison all have the same time."""
    pattern = f"iteration-*/{METADATA_FILE}"
    files = list(Path(workspace).glob(pattern)) if workspace else []
    if top and not workspace:
        with Repository(top) as repository:
            files = [top / name for name in repository.git("ls-files", "-zo", f":(glob)**/{pattern}").split("\0")[:-1]]
    files.sort(key=lambda file: file.lstat().st_mtime_ns)
    times = {file.parent: header.timestamp for file in files if (header := saved_header(file.parent))}
    last = max(times.values(), default="")
    return [folder for folder, time in times.items() if time == last]


def read_iteration(folder: Path) -> Record:
    with _naming(folder):
        return read_own(Listing.of(folder))


def report_again(record: Record, folder: Path) -> Result:
    result = decide_record(record, folder)
    layout.save_metadata(replace(result, record=record), folder)  # with every cause, in case a correction is taken back
    save_reports(result, folder)
    if plan := plan_of(folder):
        _report_plan(plan, None)
    return result


def report_files(old: Path, new: Path, out: Path | None) -> Overall:
    return _saved(Mask()(read_plugin_evals(old, new)), out)


def _report_plan(folder: Path, out: Path | None) -> Overall:
    whole, iterations = read_plan(folder)
    if missing := [each for each in iterations if not each.is_dir()]:
        raise InputError(f"{missing[0]} is missing; restore it, or run the comparison again")
    whole = replace(whole, targets=tuple(decide_record(read_iteration(each), each) for each in iterations))
    save_plan(whole, out or folder)
    return replace(whole, folder=out or folder)


def _saved_mutation(top: Listing) -> Answer:
    """A search cannot be decided again from its trials, so this repeats what it found."""
    match document := top.json(layout.MUTATION_FILE):
        case {"revert": {"caught": caught}}:
            code = Exit.INCONCLUSIVE if caught is None else Exit.OK if caught else Exit.FAILED
        case {"rules": {"untested": untested}}:
            code = Exit.INCONCLUSIVE if untested else Exit.OK
        case _:
            raise InputError(f"{layout.MUTATION_FILE} is not as we wrote it; run `mutate` again")
    return Answer(parse_text(top.read(layout.MUTATION_REPORT_FILE), layout.MUTATION_REPORT_FILE), document, code)


def latest_comparison(path: Path, tell: Tell) -> Path:
    """The path itself, unless it is a workspace. An older verdict never stands in for an iteration that lacks one."""
    top = Listing(str(path), path)
    latest_first = sorted((name for name in top.folders if name.startswith("iteration")), key=natural, reverse=True)
    if not latest_first:
        return path
    chosen = next((name for name in latest_first if _OTHER_JOBS.isdisjoint(Listing.of(path / name).files)), None)
    if not chosen:
        return path / latest_first[0]
    plan, later = plan_of(path / chosen), latest_first[: latest_first.index(chosen)]
    folder = plan if plan and plan.parent == path else path / chosen  # with --workspace, all targets share one
    tell(f"Reading {folder}" + (f"; there is no comparison in {', '.join(later)}." if later else ""))
    return folder


def _saved(record: Record, out: Path | None) -> Overall:
    if out is None:
        return Overall.of(decide_record(record, None))
    if out.exists() and not _may_overwrite(out):
        raise InputError(f"{out} holds other files; give --out a new or empty folder, or that of an earlier report")
    result = decide_record(record, out.resolve())
    save_reports(result, out)
    return Overall.of(result)


def _may_overwrite(folder: Path) -> bool:
    """Beside case folders, a `benchmark.json` or a `result.json` is someone's record."""
    with suppress(NotADirectoryError):
        listing = Listing.of(folder)
        earlier = {"result.json", "regression-report.md"} <= listing.files and METADATA_FILE not in listing.files
        return not listing.folders and (earlier or not listing.files)
    return False


@contextmanager
def _naming(folder: Path) -> Iterator[None]:
    """The readers name files from the iteration down."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None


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
    item = next((each for each in record.cases if layout.case_folder(each.case) == place[2]), None)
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
            layout.rewrite_run(folder / place[2] / side, case, sides[side], at)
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
