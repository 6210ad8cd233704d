"""A record: one agent's scores at one time, as a line of its history holds them.

What `show` loads uses named tuples: importing dataclasses costs about as much as starting Python.
"""

from collections.abc import Iterable, Mapping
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
    full_hash: str | None = None
    """Sees more of the case than `content` does. The first release's records lack it."""

    def is_of(self, content: str | None, full_hash: str | None) -> bool:
        """Whether these scores are of the case with those hashes. The full ones count where both are known."""
        return self.content == content and (self.full_hash == full_hash or not (self.full_hash and full_hash))

    def label(self, axis: str) -> str:
        """What people call the axis."""
        return self.texts.get(axis, axis)


class Origin(NamedTuple):
    """What one of our own records measured."""

    id: str
    """The same for the same trials of the same version, whenever they are recorded."""
    path: str
    """The target, which its name alone does not identify."""
    root: str
    content: str


class RunStatus(NamedTuple):
    """A status that `run` gave to an assertion or, with no axis, to a whole case."""

    case: str
    axis: str | None
    status: str
    security: bool


class RunVerdict(NamedTuple):
    """What `run` concluded about this version, kept so that `pr` need not judge the same trials again."""

    old: Origin
    commit: str | None
    """Where the old version came from; None when two models ran one version."""
    verdict: str
    broad_drop: bool
    marks: tuple[RunStatus, ...]


class Record(NamedTuple):
    overall: float
    cases: Mapping[str, CaseScores]
    """By name or, in our own records, by id."""
    unscored: tuple[str, ...] = ()
    """Cases of the suite that ended without a result. They were neither removed nor failed."""
    model: str | None = None
    origin: Origin | None = None
    """None for scores from outside."""
    comparison: RunVerdict | None = None
    ran_at: str = ""
    sha: str | None = None
    dirty: bool = False
    """Whether it measured edits on top of that commit."""
    names: Mapping[str, str] = MappingProxyType({})
    judge: str | None = None
    """None if no assertion needed one. The first release's records lack it."""
    iteration: str | None = None
    """The folder of the comparison that made it, from the repository's top."""

    def has_another_judge(self, earlier: "Record") -> bool:
        return self.judge is not None and self.judge != earlier.judge

    def name(self, case: str) -> str:
        """What people call the case."""
        return self.names.get(case, case)

    def covers_the_same(self, other: "Record") -> bool:
        """Whether the two overall scores can be compared. A plugin's `run` covers only the affected skills."""
        return not (self.unscored or other.unscored or (self.origin and self.cases.keys() != other.cases.keys()))

    def change_since(self, earlier: "Record") -> float | None:
        """The change of the overall score. A case that either run lost or left out does not count."""
        if self.covers_the_same(earlier):
            return difference(earlier.overall, self.overall)
        shared = [name for name in self.cases if name in earlier.cases]
        changes = [self.cases[name].score - earlier.cases[name].score for name in shared]
        return difference(0, mean(changes)) if changes else None


def by_subject(agent: str, records: Iterable[Record]) -> dict[str, list[Record]]:
    """Keep apart what only shares a name: each target, and the scores from outside. The keys are for people."""
    series: dict[str, list[Record]] = {}
    for record in records:
        subject = (record.origin.path or ".") if record.origin else "from outside"
        series.setdefault(f"{agent} ({subject})", []).append(record)
    return {name if len(series) > 1 else agent: each for name, each in series.items()}
