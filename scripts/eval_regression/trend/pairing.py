"""The two records to compare, and their choice for scores from outside, which belong to a commit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eval_regression.trend.checkout import Checkout
from eval_regression.trend.record import Record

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
