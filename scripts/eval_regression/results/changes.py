"""What the trials made of each change that the drafter foresaw."""

from dataclasses import dataclass
from enum import Enum

from eval_regression.results.record import CaseRecord, Claim
from eval_regression.verdict.findings import CaseFinding, Status, Tally
from eval_regression.verdict.meant import effect, tallies


class Fate(Enum):
    """From the gravest to the mildest."""

    CONFIRMED = "confirmed"
    SUSPECT = "suspect"
    NO_EFFECT = "no_effect"
    ACCEPTED = "accepted"
    WORKS = "works"
    ALREADY = "already"
    UNTESTED = "untested"
    CLEARED = "cleared"


_FALLS = {Status.REGRESSION: Fate.CONFIRMED, Status.SUSPECT: Fate.SUSPECT, Status.ACCEPTED: Fate.ACCEPTED}


@dataclass(frozen=True)
class ChangeResult:
    kind: str
    """`meant` or `side_effect`."""
    what: str
    file: str
    start: int
    status: Fate
    case: str = ""
    """The id of the case that tested it."""
    old: Tally | None = None
    new: Tally | None = None
    reason: str = ""
    """Why it is untested."""

    @staticmethod
    def untested(claim: Claim, reason: str) -> "ChangeResult":
        return ChangeResult(claim.kind, claim.what, claim.file, claim.start, Fate.UNTESTED, claim.case, reason=reason)

    @staticmethod
    def of(claim: Claim, record: CaseRecord, finding: CaseFinding, confirm: bool) -> "ChangeResult":
        own = [at for at, each in enumerate(record.case.assertions) if claim.assertion in ("", each.id)]
        statuses = {finding.assertions[at].status for at in own}
        old, new = tallies(record.evidence(), own)
        fall = next((fate for status, fate in _FALLS.items() if status in statuses), None)
        if not fall and statuses & {Status.INCONCLUSIVE, Status.SKIPPED}:
            return ChangeResult.untested(claim, "its case has no verdict")
        if not claim.meant:
            status = fall or (Fate.CLEARED if old.passed else None)
        else:
            status = None if fall or not (found := effect(old, new, confirm)) else Fate(found.value)
        if status is None:
            counts = f"{old.passed}/{old.total} on the old version and {new.passed}/{new.total} on the new"
            return ChangeResult.untested(claim, f"its case passed {counts}, which does not settle it")
        return ChangeResult(claim.kind, claim.what, claim.file, claim.start, status, claim.case, old, new)
