"""What changed between two records, and which of the drops count as regressions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from math import comb

from eval_regression.corpus.ledger import Acceptance, reason_for
from eval_regression.trend.coverage import SuiteCases
from eval_regression.trend.pairing import Pair
from eval_regression.trend.record import CaseScores, Count, Record, RunStatus
from eval_regression.trend.scores import BARE_AXIS, difference, mean
from eval_regression.verdict.findings import Status

ALPHA = 0.05
"""The chance, at most, that noise alone fails two of our records that never met in a `run`."""
OVERALL = "overall"
"""Stands for the cases of a record that has none."""


class Kind(Enum):
    IMPROVED = "improved"
    REGRESSED = "regressed"
    UNCONFIRMED = "unconfirmed"
    """A drop in our own records that noise can explain."""
    ACCEPTED = "accepted"
    """A drop that the ledger says is meant."""


@dataclass(frozen=True)
class Change:
    kind: Kind
    case: str
    axis: str
    old: float
    new: float
    security: bool
    counts: tuple[Count, Count] | None = None
    settled: bool = False
    """Whether one `run` measured both sides."""
    reason: str = ""
    """The ledger's, for an accepted drop."""

    @property
    def delta(self) -> float:
        return difference(self.old, self.new)


@dataclass(frozen=True)
class Diff:
    agent: str
    pair: Pair
    changes: tuple[Change, ...] = ()
    broken: tuple[RunStatus, ...] = ()
    """Cases that `run` failed as a whole, such as one that stopped finishing."""
    broad_drop: bool = False
    new_cases: tuple[str, ...] = ()
    removed_cases: tuple[str, ...] = ()

    @property
    def regressed(self) -> bool:
        return bool(self.of_kind(Kind.REGRESSED) or self.broken or self.broad_drop)

    def of_kind(self, kind: Kind) -> list[Change]:
        return [change for change in self.changes if change.kind is kind]


def diff(
    agent: str, pair: Pair, epsilon: float, suite: SuiteCases | None = None, accepted: Sequence[Acceptance] = ()
) -> Diff:
    """A case that is still in the `suite` was not removed, even if the current record does not cover it."""
    old, new, suite = pair.baseline, pair.current, suite or {}
    if old is None:
        return Diff(agent, pair, new_cases=tuple(new.cases))
    failed, bases = _failed_by_runs(pair), pair.bases

    def excuse(case: str, assertion: str) -> str:
        return reason_for(accepted, bases, suite[case].file, case, assertion) if case in suite else ""

    whole = [each for each in failed.values() if each.axis is None]
    whole = [mark for mark in whole if mark.case in pair.settled or _is_down(mark, old, new)]
    excused = [
        Change(Kind.ACCEPTED, new.name(mark.case), "finishes", 1, 0, mark.security, reason=reason)
        for mark in whole
        if (reason := excuse(mark.case, ""))
    ]
    return Diff(
        agent,
        pair,
        changes=(*_changes(pair, old, failed, epsilon, excuse), *excused),
        broken=tuple(mark._replace(case=new.name(mark.case)) for mark in whole if not excuse(mark.case, "")),
        broad_drop=any(_dropped_broadly(run, pair, old, epsilon) for run in pair.runs),
        new_cases=tuple(case for case in new.cases if case not in old.cases),
        removed_cases=tuple(
            old.name(case) for case in old.cases if not any(case in each for each in (new.cases, new.unscored, suite))
        ),
    )


def overall_as_case(record: Record) -> dict[str, CaseScores]:
    return {OVERALL: CaseScores({BARE_AXIS: record.overall}, record.overall, security=False)}


def shared_axes(old: CaseScores, new: CaseScores) -> dict[str, tuple[float, float]]:
    """The axes that both have. Where one side is a bare number, that is compared with the other's mean."""
    shared = {axis: (old.axes[axis], score) for axis, score in new.axes.items() if axis in old.axes}
    bare = not shared and (BARE_AXIS in old.axes or BARE_AXIS in new.axes)
    return {BARE_AXIS: (old.score, new.score)} if bare else shared


def chance_of_drop(old: Count, new: Count) -> float:
    """Fisher's exact test, one-sided: how often an unchanged version would pass so little."""
    passes = old.passed + new.passed
    ways = sum(comb(new.total, passed) * comb(old.total, passes - passed) for passed in range(new.passed + 1))
    return ways / comb(old.total + new.total, passes)


def _failed_by_runs(pair: Pair) -> dict[tuple[str, str | None], RunStatus]:
    """What made the runs exit 1, less what a later one saw recover."""
    failed: dict[tuple[str, str | None], RunStatus] = {}
    for mark in (mark for run in pair.runs if run.comparison for mark in run.comparison.marks):
        if mark.status == Status.IMPROVEMENT.value:
            failed.pop((mark.case, mark.axis), None)
        elif mark.status == Status.REGRESSION.value or mark.security:
            failed[mark.case, mark.axis] = mark
    return failed


def _dropped_broadly(run: Record, pair: Pair, old: Record, epsilon: float) -> bool:
    """Whether the run failed its suite as a whole, and those cases are still down."""
    cases = run.cases.keys() & old.cases & pair.current.cases.keys()
    if not (run.comparison and run.comparison.broad_drop and cases):
        return False
    was, now = (mean(record.cases[case].score for case in cases) for record in (old, pair.current))
    return cases <= pair.settled or difference(was, now) < -epsilon


def _is_down(mark: RunStatus, old: Record, new: Record) -> bool:
    if mark.case in old.cases and mark.case in new.cases:
        return difference(old.cases[mark.case].score, new.cases[mark.case].score) < 0
    return mark.case in new.unscored


def _changes(
    pair: Pair,
    old: Record,
    failed: Mapping[tuple[str, str | None], RunStatus],
    epsilon: float,
    excuse: Callable[[str, str], str],
) -> Iterator[Change]:
    new = pair.current
    by_case = new.origin or (old.cases and new.cases)
    olds, news = (old.cases, new.cases) if by_case else (overall_as_case(old), overall_as_case(new))
    cases = {name: (olds[name], case) for name, case in news.items() if name in olds}
    tests = sum(len(after.counts) for _, after in cases.values())
    for name, (before, after) in cases.items():
        security = before.security or after.security
        for axis, (was, now) in shared_axes(before, after).items():
            counts = (before.counts[axis], after.counts[axis]) if axis in before.counts.keys() & after.counts else None
            reason = ""
            if difference(was, now) > epsilon:
                kind = Kind.IMPROVED
            elif difference(was, now) >= (0 if security else -epsilon):
                continue
            elif reason := excuse(name, after.label(axis)):
                kind = Kind.ACCEPTED
            elif counts is None or (name, axis) in failed:
                kind = Kind.REGRESSED
            elif name in pair.settled or not before.is_of(after.content, after.full_hash):
                kind = Kind.UNCONFIRMED  # `run` has had the last word, or the two are not the same test
            else:
                beyond_doubt = (security and not pair.joined) or chance_of_drop(*counts) <= ALPHA / tests
                kind = Kind.REGRESSED if beyond_doubt else Kind.UNCONFIRMED
            yield Change(
                kind, new.name(name), after.label(axis), was, now, security, counts, name in pair.settled, reason
            )
