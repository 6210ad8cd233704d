"""Recording that a regression is meant."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression.codec import decode
from eval_regression.corpus.ledger import Acceptance, append_acceptances, read_acceptances, reason_for
from eval_regression.credentials import Mask
from eval_regression.errors import InputError
from eval_regression.reports.wording import can_accept
from eval_regression.results.decisions import DROPS, as_entry
from eval_regression.results.record import Header
from eval_regression.results.result import AssertionResult, CaseResult, Overall, Result, decide_record
from eval_regression.suite.model import Assertion, Case
from eval_regression.text import one_line, some
from eval_regression.versions.git import Repository, find_root
from eval_regression.workflows.afterwards.report import latest_comparison, read_iteration, report_again
from eval_regression.workspace.iteration import Iteration
from eval_regression.workspace.layout import METADATA_FILE, PLAN_FILE
from eval_regression.workspace.read import Listing, holds_comparison, read_plan

_Drops = list[tuple[CaseResult, AssertionResult]]


@dataclass(frozen=True)
class Accepted:
    entries: tuple[Acceptance, ...]
    """Those that cover the drops, whether or not the ledger had them."""
    security: bool
    whole: Overall
    """The targets concerned, reported again."""


def accept(path: Path | None, case_id: str | None, assertion_id: str | None, reason: str) -> Accepted:
    """`path` is an iteration or a workspace. Without one, the latest comparison in the repository is meant."""
    reason = checked_reason(reason)
    if assertion_id is not None and case_id is None:
        raise InputError("--assertion names an assertion of one case; add --case")
    if path and not path.is_dir():
        raise InputError(f"{path} is not a folder; give an iteration, or nothing for the latest comparison")
    latest = [latest_comparison(each, lambda _: None) for each in ([path.resolve()] if path else _latest_workspaces())]
    folders = {own for each in latest for own in (read_plan(each)[1] if (each / PLAN_FILE).is_file() else [each])}
    targets = [_unexcused(folder) for folder in sorted(folders or latest)]
    chosen = _chosen(targets, case_id, assertion_id)
    done = [_accept(target, drops, reason) for target, drops in chosen]
    security = any(each.record.security for _, drops in chosen for each, _ in drops)
    whole = Overall(tuple(result for result, _ in done), alone=len(done) == 1)
    return Accepted(tuple(each for _, entries in done for each in entries), security, whole)


def _unexcused(folder: Path) -> Result:
    record = read_iteration(folder)
    result = decide_record(replace(record, header=replace(record.header, accepted=())), folder)
    if not can_accept(result):
        raise InputError(f"{folder} compares two models on one version, so there is no edit to accept")
    return result


def _accept(target: Result, drops: _Drops, reason: str) -> tuple[Result, list[Acceptance]]:
    header, folder = target.header, target.folder
    assert folder
    entries: list[Acceptance] = []
    with Iteration(folder).held(), Repository(repository_of(folder, header)) as repository:
        known = read_acceptances(repository, header.base, [header.path, *(each.path for each in header.changed_files)])
        for case, each in drops:
            if not reason_for(entries, drop := as_entry(header, case.record, each.assertion, case.finding)):
                entries.append(replace(drop, reason=reason_for(known, drop) or reason))
        added = [each for each in entries if not reason_for(known, each)]
        append_acceptances(repository.root, added, len(known))
        record = read_iteration(folder)
        record = replace(record, header=replace(record.header, accepted=(*known, *added)))
        return report_again(record, folder), entries


def checked_reason(reason: str) -> str:
    if not one_line(reason):
        raise InputError("--reason is empty; say why, for those who review this")
    if one_line(reason).strip("\"'").upper() == "WHY":
        raise InputError("--reason is still the placeholder WHY; say why, for those who review this")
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


def _chosen(targets: Sequence[Result], name: str | None, assertion: str | None) -> list[tuple[Result, _Drops]]:
    """What fell, by target. A plan's own reports call a case `TARGET/ID`."""
    cases = [(target, each) for target in targets for each in target.cases]
    if name is not None:
        by_id = [(at, each) for at, each in cases if name in (each.case.id, f"{at.header.target}/{each.case.id}")]
        cases = by_id or [(at, each) for at, each in cases if each.case.name == name]
    fallen = [(target, case) for target, case in cases if case.status in DROPS]
    if name is not None and len(fallen) > 1:
        ids = ", ".join(f"{target.header.target}/{each.case.id}" for target, each in fallen)
        raise InputError(f"case {name} dropped in several targets or cases; name one of {ids}")
    named = find_assertion(fallen[0][1].case, assertion) if fallen and assertion is not None else None
    chosen: dict[Path | None, tuple[Result, _Drops]] = {}
    for target, case in fallen:
        for each in case.assertions:
            if each.status in DROPS and named in (None, each.assertion):
                chosen.setdefault(target.folder, (target, []))[1].append((case, each))
    if not chosen:
        subject = f"case {name}" + (f", assertion {assertion}," if assertion else "")
        problem = (
            "no assertion fell"
            if name is None
            else f"{subject} did not regress"
            if cases
            else f"it has no case {name!r}"
        )
        raise InputError(f"{targets[-1].folder}: {problem}; {_choices(targets)}")
    return list(chosen.values())


def _choices(targets: Sequence[Result]) -> str:
    if drops := [each for target in targets for status in DROPS for each in target.having(status)]:
        return "choose from " + some([f"--case {each.case.id} --assertion {each.assertion.id}" for each in drops])
    broad = any(each.findings.broad_drop for each in targets)
    return "a drop of the whole suite cannot be accepted" if broad else "it has no regression to accept"
