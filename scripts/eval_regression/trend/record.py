"""A record: one agent's scores at one time, as a line of its history holds them.

What `show` loads uses named tuples: importing dataclasses costs about as much as starting Python.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from eval_regression.trend.scores import difference, mean


class Count(NamedTuple):
    passed: int
    total: int


class CaseScores(NamedTuple):
    axes: Mapping[str, float]
    """In our own records, an axis is an assertion's id and its score is the share of trials that passed."""
    score: float
    security: bool
    content: str | None = None
    """The hash of the case as the suite had it."""
    counts: Mapping[str, Count] = MappingProxyType({})
    texts: Mapping[str, str] = MappingProxyType({})

    def label(self, axis: str) -> str:
        """What people call the axis."""
        return self.texts.get(axis, axis)


class Origin(NamedTuple):
    """What one of our own records measured."""

    id: str
    """The same for the same trials of the same version, whenever they are recorded."""
    root: str
    content: str


class Mark(NamedTuple):
    """A status that `run` gave to an assertion or, with no axis, to a whole case."""

    case: str
    axis: str | None
    status: str
    security: bool


class Comparison(NamedTuple):
    """What `run` concluded about this version, kept so that `pr` need not judge the same trials again."""

    old: Origin
    commit: str | None
    """Where the old version came from; None when two models ran one version."""
    verdict: str
    broad_drop: bool
    marks: tuple[Mark, ...]


class Record(NamedTuple):
    overall: float
    cases: Mapping[str, CaseScores]
    unscored: tuple[str, ...] = ()
    """Cases of the suite that ended without a result. They were neither removed nor failed."""
    model: str | None = None
    origin: Origin | None = None
    """None for scores from outside."""
    comparison: Comparison | None = None
    ran_at: str = ""
    sha: str | None = None
    dirty: bool = False
    """Whether it measured edits on top of that commit."""

    def change_since(self, earlier: "Record") -> float | None:
        """The change of the overall score. A case that either run lost does not count."""
        if not (self.unscored or earlier.unscored):
            return difference(earlier.overall, self.overall)
        shared = [name for name in self.cases if name in earlier.cases]
        changes = [self.cases[name].score - earlier.cases[name].score for name in shared]
        return difference(0, mean(changes)) if changes else None
