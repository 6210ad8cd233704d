"""What a comparison concludes."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar

T = TypeVar("T")


class Status(Enum):
    """From the gravest to the mildest: a case has the first status that any of its assertions has."""

    REGRESSION = "REGRESSION"
    SUSPECT = "SUSPECT"
    INCONCLUSIVE = "INCONCLUSIVE"
    ACCEPTED = "ACCEPTED"
    """A drop that the ledger says is meant. The statistics never give it."""
    IMPROVEMENT = "IMPROVEMENT"
    FLAKY = "FLAKY"
    STABLE_FAIL = "STABLE_FAIL"
    STABLE_PASS = "STABLE_PASS"
    SKIPPED = "SKIPPED"


class Verdict(Enum):
    SAFE = "safe"
    SUSPECT = "suspect"
    REGRESSED = "regressed"
    INCONCLUSIVE = "inconclusive"
    UNCHANGED = "unchanged"


class Reason(Enum):
    STOPPED_FINISHING = "stopped finishing"
    """It times out or crashes on the new version, and finishes on the old one."""
    NO_RESULT = "no result"
    """Errors, timeouts or a budget left it without the trials that it needed."""
    DENIED = "denied"
    """After a refused tool call it fails on both versions, or passes by what the agent did not get to do."""


@dataclass(frozen=True)
class Tally:
    passed: int
    total: int


@dataclass(frozen=True)
class AssertionFinding:
    status: Status
    old: Tally
    new: Tally
    confirmed: bool = False
    """Fresh runs bore out this regression or improvement."""
    accepted: str = ""
    """The ledger's reason, if the status is ACCEPTED."""


@dataclass(frozen=True)
class CaseFinding:
    status: Status
    assertions: tuple[AssertionFinding, ...]
    old_rate: float | None
    """The weighted share of assertions passed, over the finished trials; None without any."""
    new_rate: float | None
    reason: Reason | None = None
    meant: bool = False
    """It only shows a meant change, so it has no rates."""

    def having(self, status: Status, assertions: Sequence[T]) -> list[T]:
        return [each for each, found in zip(assertions, self.assertions, strict=True) if found.status is status]


@dataclass(frozen=True)
class Findings:
    verdict: Verdict
    cases: tuple[CaseFinding, ...]
    old_rate: float | None
    """The mean of the cases' own rates, over the cases that have one for both versions."""
    new_rate: float | None
    broad_drop: bool = False
    broad_suspect: bool = False
    """The whole suite fell, and that was neither confirmed nor cleared."""
    sensitivity: str = ""
    """One plain sentence on what these runs could and could not have detected."""


def points(rate: float) -> float:
    """A rate, or a difference of two, in percentage points and without the error of floating point."""
    return round(rate * 100, 6)
