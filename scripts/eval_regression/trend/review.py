"""Every agent's diff against a ref, with what a reader should know about each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from eval_regression.corpus.ledger import read_acceptances
from eval_regression.errors import InputError
from eval_regression.text import one_line
from eval_regression.trend.branch import Branch
from eval_regression.trend.checkout import Checkout
from eval_regression.trend.diff import (
    Diff,
    Kind,
    SuiteReader,
    diff,
    is_at,
    outside_pair,
    recorded_head,
    shared_axes,
    unmeasured,
)
from eval_regression.trend.project import Project
from eval_regression.trend.record import Origin, Record, by_subject
from eval_regression.verdict.findings import Verdict
from eval_regression.versions.git import Repository
from eval_regression.versions.targets import Target
from eval_regression.versions.version import spellings


@dataclass(frozen=True)
class AgentReview:
    diff: Diff
    is_current: bool
    """False when no record measured what is checked out, and the diff is that of the latest one."""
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
    """Whether a plugin's current record stands in for its skill's, or the skills' for their plugin's.

    Only runs that lead from the baseline can stand in for a record that regressed.
    """
    if not (agent.needs_record and agent.cases):
        return False
    current = [other for other in others if other.is_current]
    if agent.diff.regressed:
        current = [other for other in current if other.diff.pair.commit and other.diff.pair.joined]
    return agent.cases <= {case for other in current for case in other.cases}


@dataclass(frozen=True)
class _Reviewer:
    project: Project
    checkout: Checkout
    ref: str
    commit: str
    read_suite: SuiteReader

    def reviews(self, agent: str) -> Iterator[AgentReview]:
        records = self.project.history.read(agent)
        # A target that is gone may have moved, so its records can still serve the others of its name.
        moved = [record for record in records if record.origin and not self.checkout.target(record.origin.path)]
        for name, series in by_subject(agent, records).items():
            origin = series[0].origin
            yield self._own(name, origin, [*series, *moved]) if origin else self._outside(name, series)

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
        pair = Branch(records, origin.root, suite, checkout).pair(self.commit)
        measured = pair.current.origin or origin
        current = target is not None and self._still_holds(target, origin.root, measured.content)
        if not current and checkout.holds(origin.root, folder):
            raise InputError(
                f"{folder} is part of {name}, so each record changes what it measured; "
                "move the history to .claude/eval-regression-history"
            )
        changes = diff(name, pair, self.project.epsilon, suite, read_acceptances(self.project.root))
        stale = unmeasured(pair.current, suite)
        notes = list(_notes(changes, current, self.ref, self.commit))
        if stale:
            notes.append(f"The current record measured another suite. Edited or added since: {listed(stale)}.")
        if target and not suite:
            notes.append("The suite cannot be read, so the record may be of another; see `eval-regression validate`.")
        affected = checkout.affected(target, self.commit) if target and not current else set()
        cases = frozenset(
            (origin.root, case.skill, pair.current.cases[id_].content if current else case.content)
            for id_, case in suite.items()
            if (id_ in pair.current.cases if current else (case.skill or "") in affected)
        )
        return AgentReview(changes, current, bool(affected), tuple(notes), tuple(stale), cases)

    def _still_holds(self, target: Target, root: str, content: str) -> bool:
        """Whether this content is checked out or, in a plugin, only other skills changed since the branch held it."""
        checkout = self.checkout
        if content in spellings(checkout.content(root)):
            return True
        commits = checkout.commits_since(self.commit) if target.path != target.root else []
        held = next((commit for commit in commits if content in spellings(checkout.content(root, commit))), None)
        return held is not None and not checkout.affected(target, held)


def _notes(changes: Diff, current: bool, ref: str, commit: str) -> Iterator[str]:
    pair = changes.pair
    old, new = pair.baseline, pair.current
    if not current:
        yield f"No record measured what is checked out; this is the latest one, of {new.ran_at}."
    if not (new.cases or new.origin):
        yield "The current record has no cases, so only its overall score is checked."
    if new.unscored:
        yield f"Not scored in the current record, so not checked: {listed(map(new.name, new.unscored))}."
    if pair.runs and new.comparison and new.comparison.verdict in (Verdict.SUSPECT.value, Verdict.INCONCLUSIVE.value):
        yield f"The run's verdict was {new.comparison.verdict}."
    if pair.commit is None:
        instead = " The branch's own runs are compared instead." if old else ""
        yield f"No baseline: nothing is recorded at {ref} or before it.{instead}"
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
    if new.origin and any(
        each.kind in (Kind.REGRESSED, Kind.UNCONFIRMED) and not each.settled for each in changes.changes
    ):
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
