"""Recording that a regression is meant."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression.codec import decode
from eval_regression.corpus.ledger import Acceptance, append_acceptances, read_acceptances
from eval_regression.credentials import Mask
from eval_regression.errors import InputError
from eval_regression.reports.wording import can_accept
from eval_regression.results.decisions import DROPS, ledger_text
from eval_regression.results.record import Header
from eval_regression.results.result import AssertionResult, CaseResult, Result, decide_record
from eval_regression.suite.model import Assertion, Case
from eval_regression.text import one_line, some
from eval_regression.verdict.findings import Status
from eval_regression.versions.git import Repository, find_root
from eval_regression.workflows.report import latest_comparison, read_iteration, report_again
from eval_regression.workspace.iteration import Iteration
from eval_regression.workspace.layout import METADATA_FILE, PLAN_FILE
from eval_regression.workspace.read import Listing, holds_comparison, read_plan


@dataclass(frozen=True)
class Accepted:
    entries: tuple[Acceptance, ...]
    security: bool
    result: Result
    """The comparison, reported again."""


def accept(path: Path | None, case_id: str, assertion_id: str | None, reason: str) -> Accepted:
    """`path` is an iteration or a workspace. Without one, the latest comparison in the repository is meant."""
    reason = checked_reason(reason)
    if path and not path.is_dir():
        raise InputError(f"{path} is not a folder; give an iteration, or nothing for the latest comparison")
    workspaces = [path.resolve()] if path else _latest_workspaces()
    folder, case_id = _chosen_target([latest_comparison(each, lambda _: None) for each in workspaces], case_id)
    record = read_iteration(folder)
    header, top = record.header, repository_of(folder, record.header)
    plain = decide_record(replace(record, header=replace(header, accepted=())), folder)
    if not can_accept(plain):
        raise InputError(f"{folder} compares two models on one version, so there is no edit to accept")
    case = _find_case(plain, case_id)
    texts = dict.fromkeys(ledger_text(each.assertion, case.finding) for each in _drops(plain, case, assertion_id))
    place = (one_line(case.case.file), one_line(case.case.id))
    entries = tuple(Acceptance(*place, one_line(text), header.old.content_hash, reason) for text in texts)
    with Iteration(folder).held():
        append_acceptances(top, entries)
        accepted = read_acceptances(top, [each.case.file for each in record.cases])
        result = report_again(replace(record, header=replace(header, accepted=accepted)), folder)
    return Accepted(entries, case.record.security, result)


def checked_reason(reason: str) -> str:
    if not one_line(reason):
        raise InputError("--reason is empty; say why, for those who review this")
    return Mask()(one_line(reason)).encode(errors="replace").decode()


def repository_of(folder: Path, header: Header) -> Path:
    """Where the comparison was made. Its workspace may lie outside."""
    for top in filter(None, map(find_root, (folder, Path.cwd()))):
        with Repository(top) as repository:
            if header.base and repository.find_commit(header.base):
                return top
    raise InputError(f"{folder} was not made in this repository; run the command in the one that has {header.target}")


def find_assertion(case: Case, name: str) -> Assertion:
    """By its id, or else by its text."""
    found = [each for each in case.assertions if each.id == name] or [
        each for each in case.assertions if one_line(name) in (one_line(each.text), one_line(each.label))
    ]
    if not found:
        known = some([f"{each.id} ({one_line(each.label, 40)})" for each in case.assertions], 10)
        raise InputError(f"case {case.id} has no assertion {name!r}; choose from {known}")
    return found[0]


def _latest_workspaces() -> set[Path]:
    """Several, if the latest comparison had several targets."""
    with Repository(Path.cwd()) as repository:
        pattern = f":(glob)**/iteration-*/{METADATA_FILE}"
        files = [repository.root / name for name in repository.git("ls-files", "-zo", "--", pattern).split("\0")[:-1]]
    dated = []
    for file in files:
        with suppress(InputError, ValueError):  # another tool's, or damaged
            if holds_comparison(top := Listing.of(file.parent)):
                header = decode(Header, top.json(METADATA_FILE)["comparison"])
                dated.append((header.timestamp, file.parent))
    if not dated:
        raise InputError("this repository holds no comparison; run `eval-regression run` first, or name an iteration")
    return {folder.parent for moment, folder in dated if moment == max(dated)[0]}


def _chosen_target(iterations: Sequence[Path], case_id: str) -> tuple[Path, str]:
    """Of the targets of one plan, the one in which this case dropped. The plan's own reports call it `TARGET/ID`."""
    parts = (read_plan(each)[1] if (each / PLAN_FILE).is_file() else [each] for each in iterations)
    folders = sorted({folder for each in parts for folder in each}) or iterations
    dropped = [
        (folder, each.case.id)
        for folder in folders
        if len(folders) > 1 or folder not in iterations
        for result in [decide_record(read_iteration(folder), folder)]
        for each in result.cases
        if each.status in DROPS and case_id in (each.case.id, each.case.name, f"{result.header.target}/{each.case.id}")
    ]
    if len(places := list(dict.fromkeys(str(folder) for folder, _ in dropped))) > 1:
        raise InputError(f"case {case_id} dropped in several targets; name one of {', '.join(places)}")
    return dropped[0] if len(dropped) == 1 else (Path(places[0]) if places else folders[-1], case_id)


def _find_case(result: Result, name: str) -> CaseResult:
    found = [each for each in result.cases if each.case.id == name] or [
        each for each in result.cases if each.case.name == name
    ]
    if len(found) != 1:
        problem = "has several cases named" if found else "has no case"
        raise InputError(f"{result.folder} {problem} {name!r}; {_choices(result)}")
    return found[0]


def _drops(result: Result, case: CaseResult, assertion_id: str | None) -> Sequence[AssertionResult]:
    """The named assertion; or else the case's regressions or, if it has none, its suspects."""
    if assertion_id is None:
        drops = [each for each in case.assertions if each.status is case.status and each.status in DROPS]
    else:
        named = find_assertion(case.case, assertion_id)
        drops = [each for each in case.assertions if each.assertion == named and each.status in DROPS]
    if not drops:
        subject = f"case {case.case.id}" + (f", assertion {assertion_id}," if assertion_id else "")
        raise InputError(f"{result.folder}: {subject} did not regress; {_choices(result)}")
    return drops


def _choices(result: Result) -> str:
    drops = [*result.having(Status.REGRESSION), *result.having(Status.SUSPECT)]
    if drops:
        return "choose from " + some([f"--case {each.case.id} --assertion {each.assertion.id}" for each in drops])
    return (
        "a drop of the whole suite cannot be accepted"
        if result.findings.broad_drop
        else "it has no regression to accept"
    )
