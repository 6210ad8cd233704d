"""What people decided about a comparison: the regressions that they accepted and the grades that they overruled."""

from dataclasses import dataclass, replace
from functools import partial

from eval_regression.corpus.ledger import Acceptance, reason_for
from eval_regression.messages import one_line
from eval_regression.results.record import CULPRITS, CaseRecord, Header, Record, Run
from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import Grade
from eval_regression.verdict.decide import GRAVITY, decide, overall_verdict
from eval_regression.verdict.findings import AssertionFinding, CaseFinding, Findings, Reason, Status
from eval_regression.verdict.suspects import Broad

DROPS = (Status.REGRESSION, Status.SUSPECT)


@dataclass(frozen=True)
class Overruled:
    case: str
    assertion: str
    version: str
    """`old` or `new`."""
    run: int
    """From 1, as in the name of its folder."""
    passed: bool
    reason: str


def overruled_grades(record: Record) -> list[Overruled]:
    return [
        Overruled(item.case.id, name, version, number, grade.passed, grade.overruled)
        for item in record.cases
        for version, runs in item.sides.items()
        for number, run in enumerate(runs, 1)
        for name, grade in run.trial.grades.items()
        if grade.overruled
    ]


def as_entry(header: Header, item: CaseRecord, assertion: Assertion, finding: CaseFinding) -> Acceptance:
    """What the ledger calls this drop. Accepting a changed answer does not excuse giving none, or the reverse."""
    text = "" if finding.reason is Reason.STOPPED_FINISHING else assertion.text
    return case_entry(item.case, item.full_hash, text, header.old.content_hash)


def case_entry(case: Case, content: str, assertion: str, base: str) -> Acceptance:
    file, id_, text = map(one_line, (case.file, case.id, assertion))
    part = case.aim.part if case.aim else ""
    return Acceptance(file, id_, text, base, content="" if part else content, part=part)


def with_decisions(findings: Findings, record: Record) -> Findings:
    """Accepted drops no longer count. Corrected grades end a confirmed regression only if they clear it altogether."""
    header, ran, overruled = record.header, _ran(record), overruled_grades(record)
    if not (header.accepted or overruled):
        return findings
    before = decide([_as_graded(each).evidence() for each in ran], header.policy) if overruled else findings
    cases = tuple(map(partial(_decided, header), ran, findings.cases, before.cases))
    rest = [item for item, case in zip(ran, cases, strict=True) if not any(each.accepted for each in case.assertions)]
    suite = decide([each.evidence() for each in rest], header.policy) if len(rest) < len(ran) else findings
    drop = suite.broad_drop or (bool(overruled) and suite.broad_suspect and before.broad_drop)
    broad = Broad(drop, suite.broad_suspect and not drop)
    verdict = overall_verdict(cases, broad)
    return replace(findings, cases=cases, verdict=verdict, broad_drop=drop, broad_suspect=broad.suspect)


def without_stale_causes(record: Record, findings: Findings) -> Record:
    """Lines are no longer guilty once their regression is accepted, or corrected grades have cleared it."""
    header = record.header
    if not header.attributions:
        return record
    found = zip(_ran(record), findings.cases, strict=True)
    fallen = ((item.case, finding.having(Status.REGRESSION, item.case.assertions)) for item, finding in found)
    dropped = {(case.id, each.id) for case, assertions in fallen for each in assertions}
    kept = tuple(each for each in header.attributions if (each.case, each.assertion) in dropped)
    blamed = header.blamed
    if blamed and not _patched_hunks(header) <= _patched_hunks(replace(header, attributions=kept)):
        blamed = replace(blamed, patch=None)  # it would undo innocent lines
    return replace(record, header=replace(header, attributions=kept, blamed=blamed))


def _patched_hunks(header: Header) -> set[object]:
    return {hunk for each in header.attributions if each.certainty in CULPRITS for hunk in each.hunks}


def _ran(record: Record) -> list[CaseRecord]:
    return [each for each in record.cases if not each.skipped]


def _as_graded(item: CaseRecord) -> CaseRecord:
    def graded(run: Run) -> Run:
        grades = {name: Grade(each.passed != bool(each.overruled), "") for name, each in run.trial.grades.items()}
        return replace(run, trial=replace(run.trial, grades=grades))

    return replace(item, old=tuple(map(graded, item.old)), new=tuple(map(graded, item.new)))


def _decided(header: Header, item: CaseRecord, finding: CaseFinding, as_graded: CaseFinding) -> CaseFinding:
    def decided(assertion: Assertion, each: AssertionFinding, before: AssertionFinding) -> AssertionFinding:
        if each.status in DROPS and (reason := reason_for(header.accepted, as_entry(header, item, assertion, finding))):
            return replace(each, status=Status.ACCEPTED, accepted=reason)
        stands = each.status is Status.SUSPECT and before.status is Status.REGRESSION
        return replace(each, status=Status.REGRESSION, confirmed=True) if stands else each

    assertions = tuple(map(decided, item.case.assertions, finding.assertions, as_graded.assertions))
    if assertions == finding.assertions:
        return finding
    return replace(finding, assertions=assertions, status=min((each.status for each in assertions), key=GRAVITY.index))
