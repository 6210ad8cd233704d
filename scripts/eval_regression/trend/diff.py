"""Each agent against a ref: which two records to compare, what changed, and which drops count as regressions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from eval_regression.collecting import by_key
from eval_regression.corpus.ledger import Acceptance, read_acceptances, reason_for
from eval_regression.messages import InputError, some
from eval_regression.tree import Tree
from eval_regression.trend.checkout import Checkout, Lineage
from eval_regression.trend.project import Project
from eval_regression.trend.record import BARE_AXIS, CaseScores, Count, Origin, Record, RunStatus, by_subject, difference
from eval_regression.verdict.findings import Status, Verdict
from eval_regression.versions.git import Repository
from eval_regression.versions.targets import Target
from eval_regression.versions.version import spellings

_SHORTEST_SHA = 4
_MAIN_BRANCHES = ("main", "origin/main", "origin/HEAD", "master", "origin/master")


class SuiteCase(NamedTuple):
    name: str
    skill: str | None
    content: str
    full_hash: str
    file: str = ""


SuiteCases = Mapping[str, SuiteCase]  # By id. Empty when the target's suites cannot be read.
SuiteReader = Callable[[Path, Tree, Target], SuiteCases]


class Kind(Enum):
    IMPROVED = "improved"
    REGRESSED = "regressed"
    UNCONFIRMED = "unconfirmed"
    """A drop in our own records that no `run` of the two versions confirmed."""
    ACCEPTED = "accepted"
    """A drop that the ledger says is meant."""


class Change(NamedTuple):
    kind: Kind
    case: str
    axis: str
    old: float
    new: float
    security: bool
    counts: tuple[Count, Count] | None = None
    reason: str = ""

    @property
    def delta(self) -> float:
        return difference(self.old, self.new)


class Base(NamedTuple):
    project: Project
    ref: str
    commit: str


@dataclass(frozen=True)
class Diff:
    agent: str
    base: Base
    new: Record
    old: Record | None
    commit: str | None
    """The commit that `old` stands for: the base, or an ancestor."""
    is_checked_out: bool
    """Whether `new` measured what is checked out."""
    needs_record: bool = False
    """False for an agent that this change cannot have affected, or that is no longer evaluated."""
    met: bool = False
    """Whether one `run` measured both."""
    suite: SuiteCases | None = None
    """Today's, if the target is still there."""
    accepted: Sequence[Acceptance] = ()
    due: set[str] = field(default_factory=set)
    """The skills of our own target that need a comparison."""

    @property
    def is_current(self) -> bool:
        """False when the gate lacks the record or the comparison that it needs. The diff is then only a guide."""
        return self.is_checked_out and not self.due

    @property
    def verdict(self) -> str:
        return self.new.comparison.verdict if self.met and self.new.comparison else ""

    @property
    def broad_drop(self) -> bool:
        return bool(self.met and self.new.comparison and self.new.comparison.broad_drop)

    @property
    def broken(self) -> list[RunStatus]:
        """Cases that `run` failed as a whole, such as one that stopped finishing."""
        whole = (mark for mark in self._failed if mark.axis is None and not self._excuse(mark.case, ""))
        return [mark._replace(case=self.new.name(mark.case)) for mark in whole]

    @property
    def new_cases(self) -> list[str]:
        return [case for case in self.new.cases if not self.old or case not in self.old.cases]

    @property
    def removed_cases(self) -> list[str]:
        """A case that is still in the suite was not removed, even if the current record does not cover it."""
        kept = {*self.new.suite, *(self.suite or ())}
        return [self.old.name(case) for case in self.old.cases if case not in kept] if self.old else []

    @property
    def lost(self) -> list[str]:
        """The names of the cases whose missing result could hide a regression."""
        before, undecided = self.old.cases if self.old else {}, self.verdict == Verdict.INCONCLUSIVE.value
        return [self.new.name(case) for case in self.new.unscored if case in before or undecided]

    @property
    def unmeasured(self) -> list[str]:
        return _unmeasured(self.new, self.suite or {})

    @property
    def cases(self) -> set[tuple[str, str | None, str | None]]:
        """The root, skill and content of the cases that a `run` compared, or else of those that need one."""
        root, scored, suite = self.new.origin.root if self.new.origin else "", self.new.cases, self.suite or {}
        if self.met:
            return {(root, case.skill, scored[id_].content) for id_, case in suite.items() if id_ in scored}
        return {(root, case.skill, case.content) for case in suite.values() if (case.skill or "") in self.due}

    def of_kind(self, kind: Kind) -> list[Change]:
        return [change for change in self.changes if change.kind is kind]

    @cached_property
    def changes(self) -> list[Change]:
        return list(self._changes(self.old, self.new)) if self.old else []

    def _changes(self, old: Record, new: Record) -> Iterator[Change]:
        epsilon, failed = self.base.project.epsilon, {(mark.case, mark.axis) for mark in self._failed}
        by_case = new.origin or (old.cases and new.cases)
        olds, news = (old.cases, new.cases) if by_case else (overall_as_case(old), overall_as_case(new))
        for id_, before, after in ((id_, olds[id_], case) for id_, case in news.items() if id_ in olds):
            security, counted = before.security or after.security, before.counts.keys() & after.counts
            for axis, (was, now) in _shared_axes(before, after).items():
                counts, reason = (before.counts[axis], after.counts[axis]) if axis in counted else None, ""
                if difference(was, now) > epsilon:
                    kind = Kind.IMPROVED
                elif difference(was, now) >= (0 if security else -epsilon):
                    continue
                elif reason := self._excuse(id_, after.label(axis)):
                    kind = Kind.ACCEPTED
                else:
                    kind = Kind.REGRESSED if counts is None or (id_, axis) in failed else Kind.UNCONFIRMED
                yield Change(kind, new.name(id_), after.label(axis), was, now, security, counts, reason)
        for mark in self._failed:
            if mark.axis is None and (reason := self._excuse(mark.case, "")):
                yield Change(Kind.ACCEPTED, new.name(mark.case), "finishes", 1, 0, mark.security, reason=reason)

    @property
    def _failed(self) -> list[RunStatus]:
        """In a security case, a suspect counts too."""
        marks = self.new.comparison.marks if self.met and self.new.comparison else ()
        regression, suspect = Status.REGRESSION.value, Status.SUSPECT.value
        return [mark for mark in marks if mark.status == regression or (mark.security and mark.status == suspect)]

    def _excuse(self, id_: str, assertion: str) -> str:
        if not (self.old and self.old.origin and self.suite and (case := self.suite.get(id_))):
            return ""
        base, content = self.old.origin.content, self.new.cases.get(id_, case).full_hash or ""
        return reason_for(self.accepted, Acceptance(case.file, id_, assertion, base, content=content))

    def notes(self) -> Iterator[str]:
        new, ref = self.new, self.base.ref
        if not self.is_checked_out:
            yield f"No record measured what is checked out; this is the latest one, of {new.ran_at}."
        if not (new.cases or new.origin):
            yield "The current record has no cases, so only its overall score is checked."
        if new.unscored:
            yield f"Not scored in the current record, so not checked: {some(list(map(new.name, new.unscored)))}."
        if self.verdict in (Verdict.SUSPECT.value, Verdict.INCONCLUSIVE.value):
            yield f"The run's verdict was {self.verdict}."
        if self.commit is None:
            yield f"No baseline: nothing is recorded at {ref} or before it."
        elif self.commit != self.base.commit:
            yield f"No record at {ref}; the baseline is its nearest recorded ancestor, {self.commit[:7]}."
        yield from _caveats(self.old, new) if self.old else ()
        if self.of_kind(Kind.UNCONFIRMED) and not self.met:
            yield f"These versions never met in one run. To settle their drops: eval-regression run --base {ref}"
        if stale := self.unmeasured:
            yield f"The current record measured another suite. Edited or added since: {some(stale)}."
        if self.suite == {}:
            yield "The suite cannot be read, so the record may be of another; see `eval-regression validate`."


