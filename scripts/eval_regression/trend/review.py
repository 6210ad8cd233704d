"""Every agent's diff against a ref, with what a reader should know about each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from eval_regression.errors import InputError
from eval_regression.text import one_line
from eval_regression.trend.branch import Branch
from eval_regression.trend.checkout import Checkout
from eval_regression.trend.coverage import SuiteReader, unmeasured
from eval_regression.trend.diff import Diff, Kind, diff, shared_axes
from eval_regression.trend.pairing import is_at, outside_pair
from eval_regression.trend.project import Project
from eval_regression.trend.record import Origin, Record, by_subject
from eval_regression.verdict.findings import Verdict
from eval_regression.versions.git import Repository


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
    return Review(ref, reviewer.commit, tuple(reviews))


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
        pair = outside_pair(records, self.checkout, self.commit)
        changes, current = diff(name, pair, self.project.epsilon), is_at(pair.current, self.checkout.head)
        needed = pair.commit == self.commit or is_at(pair.current, self.commit)
        return AgentReview(changes, current, needed, tuple(_notes(changes, current, self.ref, self.commit)))

    def _own(self, name: str, origin: Origin, records: Sequence[Record]) -> AgentReview:
        checkout, folder = self.checkout, self.project.history.folder
        target = checkout.target(origin.path)
        suite = self.read_suite(checkout.repository.root, checkout.tree(), target) if target else {}
        pair = Branch(records, origin.root, suite, checkout).pair(self.commit)
        measured = pair.current.origin or origin
        current = target is not None and measured.content == checkout.content(origin.root)
        if not current and checkout.holds(origin.root, folder):
            raise InputError(
                f"{folder} is part of {name}, so each record changes what it measured; "
                "move the history to .claude/eval-regression-history"
            )
        changes, stale = diff(name, pair, self.project.epsilon, suite), unmeasured(pair.current, suite)
        notes = list(_notes(changes, current, self.ref, self.commit))
        if stale:
            notes.append(f"The current record measured another suite. Edited or added since: {listed(stale)}.")
        if target and not suite:
            notes.append("The suite cannot be read, so the record may be of another; see `eval-regression validate`.")
        needed = not current and target is not None and checkout.affects(target, self.commit)
        return AgentReview(changes, current, needed, tuple(notes), tuple(stale))


def _notes(changes: Diff, current: bool, ref: str, commit: str) -> Iterator[str]:
    pair = changes.pair
    old, new = pair.baseline, pair.current
    if not current:
        yield f"No record measured what is checked out; this is the latest one, of {new.ran_at}."
    if not new.cases:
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
    yield from _differences(old, new)
    if new.origin and any(each.kind is not Kind.IMPROVED and not each.settled for each in changes.changes):
        yield f"These versions never met in one run. To settle their drops: eval-regression run --base {ref}"


def _differences(old: Record, new: Record) -> Iterator[str]:
    if old.model != new.model:
        yield f"The model differs: {old.model or 'unknown'} in the baseline, {new.model or 'unknown'} now."
    cases = {new.name(id_): (old.cases[id_], case) for id_, case in new.cases.items() if id_ in old.cases}
    if edited := [name for name, (before, after) in cases.items() if before.content != after.content]:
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
