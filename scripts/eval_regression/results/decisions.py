"""What people decided about a comparison: the regressions that they accepted and the grades that they overruled."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from eval_regression.corpus.ledger import reason_for
from eval_regression.results.record import Certainty, Header, Record
from eval_regression.suite.model import Assertion, Case
from eval_regression.verdict.broad import Broad
from eval_regression.verdict.decide import GRAVITY, overall_verdict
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


def ledger_text(assertion: Assertion, finding: CaseFinding) -> str:
    """What the ledger calls this drop. Accepting a changed answer does not excuse giving none, or the reverse."""
    return "" if finding.reason is Reason.STOPPED_FINISHING else assertion.text


def with_acceptances(findings: Findings, record: Record) -> Findings:
    """Each accepted drop becomes ACCEPTED, and the verdict is that of the rest."""
    if not record.header.accepted:
        return findings
    cases = tuple(_case(record.header, case, finding) for case, finding in _decided(record, findings))
    verdict = overall_verdict(cases, Broad(findings.broad_drop, findings.broad_suspect))
    return replace(findings, cases=cases, verdict=verdict)


def without_stale_causes(record: Record, findings: Findings) -> Record:
    """Lines are no longer guilty once their regression is accepted, or corrected grades have cleared it."""
    header = record.header
    if not header.attributions:
        return record
    dropped = {
        (case.id, assertion.id)
        for case, finding in _decided(record, findings)
        for assertion, each in zip(case.assertions, finding.assertions, strict=True)
        if each.status is Status.REGRESSION
    }
    kept = tuple(each for each in header.attributions if (each.case, each.assertion) in dropped)
    blamed = header.blamed
    if blamed and not _confirmed_hunks(header) <= _confirmed_hunks(replace(header, attributions=kept)):
        blamed = replace(blamed, patch=None)  # it would undo innocent lines
    return replace(record, header=replace(header, attributions=kept, blamed=blamed))


def _confirmed_hunks(header: Header) -> set[object]:
    return {hunk for each in header.attributions if each.certainty is Certainty.CONFIRMED for hunk in each.hunks}


def _decided(record: Record, findings: Findings) -> Iterator[tuple[Case, CaseFinding]]:
    return zip((each.case for each in record.cases if not each.skipped), findings.cases, strict=True)


def _case(header: Header, case: Case, finding: CaseFinding) -> CaseFinding:
    def excused(assertion: Assertion, each: AssertionFinding) -> AssertionFinding:
        subject = (case.file, case.id, ledger_text(assertion, finding))
        reason = each.status in DROPS and reason_for(header.accepted, [header.old.content_hash], *subject)
        return replace(each, status=Status.ACCEPTED, accepted=reason) if reason else each

    assertions = tuple(map(excused, case.assertions, finding.assertions))
    if assertions == finding.assertions:
        return finding
    return replace(finding, assertions=assertions, status=min((each.status for each in assertions), key=GRAVITY.index))
