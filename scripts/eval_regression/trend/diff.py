"""What changed between two records, and which of the drops count as regressions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from math import comb
from pathlib import Path
from posixpath import dirname
from typing import NamedTuple

from eval_regression.corpus.ledger import Acceptance, reason_for
from eval_regression.corpus.matching import Matching
from eval_regression.tree import Tree
from eval_regression.trend.checkout import Checkout
from eval_regression.trend.record import BARE_AXIS, CaseScores, Count, Record, RunStatus, difference, mean
from eval_regression.verdict.findings import Status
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


def renumbered(record: Record, suite: SuiteCases) -> Record:
    """The record with the ids that its cases have today. In a plugin, a case stays within its skill's prefix."""
    contents = dict.fromkeys(record.unscored) | {id_: case.content for id_, case in record.cases.items()}
    matching = Matching(
        ((id_, content, record.name(id_)) for id_, content in contents.items()),
        ((id_, case.content, case.name) for id_, case in suite.items()),
    )
    matching.by_key(lambda case: case[:2])
    matching.by_key(lambda case: (dirname(case[0]), case[1]))
    matching.by_key(lambda case: (dirname(case[0]), case[2]))
    matching.by_key(lambda case: case[0])
    ids = {id_: f"{id_} (removed)" if id_ in suite else id_ for id_ in contents}
    ids |= {old[0]: new[0] for old, new in matching.pairs}
    run = record.comparison
    marks = tuple(mark._replace(case=ids.get(mark.case, mark.case)) for mark in run.marks) if run else ()
    return record._replace(
        cases={ids[id_]: case for id_, case in record.cases.items()},
        unscored=tuple(ids[id_] for id_ in record.unscored),
        names={today: record.name(id_) for id_, today in ids.items()},
        comparison=run._replace(marks=marks) if run else None,
    )


_SHORTEST_SHA = 4


@dataclass(frozen=True)
class Pair:
    current: Record
    baseline: Record | None = None
    commit: str | None = None
    """The commit that the baseline stands for: the one asked for, or an ancestor."""
    runs: tuple[Record, ...] = ()
    """The new sides of the `run`s whose findings stand, oldest first."""
    settled: frozenset[str] = frozenset()
    """The cases that have both of their sides from one `run`."""
    undecided: frozenset[str] = frozenset()
    """The cases that an inconclusive `run` left without a result."""

    @property
    def joined(self) -> bool:
        """Whether runs lead without a gap from the baseline's version to the current one."""
        reached = {self.baseline.origin.content} if self.baseline and self.baseline.origin else set()
        for run in self.runs:
            if run.origin and run.comparison and run.comparison.old.content in reached:
                reached.add(run.origin.content)
        return bool(self.runs and self.current.origin and self.current.origin.content in reached)

    @property
    def bases(self) -> set[str]:
        """The versions against which a drop may have been accepted: the baseline, and those on the way from it."""
        steps = [run.comparison.old for run in self.runs if run.comparison and self.joined]
        return {origin.content for origin in (self.baseline and self.baseline.origin, *steps) if origin}

    @property
    def lost(self) -> list[str]:
        """The cases whose missing result could hide a regression."""
        before = self.baseline.cases if self.baseline else {}
        return [case for case in self.current.unscored if case in before or case in self.undecided]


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