def _caveats(old: Record, new: Record) -> Iterator[str]:
    if old is new:
        yield "The current record is also the baseline."
    elif old.dirty and not old.origin:
        yield "The baseline was recorded with uncommitted edits."
    elif not new.origin and old.sha == new.sha and not new.dirty:
        yield "Both records are of one commit, so its first record is the baseline."
    if old.model != new.model:
        yield f"The model differs: {old.model or 'unknown'} in the baseline, {new.model or 'unknown'} now."
    if new.has_another_judge(old):
        yield f"The judge differs: {old.judge or 'unknown'} in the baseline, {new.judge} now."
    cases = [(new.name(id_), old.cases[id_], case) for id_, case in new.cases.items() if id_ in old.cases]
    if edited := [name for name, was, now in cases if not was.is_of(now.content, now.full_hash)]:
        yield f"The content of these cases differs between the two records: {some(edited)}."
    axes = ((name, was, axis) for name, was, now in cases for axis in was.axes if axis not in _shared_axes(was, now))
    if lost := [f"{name}.{was.label(axis)}" for name, was, axis in axes]:
        yield f"Axes in the baseline only, so not checked: {some(lost)}."


def overall_as_case(record: Record) -> dict[str, CaseScores]:
    return {"overall": CaseScores({BARE_AXIS: record.overall}, record.overall, security=False)}


