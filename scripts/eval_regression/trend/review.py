"""Every agent's diff against a ref, with what a reader should know about each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from eval_regression.errors import InputError
from eval_regression.text import one_line
from eval_regression.trend.checkout import Checkout
from eval_regression.trend.diff import Diff, Kind, diff, shared_axes
from eval_regression.trend.pairing import Pair, find_pair, is_current, needs_record
from eval_regression.trend.project import Project
from eval_regression.trend.record import Record
from eval_regression.verdict.findings import Verdict
from eval_regression.versions.git import Repository


@dataclass(frozen=True)
class AgentReview:
    diff: Diff
    is_current: bool
    """False when no record measured what is checked out, and the diff is that of the latest one."""
    needs_record: bool
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Review:
    ref: str
    commit: str
    agents: tuple[AgentReview, ...]


def review(project: Project, agent: str | None, ref: str | None) -> Review:
    """Compare one agent, or all, with `ref` or else the main branch."""
    with Repository(project.root) as repository:
        checkout = Checkout(repository)
        ref = ref or checkout.main_branch()
        commit = repository.commit(ref)
        reviews = [
            _review_agent(project, name, find_pair(records, checkout, commit), checkout, ref, commit)
            for name in project.history.agents(agent)
            if (records := project.history.read(name))
        ]
    if not reviews:
        raise InputError(f"{project.history.folder} holds no record; add one with `agent-eval-trend record`")
    return Review(ref, commit, tuple(reviews))


def _review_agent(project: Project, agent: str, pair: Pair, checkout: Checkout, ref: str, commit: str) -> AgentReview:
    current, origin = is_current(pair.current, checkout), pair.current.origin
    if not current and origin and checkout.holds(origin.root, project.history.folder):
        raise InputError(
            f"{project.history.folder} is part of {agent}, so each record changes what it measured; "
            "move the history to .claude/eval-regression-history"
        )
    changes = diff(agent, pair, project.epsilon)
    notes = tuple(_notes(changes, current, ref, commit))
    return AgentReview(changes, current, needs_record(pair, checkout, commit), notes)


def _notes(changes: Diff, current: bool, ref: str, commit: str) -> Iterator[str]:
    pair = changes.pair
    old, new = pair.baseline, pair.current
    if not current:
        yield f"No record measured what is checked out; this is the latest one, of {new.ran_at}."
    if not new.cases:
        yield "The current record has no cases, so there is nothing to check."
    if new.unscored:
        yield f"Not scored in the current record, so not checked: {_listed(new.unscored)}."
    if pair.comparisons and pair.comparisons[-1].verdict in (Verdict.SUSPECT.value, Verdict.INCONCLUSIVE.value):
        yield f"The run's verdict was {pair.comparisons[-1].verdict}."
    if old is None or pair.commit is None:
        yield f"No baseline: nothing is recorded at {ref} or before it."
        return
    if pair.commit != commit:
        yield f"No record at {ref}; the baseline is its nearest recorded ancestor, {pair.commit[:7]}."
    if old is new:
        yield "The current record is also the baseline."
    elif old.dirty and not old.origin:
        yield "The baseline was recorded with uncommitted edits."
    yield from _differences(old, new)
    if (
        new.origin
        and len(pair.comparisons) != 1
        and any(change.kind is not Kind.IMPROVED for change in changes.changes)
    ):
        yield f"These versions never met in one run. To settle their drops: eval-regression run --base {ref}"


def _differences(old: Record, new: Record) -> Iterator[str]:
    if old.model != new.model:
        yield f"The model differs: {old.model or 'unknown'} in the baseline, {new.model or 'unknown'} now."
    cases = {name: (old.cases[name], case) for name, case in new.cases.items() if name in old.cases}
    if edited := [name for name, (before, after) in cases.items() if before.content != after.content]:
        yield f"The content of these cases differs between the two records: {_listed(edited)}."
    lost = [
        f"{name}.{before.label(axis)}"
        for name, (before, after) in cases.items()
        for axis in before.axes
        if axis not in shared_axes(before, after)
    ]
    if lost:
        yield f"Axes in the baseline only, so not checked: {_listed(lost)}."


def _listed(names: Iterable[str]) -> str:
    return one_line(", ".join(names), 400)
