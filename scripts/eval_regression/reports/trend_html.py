"""Timelines as one page of charts: each agent's overall score, its axes and its cases."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from posixpath import dirname
from urllib.parse import quote

from eval_regression.collecting import by_key
from eval_regression.reports.rendering import render_page
from eval_regression.trend.project import Project
from eval_regression.trend.record import Record, decimal, difference, mean, signed
from eval_regression.trend.timeline import Decay, Point, Timeline

_SHARED_AXES = 12
_COLUMNS = 12
_STANDINGS = ("FAILING", "SLOW_DECAY", "NOT_SCORED", "PASSING", "REMOVED")
"""Of a case in the latest run, from the gravest."""


@dataclass(frozen=True)
class _Series:
    name: str
    scores: Sequence[float | None]  # One for each run, the oldest first. None is a gap, never a zero.

    @property
    def change(self) -> float | None:
        known = [score for score in self.scores if score is not None]
        return difference(known[0], known[-1]) if known[1:] else None


@dataclass(frozen=True)
class _Scale:
    """Places scores in a chart, in percent from its top left corner."""

    floor: float
    runs: int

    def x(self, run: int) -> float:
        return round(100 * run / (self.runs - 1), 2) if self.runs > 1 else 50

    def y(self, score: float) -> float:
        return round(100 * (1 - score) / (1 - self.floor), 2)

    def path(self, series: _Series) -> str:
        """A line that breaks at each gap. `h0` makes a dot of a score that has no neighbour."""
        return "".join(
            f"{'M' if before is None else 'L'}{self.x(run)} {self.y(score)}{'h0' if before is None else ''}"
            for run, (before, score) in enumerate(zip([None, *series.scores], series.scores, strict=False))
            if score is not None
        )


@dataclass(frozen=True)
class _Case:
    series: _Series
    axes: Sequence[_Series]
    standing: str
    failing: set[tuple[int, str]]  # by run and axis
    decays: Sequence[Decay]

    @property
    def columns(self) -> list[int]:
        """The runs that its table has room for: the first, the last, and the latest at which a score moved."""
        rows = list(zip(self.series.scores, *(axis.scores for axis in self.axes), strict=True))
        moved = [run for run in range(1, len(rows) - 1) if rows[run] != rows[run - 1]]
        return sorted({0, *moved[2 - _COLUMNS :], len(rows) - 1})


def trend_html(project: Project, timelines: Sequence[Timeline], page: Path) -> bytes:
    def scale(series: Iterable[_Series]) -> _Scale:
        """One for charts that stand together, from a round figure under the threshold and every score."""
        rows = [each.scores for each in series]
        lowest = min([project.threshold, *(score for row in rows for score in row if score is not None)])
        return _Scale(max(0, math.ceil(lowest * 10 - 1) / 10), max(map(len, rows), default=0))

    agents = [_agent(timeline, project.epsilon) for timeline in timelines]
    helpers = {"scale": scale, "decimal": decimal, "signed": signed, "commit": _commit}
    return render_page("trend", project=project, agents=agents, report=partial(_report, project, page), **helpers)


def _commit(run: Point) -> str:
    return run.commit.name if run.commit else (run.record.sha or "")[:8] + (" with edits" if run.record.dirty else "")


def _report(project: Project, page: Path, record: Record) -> str:
    if not record.iteration or not (file := project.root / record.iteration / "report.html").is_file():
        return ""
    return quote(Path(os.path.relpath(file, page.absolute().parent)).as_posix())


def _agent(timeline: Timeline, epsilon: float) -> dict[str, object]:
    runs, decays = timeline.runs[::-1], list(timeline.decays(epsilon))
    failing = defaultdict(set)
    for position, run in enumerate(runs):
        keys = {run.record.name(case): case for case in run.record.cases}
        for failure in run.failures:
            failing[keys[failure.case]].add((position, failure.axis))
    names = {case: run.record.name(case) for run in runs for case in run.record.suite}
    order = dict.fromkeys(case for run in timeline.runs for case in run.record.suite)
    cases = [
        _case(key, names[key], runs, failing[key], [it for it in decays if it.case == names[key]]) for key in order
    ]
    cases.sort(key=lambda case: _STANDINGS.index(case.standing))
    charts = {"overall": _Series(timeline.agent, [run.record.overall for run in runs]), "axes": _shared_axes(cases)}
    standings = Counter(case.standing for case in cases)
    return {"timeline": timeline, "runs": runs, "cases": cases, "standings": standings, **charts}


def _case(key: str, name: str, runs: Sequence[Point], failing: set[tuple[int, str]], decays: Sequence[Decay]) -> _Case:
    history = [run.record.cases.get(key) for run in runs]
    axes: dict[str, list[float | None]] = defaultdict(lambda: [None] * len(runs))
    for position, case in enumerate(history):
        if case:
            for axis, score in case.axes.items():
                axes[case.label(axis)][position] = score
    if history[-1] is None:
        latest = runs[-1].record  # a plugin's run leaves out the skills that the edit cannot affect
        covered = not latest.origin or dirname(key) in map(dirname, latest.cases)
        standing = "REMOVED" if covered and key not in latest.unscored else "NOT_SCORED"
    elif any(position == len(runs) - 1 for position, _ in failing):
        standing = "FAILING"
    else:
        standing = "SLOW_DECAY" if decays else "PASSING"
    series = _Series(name, [case.score if case else None for case in history])
    return _Case(series, [_Series(*axis) for axis in axes.items()], standing, failing, decays)


def _shared_axes(cases: Sequence[_Case]) -> list[_Series]:
    """The mean of each of the commonest axes. One that a single case has is charted with that case alone."""
    rows = by_key((axis.name, axis.scores) for case in cases for axis in case.axes)
    shared = sorted((name for name in rows if len(rows[name]) > 1), key=lambda name: -len(rows[name]))
    return [_Series(name, list(map(_mean, zip(*rows[name], strict=True)))) for name in shared[:_SHARED_AXES]]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return mean(known) if known else None
