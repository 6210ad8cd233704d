"""Each agent against a ref: which two records to compare, what changed, and which drops count as regressions."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from eval_regression.corpus.ledger import Acceptance, read_acceptances, reason_for
from eval_regression.errors import InputError
from eval_regression.text import one_line
from eval_regression.tree import Tree
from eval_regression.trend.checkout import Checkout, Lineage
from eval_regression.trend.project import Project
from eval_regression.trend.record import (
    BARE_AXIS,
    CaseScores,
    Count,
    Origin,
    Record,
    RunStatus,
    RunVerdict,
    by_subject,
    difference,
)
from eval_regression.verdict.findings import Status, Verdict
from eval_regression.versions.git import Repository
from eval_regression.versions.targets import Target
from eval_regression.versions.version import spellings

_SHORTEST_SHA = 4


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


@dataclass(frozen=True)
class AgentReview:
    diff: Diff
    is_current: bool
    """False when the gate lacks the record or the comparison that it needs. The diff is then only a guide."""
    needs_record: bool
    """False for an agent that this change cannot have affected, or that is no longer evaluated."""
    notes: tuple[str, ...]
    unmeasured: tuple[str, ...] = ()
    """The names of the cases that were edited or added since the current record."""
    cases: frozenset[tuple[str, str | None, str | None]] = frozenset()
    """The root, skill and content of the cases that a current record has, or else of those that need one."""


@dataclass(frozen=True)
class Review:
    ref: str
    commit: str
    agents: tuple[AgentReview, ...]


def review(project: Project, agent: str | None, ref: str | None, read_suite: SuiteReader) -> Review:
    """Compare one agent, or all, with `ref` or else the main branch."""
    with Repository(project.root) as repository:
        checkout = Checkout(repository)
        ref = ref or checkout.main_branch()
        reviewer = _Reviewer(project, checkout, ref, repository.commit(ref), read_suite)
        reviews = [each for name in project.history.agents(agent) for each in reviewer.reviews(name)]
    if not reviews:
        raise InputError(f"{project.history.folder} holds no record; add one with `agent-eval-trend record`")
    return Review(ref, reviewer.commit, tuple(each for each in reviews if not _is_covered(each, reviews)))


def _is_covered(agent: AgentReview, others: Sequence[AgentReview]) -> bool:
    """Whether a plugin's comparison stands in for its skill's, or the skills' for their plugin's."""
    compared = {case for other in others if other.diff.pair.run for case in other.cases}
    return not agent.is_current and bool(agent.cases) and agent.cases <= compared


@dataclass(frozen=True)
class _Reviewer:
    project: Project
    checkout: Checkout
    ref: str
    commit: str
    read_suite: SuiteReader

    def reviews(self, agent: str) -> Iterator[AgentReview]:
        for name, records in by_subject(agent, self.project.history.read(agent)).items():
            origin = records[0].origin
            yield self._own(name, origin, records) if origin else self._outside(name, records)

    def _outside(self, name: str, records: Sequence[Record]) -> AgentReview:
        head = recorded_head(records, self.checkout, self.project.history.folder)
        pair = outside_pair(records, self.checkout, head, self.commit)
        changes, current = diff(name, pair, self.project.epsilon), is_at(pair.current, head)
        needed = pair.commit == self.commit or is_at(pair.current, self.commit)
        return AgentReview(changes, current, needed, tuple(_notes(changes, current, self.ref, self.commit)))

    def _own(self, name: str, origin: Origin, records: Sequence[Record]) -> AgentReview:
        checkout, folder = self.checkout, self.project.history.folder
        target = checkout.target(origin.path)
        suite = self.read_suite(checkout.repository.root, checkout.tree(), target) if target else {}
        ranked = sorted(records, key=lambda record: _doubts(record, suite))
        todays = _of(ranked, checkout.content(origin.root))
        pair = self._comparison(origin.root, todays, records) or self._apart(origin, (todays or records)[0], ranked)
        due = self._due(target, suite) if target and not pair.run else set()
        if not todays and checkout.holds(origin.root, folder):
            raise InputError(
                f"{folder} is part of {name}, so each record changes what it measured; "
                "move the history to .claude/eval-regression-history"
            )
        accepted = read_acceptances(checkout.repository, self.commit, [origin.path])
        changes = diff(name, pair, self.project.epsilon, suite, accepted)
        stale = unmeasured(pair.current, suite)
        notes = list(_notes(changes, bool(todays), self.ref, self.commit))
        if stale:
            notes.append(f"The current record measured another suite. Edited or added since: {listed(stale)}.")
        if target and not suite:
            notes.append("The suite cannot be read, so the record may be of another; see `eval-regression validate`.")
        cases = frozenset(
            (origin.root, case.skill, pair.current.cases[id_].content if pair.run else case.content)
            for id_, case in suite.items()
            if (id_ in pair.current.cases if pair.run else (case.skill or "") in due)
        )
        return AgentReview(changes, bool(todays) and not due, bool(due), tuple(notes), tuple(stale), cases)

    def _comparison(self, root: str, todays: Sequence[Record], records: Sequence[Record]) -> Pair | None:
        """The first `run` of today's content against the base's. The commit tells a target that was elsewhere then."""
        base, by_origin = spellings(self.checkout.content(root, self.commit)), {each.origin: each for each in records}
        for record in todays:
            run = record.comparison
            if run and run.old in by_origin and (run.old.content in base or run.commit == self.commit):
                return Pair(record, by_origin[run.old], self.commit, run)
        return None

    def _apart(self, origin: Origin, current: Record, ranked: Sequence[Record]) -> Pair:
        """The record against one of the base's content, or else of the nearest earlier version."""
        if at_base := _of(ranked, self.checkout.content(origin.root, self.commit)):
            return Pair(current, at_base[0], self.commit)
        lineage = Lineage(self.checkout, origin, (record.sha for record in ranked), self.commit)
        for commit, content in lineage.measured({each.origin.content for each in ranked if each.origin}):
            return Pair(current, _of(ranked, content)[0], commit.sha)
        return Pair(current)

    def _due(self, target: Target, suite: SuiteCases) -> set[str]:
        """The skills with cases that need a comparison: the branch edited them, and they differ from the base's."""
        commits = {self.commit, self.checkout.fork(self.commit) or self.commit}
        affected = set.intersection(*(self.checkout.affected(target, commit) for commit in commits))
        return affected & {case.skill or "" for case in suite.values()} if suite and target.is_plugin else affected


