"""Choosing the two records to compare. Scores from outside belong to a commit; our own belong to content."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eval_regression.trend.checkout import Checkout
from eval_regression.trend.record import Comparison, Origin, Record

_SHORTEST_SHA = 4


@dataclass(frozen=True)
class Pair:
    current: Record
    baseline: Record | None = None
    commit: str | None = None
    """The commit that the baseline stands for: the one asked for, or an ancestor."""
    comparisons: tuple[Comparison, ...] = ()
    """The `run`s that lead from the baseline to the current version, oldest first."""


def find_pair(records: Sequence[Record], checkout: Checkout, commit: str) -> Pair:
    """The current record (failing that, the latest) and its baseline at `commit`. Records come newest first."""
    current = next((record for record in records if is_current(record, checkout)), records[0])
    if current.origin:
        return _own_pair(current, current.origin, records, checkout, commit)
    return _outside_pair(current, [record for record in records if not record.origin], checkout, commit)


def is_current(record: Record, checkout: Checkout) -> bool:
    """Whether the record measured what is checked out now."""
    if record.origin:
        return record.origin.content == checkout.content(record.origin.root)
    return checkout.head is not None and _is_at(record, checkout.head)


def needs_record(pair: Pair, checkout: Checkout, commit: str) -> bool:
    """False for an agent that this change cannot have affected, or that is no longer evaluated."""
    if origin := pair.current.origin:
        return checkout.content(origin.root) not in (None, checkout.content(origin.root, commit))
    return pair.commit == commit or _is_at(pair.current, commit)


def _is_at(record: Record, commit: str) -> bool:
    return record.sha is not None and len(record.sha) >= _SHORTEST_SHA and commit.startswith(record.sha)


def _outside_pair(current: Record, records: Sequence[Record], checkout: Checkout, commit: str) -> Pair:
    # The latest record of the commit itself comes first, then those of edits on top of it.
    # The current record is its own baseline only when it is all that there is of that commit.
    candidates = [record for record in records if not (record is current and record.dirty)]
    by_prefix: dict[str, list[Record]] = {}
    for record in sorted(candidates, key=lambda record: (record.dirty, record is current)):
        by_prefix.setdefault((record.sha or "")[:_SHORTEST_SHA], []).append(record)
    for ancestor in checkout.ancestry(commit):
        for record in by_prefix.get(ancestor[:_SHORTEST_SHA], ()):
            if _is_at(record, ancestor):
                return Pair(current, record, ancestor)
    return Pair(current)


def _own_pair(current: Record, origin: Origin, records: Sequence[Record], checkout: Checkout, commit: str) -> Pair:
    versions: dict[str, list[Record]] = {}
    for record in records:
        if record.origin:
            versions.setdefault(record.origin.content, []).append(record)
    # What a run found at a commit also holds when the target had another folder there, or none.
    known = {record.comparison.commit: record.comparison.old.content for record in records if record.comparison}
    edits = {commit, *checkout.edits(commit, origin.root)}
    for ancestor in checkout.ancestry(commit):
        content = known.get(ancestor) or (checkout.content(origin.root, ancestor) if ancestor in edits else None)
        if content and content in versions:
            steps = [current] if content == origin.content else _runs_between(content, origin.content, versions)
            runs = tuple(step.comparison for step in steps if step.comparison)
            if runs and (met := [record for record in versions[content] if record.origin == runs[0].old]):
                return Pair(steps[-1], met[0], ancestor, runs)
            same_model = [record for record in versions[content] if record.model == current.model]
            return Pair(current, (same_model or versions[content])[0], ancestor)
    return Pair(current)


def _runs_between(old: str, new: str, versions: Mapping[str, Sequence[Record]]) -> list[Record]:
    """The new sides of the fewest runs that lead from one content to another. Of equal runs, the latest counts."""
    paths: dict[str, list[Record]] = {new: []}
    queue = deque([new])
    while queue and old not in paths:
        content = queue.popleft()
        for record in versions.get(content, ()):
            if record.comparison and record.comparison.old.content not in paths:
                paths[record.comparison.old.content] = [record, *paths[content]]
                queue.append(record.comparison.old.content)
    return paths.get(old, [])
