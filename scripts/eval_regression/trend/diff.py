"""What changed between two records, and which of the drops count as regressions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from eval_regression.corpus.ledger import Acceptance, reason_for
from eval_regression.tree import Tree
from eval_regression.trend.checkout import Checkout
from eval_regression.trend.record import BARE_AXIS, CaseScores, Count, Record, RunStatus, RunVerdict, difference
from eval_regression.verdict.findings import Status, Verdict
from eval_regression.versions.targets import Target


class SuiteCase(NamedTuple):
    name: str
    skill: str | None
    content: str
    full_hash: str
    file: str = ""


SuiteCases = Mapping[str, SuiteCase]
"""By id. Empty when the target's suites cannot be read."""
SuiteReader = Callable[[Path, Tree, Target], SuiteCases]


def unmeasured(record: Record, suite: SuiteCases) -> list[str]:
    """The names of the cases edited or added since. A plugin's record may leave out whole skills."""
    seen = {*record.cases, *record.unscored}
    skills = {case.skill for id_, case in suite.items() if id_ in seen} or {case.skill for case in suite.values()}
    return [
        case.name
        for id_, case in suite.items()
        if (not record.cases[id_].is_of(case.content, case.full_hash) if id_ in record.cases else id_ not in seen)
        and case.skill in skills
    ]


_SHORTEST_SHA = 4


@dataclass(frozen=True)
class Pair:
    current: Record
    baseline: Record | None = None
    commit: str | None = None
    """The commit that the baseline stands for: the one asked for, or an ancestor."""
    run: RunVerdict | None = None
    """Its verdict, if one `run` measured both."""

    @property
    def lost(self) -> list[str]:
        """The cases whose missing result could hide a regression."""
        before = self.baseline.cases if self.baseline else {}
        undecided = self.run and self.run.verdict == Verdict.INCONCLUSIVE.value
        return [case for case in self.current.unscored if case in before or undecided]


def recorded_head(records: Sequence[Record], checkout: Checkout, folder: Path) -> str | None:
    """HEAD, or its nearest recorded ancestor if only the history in `folder` has changed since."""
    head = checkout.head
    nearest, _ = _nearest(records, checkout, head) if head else (None, [])
    return nearest if nearest and checkout.only_history_changed(nearest, folder) else head


def outside_pair(records: Sequence[Record], checkout: Checkout, head: str | None, commit: str) -> Pair:
    """The record of `head` (failing that, the latest) and its baseline at `commit`. Records come newest first."""
    current = next((record for record in records if is_at(record, head)), records[0])
    ancestor, found = _nearest([each for each in records if not (each is current and each.dirty)], checkout, commit)
    if not found:
        return Pair(current)
    found = [record for record in found if not record.dirty] or found
    # Where only their order tells the two sides apart, a retry must not become the baseline.
    alike = is_at(current, ancestor) and current.dirty == found[0].dirty
    return Pair(current, found[-1 if alike else 0], ancestor)


def _nearest(records: Sequence[Record], checkout: Checkout, commit: str) -> tuple[str | None, list[Record]]:
    """The commit or else its nearest ancestor that has records, and those records."""
    by_prefix: dict[str, list[Record]] = {}
    for record in records:
        by_prefix.setdefault((record.sha or "")[:_SHORTEST_SHA], []).append(record)
    for ancestor in checkout.ancestry(commit):
        if found := [record for record in by_prefix.get(ancestor[:_SHORTEST_SHA], ()) if is_at(record, ancestor)]:
            return ancestor, found
    return None, []


def is_at(record: Record, commit: str | None) -> bool:
    return bool(commit and record.sha and len(record.sha) >= _SHORTEST_SHA and commit.startswith(record.sha))


OVERALL = "overall"
"""Stands for the cases of a record that has none."""


class Kind(Enum):
    IMPROVED = "improved"
    REGRESSED = "regressed"
    UNCONFIRMED = "unconfirmed"
    """A drop in our own records that no `run` of the two versions confirmed."""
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

    def of_kind(self, kind: Kind) -> list[Change]:
        return [change for change in self.changes if change.kind is kind]


def diff(
    agent: str, pair: Pair, epsilon: float, suite: SuiteCases | None = None, accepted: Sequence[Acceptance] = ()
) -> Diff:
    """A case that is still in the `suite` was not removed, even if the current record does not cover it."""
    old, new, suite = pair.baseline, pair.current, suite or {}
    if old is None:
        return Diff(agent, pair, new_cases=tuple(new.cases))
    marks = pair.run.marks if pair.run else ()
    failed = [mark for mark in marks if mark.status == Status.REGRESSION.value or _is_security_suspect(mark)]

    def excuse(case: str, assertion: str) -> str:
        if not (old.origin and case in suite):
            return ""
        content = (new.cases[case] if case in new.cases else suite[case]).full_hash or ""
        return reason_for(accepted, Acceptance(suite[case].file, case, assertion, old.origin.content, content=content))

    whole = [mark for mark in failed if mark.axis is None]
    excused = [
        Change(Kind.ACCEPTED, new.name(mark.case), "finishes", 1, 0, mark.security, reason=reason)
        for mark in whole
        if (reason := excuse(mark.case, ""))
    ]
    return Diff(
        agent,
        pair,
        changes=(*_changes(old, new, {(mark.case, mark.axis) for mark in failed}, epsilon, excuse), *excused),
        broken=tuple(mark._replace(case=new.name(mark.case)) for mark in whole if not excuse(mark.case, "")),
        broad_drop=bool(pair.run and pair.run.broad_drop),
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


def _is_security_suspect(mark: RunStatus) -> bool:
    return mark.security and mark.status == Status.SUSPECT.value


def _changes(
    old: Record, new: Record, failed: set[tuple[str, str | None]], epsilon: float, excuse: Callable[[str, str], str]
) -> Iterator[Change]:
    by_case = new.origin or (old.cases and new.cases)
    olds, news = (old.cases, new.cases) if by_case else (overall_as_case(old), overall_as_case(new))
    cases = {name: (olds[name], case) for name, case in news.items() if name in olds}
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
            else:
                kind = Kind.REGRESSED if counts is None or (name, axis) in failed else Kind.UNCONFIRMED
            yield Change(kind, new.name(name), after.label(axis), was, now, security, counts, reason)
