"""The two records to compare, and their choice for scores from outside, which belong to a commit."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    def lost(self) -> list[str]:
        """The cases whose missing result could hide a regression."""
        before = self.baseline.cases if self.baseline else {}
        return [case for case in self.current.unscored if case in before or case in self.undecided]


def outside_pair(records: Sequence[Record], checkout: Checkout, commit: str) -> Pair:
    """The record of HEAD (failing that, the latest) and its baseline at `commit`. Records come newest first."""
    current = next((record for record in records if is_at(record, checkout.head)), records[0])
    # The latest record of the commit itself comes first, then those of edits on top of it.
    # The current record is its own baseline only when it is all that there is of that commit.
    candidates = [record for record in records if not (record is current and record.dirty)]
    by_prefix: dict[str, list[Record]] = {}
    for record in sorted(candidates, key=lambda record: (record.dirty, record is current)):
        by_prefix.setdefault((record.sha or "")[:_SHORTEST_SHA], []).append(record)
    for ancestor in checkout.ancestry(commit):
        for record in by_prefix.get(ancestor[:_SHORTEST_SHA], ()):
            if is_at(record, ancestor):
                return Pair(current, record, ancestor)
    return Pair(current)


def is_at(record: Record, commit: str | None) -> bool:
    return bool(commit and record.sha and len(record.sha) >= _SHORTEST_SHA and commit.startswith(record.sha))