def _shared_axes(old: CaseScores, new: CaseScores) -> dict[str, tuple[float, float]]:
    """The axes that both have. Where one side is a bare number, that is compared with the other's mean."""
    shared = {axis: (old.axes[axis], score) for axis, score in new.axes.items() if axis in old.axes}
    bare = not shared and (BARE_AXIS in old.axes or BARE_AXIS in new.axes)
    return {BARE_AXIS: (old.score, new.score)} if bare else shared


def _unmeasured(record: Record, suite: SuiteCases) -> list[str]:
    """The names of the cases edited or added since. A plugin's record may leave out whole skills."""
    seen = set(record.suite)
    skills = {case.skill for id_, case in suite.items() if id_ in seen} or {case.skill for case in suite.values()}
    scored = {id_: case for id_, case in suite.items() if id_ in record.cases}
    edited = {id_ for id_, case in scored.items() if not record.cases[id_].is_of(case.content, case.full_hash)}
    return [case.name for id_, case in suite.items() if (id_ in edited or id_ not in seen) and case.skill in skills]


def review(project: Project, agent: str | None, ref: str | None, read_suite: SuiteReader) -> tuple[Base, list[Diff]]:
    diffs = []
    with Repository(project.root) as repository:
        checkout = Checkout(repository)
        if not (ref := ref or next(filter(repository.find_commit, _MAIN_BRANCHES), None)):
            remedy = "name a ref with --vs, or in CI fetch it with `fetch-depth: 0` on actions/checkout"
            raise InputError(f"{repository.root} has no main branch to compare with; {remedy}")
        base = Base(project, ref, repository.commit(ref))
        for file in project.history.agents(agent):
            for name, records in by_subject(file, project.history.read(file)).items():
                if origin := records[0].origin:
                    diffs.append(_own(name, origin, records, base, checkout, read_suite))
                else:
                    diffs.append(_outside(name, records, base, checkout))
    if not diffs:
        raise InputError(f"{project.history.folder} holds no record; add one with `agent-eval-trend record`")
    # A plugin's comparison stands in for its skill's, and the skills' for their plugin's.
    compared = {case for diff in diffs if diff.met for case in diff.cases}
    return base, [diff for diff in diffs if diff.is_current or not diff.cases or diff.cases - compared]


