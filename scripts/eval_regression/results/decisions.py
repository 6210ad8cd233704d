"""What people decided about a comparison: the regressions that they accepted and the grades that they overruled."""

from dataclasses import dataclass, replace
from functools import partial

from eval_regression.corpus.ledger import Acceptance, reason_for
from eval_regression.results.record import CaseRecord, Certainty, Header, Record, Run
from eval_regression.suite.model import Assertion
from eval_regression.text import one_line
from eval_regression.trial import Grade
from eval_regression.verdict.broad import Broad
from eval_regression.verdict.decide import GRAVITY, decide, overall_verdict
from eval_regression.verdict.findings import AssertionFinding, CaseFinding, Findings, Reason, Status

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
        for version, runs in (("old", item.old), ("new", item.new))
        for number, run in enumerate(runs, 1)
        for name, grade in run.trial.grades.items()
        if grade.overruled
    ]


def as_entry(header: Header, item: CaseRecord, assertion: Assertion, finding: CaseFinding) -> Acceptance:
    """What the ledger calls this drop. Accepting a changed answer does not excuse giving none, or the reverse."""
    case, text = item.case, "" if finding.reason is Reason.STOPPED_FINISHING else one_line(assertion.text)
    part = case.aim.part if case.aim else ""
    named = Acceptance(one_line(case.file), one_line(case.id), text, header.old.content_hash)
    return replace(named, part=part) if part else replace(named, content=item.full_hash)


def with_decisions(findings: Findings, record: Record) -> Findings:
    """Each accepted drop becomes ACCEPTED, and the verdict is that of the rest.

    Corrected grades end a confirmed regression only by clearing it. Else one among five would make it a mere suspect.
    """
    header, ran, overruled = record.header, _ran(record), overruled_grades(record)
    if not (header.accepted or overruled):
        return findings
    before = decide([_as_graded(each).evidence() for each in ran], header.policy) if overruled else findings
    cases = tuple(map(partial(_decided, header), ran, findings.cases, before.cases))
    fell = findings.broad_drop or findings.broad_suspect
    rest = [item for item, case in zip(ran, cases, strict=True) if not any(each.accepted for each in case.assertions)]
    if fell and len(rest) < len(ran):  # the accepted drops may be all of that fall
        others = decide([each.evidence() for each in rest], header.policy)
        fell = others.broad_drop or others.broad_suspect
    drop = fell and (findings.broad_drop or before.broad_drop)
    verdict = overall_verdict(cases, Broad(drop, fell and not drop))
    return replace(findings, cases=cases, verdict=verdict, broad_drop=drop, broad_suspect=fell and not drop)


def without_stale_causes(record: Record, findings: Findings) -> Record:
    """Lines are no longer guilty once their regression is accepted, or corrected grades have cleared it."""
    header = record.header
    if not header.attributions:
        return record
    dropped = {
        (item.case.id, assertion.id)
        for item, finding in zip(_ran(record), findings.cases, strict=True)
        for assertion, each in zip(item.case.assertions, finding.assertions, strict=True)
        if each.status is Status.REGRESSION
    }
    kept = tuple(each for each in header.attributions if (each.case, each.assertion) in dropped)
    blamed = header.blamed
    if blamed and not _confirmed_hunks(header) <= _confirmed_hunks(replace(header, attributions=kept)):
        blamed = replace(blamed, patch=None)  # it would undo innocent lines
    return replace(record, header=replace(header, attributions=kept, blamed=blamed))


def _confirmed_hunks(header: Header) -> set[object]:
    return {hunk for each in header.attributions if each.certainty is Certainty.CONFIRMED for hunk in each.hunks}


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
