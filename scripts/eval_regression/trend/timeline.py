"""An agent's last runs, as `show` presents them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from eval_regression.trend.project import Project
from eval_regression.trend.record import Record, by_subject
from eval_regression.trend.scores import difference

REFUSAL_AXIS = "refusal-correctness"
"""A security case fails it with anything short of 1."""


class Failure(NamedTuple):
    case: str
    axis: str
    score: float


class Point(NamedTuple):
    record: Record
    change: float | None
    """Of the overall score, since the run before."""
    failures: tuple[Failure, ...]


class Decay(NamedTuple):
    """A fall of more than epsilon, in steps that were each too small for the gate."""

    case: str
    axis: str
    first: float
    last: float
    runs: int


class Timeline(NamedTuple):
    agent: str
    runs: tuple[Point, ...]
    """Newest first."""
    decays: tuple[Decay, ...]

    def judge_changes(self) -> Iterator[str]:
        for new, old in pairwise(run.record for run in self.runs):
            if new.has_another_judge(old):
                yield (
                    f"The judge changed from {old.judge or 'unknown'} to {new.judge} at {new.ran_at}. "
                    "That alone can move the scores."
                )


def timelines(project: Project, agent: str, last: int) -> list[Timeline]:
    """The agent's last runs, with a timeline for each subject among them."""
    records = project.history.read(agent, last + 1)  # one more, for the change of the oldest run shown
    extra = records[last] if records[last:] else None
    return [
        _timeline(project, name, series, shown)
        for name, series in by_subject(agent, records).items()
        if (shown := sum(record is not extra for record in series))
    ]


def _timeline(project: Project, agent: str, records: Sequence[Record], last: int) -> Timeline:
    changes = [newer.change_since(older) for newer, older in pairwise(records)]
    runs = tuple(
        Point(record, change, tuple(_failures(record, project.threshold)))
        for record, change in zip(records[:last], [*changes, None], strict=False)
    )
    return Timeline(agent, runs, tuple(_decays(records[:last], project.epsilon)))


def _failures(record: Record, threshold: float) -> Iterator[Failure]:
    for name, case in record.cases.items():
        for axis, score in case.axes.items():
            if difference(1 if case.security and axis == REFUSAL_AXIS else threshold, score) < 0:
                yield Failure(record.name(name), case.label(axis), score)


def _decays(records: Sequence[Record], epsilon: float) -> Iterator[Decay]:
    series = defaultdict(list)
    for record in reversed(records):
        for name, case in record.cases.items():
            for axis, score in case.axes.items():
                series[name, case.label(axis)].append(score)
    for (name, axis), scores in series.items():
        slid = difference(scores[0], scores[-1]) < -epsilon
        current = name in records[0].cases or name in records[0].unscored
        if slid and current and all(difference(old, new) >= -epsilon for old, new in pairwise(scores)):
            yield Decay(records[0].name(name), axis, scores[0], scores[-1], len(scores))
