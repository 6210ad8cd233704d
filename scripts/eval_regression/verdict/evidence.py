"""What the planner and the verdict are given, and what the planner asks for."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, get_args

from eval_regression.trial import Ending
from eval_regression.verdict.thresholds import CURRENT, FIRST_RELEASE, Effort, Thresholds

Stream = Literal["old", "new", "fresh_old", "fresh_new"]
"""One of a case's four sequences of trials, as `Evidence` and `Want` name them."""
STREAMS: tuple[Stream, ...] = get_args(Stream)


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    passed: tuple[bool, ...] = ()
    """For each assertion, in the case's order. Empty unless the trial finished."""
    denied: bool = False

    @property
    def finished(self) -> bool:
        return self.ending is Ending.FINISHED


@dataclass(frozen=True)
class Evidence:
    """All the trials of one case in one comparison, in the order they were asked for."""

    weights: tuple[float, ...]
    security: bool = False
    old: tuple[Outcome, ...] = ()
    """Screening runs. Cached ones are among them, so they may choose suspects but never convict."""
    new: tuple[Outcome, ...] = ()
    fresh_old: tuple[Outcome, ...] = ()
    """Runs that were made for this comparison after screening. One version may be ahead of the other."""
    fresh_new: tuple[Outcome, ...] = ()
    cached: bool = False
    """The first old run comes from an earlier job. Only the planner knows this."""
    accepted: tuple[bool, ...] = ()
    """For each assertion and then for finishing, whether the ledger accepts a drop. Only the planner knows this."""
    meant: tuple[tuple[int, ...], ...] = ()
    """For each meant change, the positions of the assertions that show it. Those without a weight cannot regress."""

    @property
    def pairs(self) -> tuple[tuple[Outcome, Outcome], ...]:
        """The n-th fresh run of each version. Only these can convict."""
        return tuple(zip(self.fresh_old, self.fresh_new, strict=False))

    @property
    def finished_runs(self) -> tuple[list[Outcome], list[Outcome]]:
        old, new = (*self.old, *self.fresh_old), (*self.new, *self.fresh_new)
        return [run for run in old if run.finished], [run for run in new if run.finished]

    def swapped(self) -> "Evidence":
        """As if the edit were undone. Zero tolerance is for drops alone."""
        return Evidence(self.weights, False, self.new, self.old, self.fresh_new, self.fresh_old)


@dataclass(frozen=True)
class Policy:
    runs: int = 1
    """Screening runs for each case and version."""
    confirm: bool = True
    thorough: bool = False
    alpha: float = 0.05
    thresholds: Thresholds = CURRENT
    name_all: bool = False
    """Confirm every plain fall, however many there are."""
    confirm_improvements: bool = False
    max_cost_increase: float | None = None
    """In percent."""

    def effort(self, security: bool = False) -> Effort:
        efforts = self.thresholds
        if not self.confirm:
            return replace(efforts.default, first_runs=self.runs)
        effort = efforts.security if security else efforts.thorough if self.thorough else efforts.default
        return effort if effort.first_runs >= self.runs else replace(effort, first_runs=self.runs)


def with_thresholds(stored: dict[str, Any]) -> dict[str, Any]:
    """A header or a job as it was saved. The first release left its thresholds out of the policy."""
    return {**stored, "policy": {"thresholds": asdict(FIRST_RELEASE), **stored.get("policy", {})}}


@dataclass(frozen=True)
class Want:
    case: int
    """Its position among the evidence."""
    old: int = 0
    new: int = 0
    fresh_old: int = 0
    fresh_new: int = 0

    def __or__(self, other: "Want") -> "Want":
        return Want(self.case, *(max(getattr(self, stream), getattr(other, stream)) for stream in STREAMS))

    def swapped(self) -> "Want":
        return Want(self.case, self.new, self.old, self.fresh_new, self.fresh_old)