def _of(records: Sequence[Record], content: str | None) -> list[Record]:
    return [record for record in records if record.origin and record.origin.content in spellings(content)]


def _doubts(record: Record, suite: SuiteCases) -> tuple[bool, bool]:
    """A record that lost results, or measured another suite, never replaces one that did not."""
    lost = record.comparison.verdict == Verdict.INCONCLUSIVE.value if record.comparison else bool(record.unscored)
    return lost, bool(unmeasured(record, suite))


def _notes(changes: Diff, current: bool, ref: str, commit: str) -> Iterator[str]:
    pair = changes.pair
    old, new = pair.baseline, pair.current
    if not current:
        yield f"No record measured what is checked out; this is the latest one, of {new.ran_at}."
    if not (new.cases or new.origin):
        yield "The current record has no cases, so only its overall score is checked."
    if new.unscored:
        yield f"Not scored in the current record, so not checked: {listed(map(new.name, new.unscored))}."
    if pair.run and pair.run.verdict in (Verdict.SUSPECT.value, Verdict.INCONCLUSIVE.value):
        yield f"The run's verdict was {pair.run.verdict}."
    if pair.commit is None:
        yield f"No baseline: nothing is recorded at {ref} or before it."
    elif pair.commit != commit:
        yield f"No record at {ref}; the baseline is its nearest recorded ancestor, {pair.commit[:7]}."
    if old is None:
        return
    if old is new:
        yield "The current record is also the baseline."
    elif old.dirty and not old.origin:
        yield "The baseline was recorded with uncommitted edits."
    elif not new.origin and old.sha == new.sha and not new.dirty:
        yield "Both records are of one commit, so its first record is the baseline."
    yield from _differences(old, new)
    if changes.of_kind(Kind.UNCONFIRMED) and not pair.run:
        yield f"These versions never met in one run. To settle their drops: eval-regression run --base {ref}"


def _differences(old: Record, new: Record) -> Iterator[str]:
    if old.model != new.model:
        yield f"The model differs: {old.model or 'unknown'} in the baseline, {new.model or 'unknown'} now."
    if new.has_another_judge(old):
        yield f"The judge differs: {old.judge or 'unknown'} in the baseline, {new.judge} now."
    cases = {new.name(id_): (old.cases[id_], case) for id_, case in new.cases.items() if id_ in old.cases}
    if edited := [name for name, (was, now) in cases.items() if not was.is_of(now.content, now.full_hash)]:
        yield f"The content of these cases differs between the two records: {listed(edited)}."
    lost = [
        f"{name}.{before.label(axis)}"
        for name, (before, after) in cases.items()
        for axis in before.axes
        if axis not in shared_axes(before, after)
    ]
    if lost:
        yield f"Axes in the baseline only, so not checked: {listed(lost)}."


def listed(names: Iterable[str]) -> str:
    return one_line(", ".join(names), 400)