def _outside(name: str, records: Sequence[Record], base: Base, checkout: Checkout) -> Diff:
    """The record of HEAD (failing that, the latest) against the base's. Records come newest first."""
    head = checkout.head
    recorded, _ = _nearest(records, checkout, head) if head else (None, [])
    if recorded and checkout.only_history_changed(recorded, base.project.history.folder):
        head = recorded
    new = next((record for record in records if _is_at(record, head)), records[0])
    commit, found = _nearest([each for each in records if not (each is new and each.dirty)], checkout, base.commit)
    found = [record for record in found if not record.dirty] or found
    # Where only their order tells the two sides apart, a retry must not become the baseline.
    old = found[-1 if _is_at(new, commit) and new.dirty == found[0].dirty else 0] if found else None
    return Diff(name, base, new, old, commit, _is_at(new, head), commit == base.commit or _is_at(new, base.commit))


def _nearest(records: Sequence[Record], checkout: Checkout, commit: str) -> tuple[str | None, list[Record]]:
    by_prefix = by_key(((record.sha or "")[:_SHORTEST_SHA], record) for record in records)
    for ancestor in checkout.ancestry(commit):
        if found := [record for record in by_prefix.get(ancestor[:_SHORTEST_SHA], ()) if _is_at(record, ancestor)]:
            return ancestor, found
    return None, []


def _is_at(record: Record, commit: str | None) -> bool:
    return bool(commit and record.sha and len(record.sha) >= _SHORTEST_SHA and commit.startswith(record.sha))


def _own(name: str, origin: Origin, records: list[Record], base: Base, checkout: Checkout, read: SuiteReader) -> Diff:
    """The first `run` of today's content against the base's, or else the nearest records of the two."""
    target, folder = checkout.target(origin.path), base.project.history.folder
    suite = read(checkout.repository.root, checkout.tree(), target) if target else None
    ranked = sorted(records, key=lambda record: _doubts(record, suite or {}))
    todays, content = _of(ranked, checkout.content(origin.root, None)), checkout.content(origin.root, base.commit)
    if not todays and checkout.holds(origin.root, folder):
        remedy = "move the history to .claude/eval-regression-history"
        raise InputError(f"{folder} is part of {name}, so each record changes what it measured; {remedy}")
    accepted = read_acceptances(checkout.repository, base.commit, [origin.path])
    diff = Diff(name, base, (todays or records)[0], None, None, bool(todays), suite=suite, accepted=accepted)
    by_origin = {each.origin: each for each in records}
    for record in todays:
        run = record.comparison  # its commit tells a target that was elsewhere then
        if run and run.old in by_origin and (run.old.content in spellings(content) or run.commit == base.commit):
            return replace(diff, new=record, old=by_origin[run.old], commit=base.commit, met=True)
    due = _due(checkout, target, suite or {}, base.commit) if target else set()
    diff = replace(diff, due=due, needs_record=bool(due))
    if at_base := _of(ranked, content):
        return replace(diff, old=at_base[0], commit=base.commit)
    lineage = Lineage(checkout, origin, (record.sha for record in ranked), base.commit)
    for commit, earlier in lineage.measured({each.origin.content for each in ranked if each.origin}):
        return replace(diff, old=_of(ranked, earlier)[0], commit=commit.sha)
    return diff


def _due(checkout: Checkout, target: Target, suite: SuiteCases, base: str) -> set[str]:
    """The skills with cases that the branch edited, and that differ from the base's."""
    affected = set.intersection(*(checkout.affected(target, commit) for commit in {base, checkout.fork(base) or base}))
    return affected & {case.skill or "" for case in suite.values()} if suite and target.is_plugin else affected


def _of(records: Sequence[Record], content: str | None) -> list[Record]:
    return [record for record in records if record.origin and record.origin.content in spellings(content)]


def _doubts(record: Record, suite: SuiteCases) -> tuple[bool, bool]:
    """A record that lost results, or measured another suite, never replaces one that did not."""
    lost = record.comparison.verdict == Verdict.INCONCLUSIVE.value if record.comparison else bool(record.unscored)
    return lost, bool(_unmeasured(record, suite))
