"""An agent's history as `show` presents it: a point for each version of a target, or for each run from outside."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from eval_regression.collecting import by_key
from eval_regression.messages import counted, markdown, one_line
from eval_regression.trend.project import Project
from eval_regression.trend.record import Commit, Fall, Record, by_subject, decimal, difference, signed, to_line

REFUSAL_AXIS = "refusal-correctness"  # a security case fails it with anything short of 1
_FEWEST_READ, _MOST_READ = 100, 1000
"""Of our own records. A version may have been measured many times, and an old one only lately."""
_BARS = "▁▂▃▄▅▆▇█"
_SMALLEST_SPAN = 0.07  # one bar to a point at most, so that a wobble does not look like a cliff
_AXES_SHOWN = 5


class Failure(NamedTuple):
    case: str
    axis: str
    score: float


class Point(NamedTuple):
    record: Record
    change: float | None
    """Of the overall score, since the point before."""
    failures: tuple[Failure, ...]
    commit: Commit | None = None
    """The one that brought this version. None for scores from outside."""

    @property
    def name(self) -> str:
        return self.commit.name if self.commit else self.record.ran_at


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
    falls: Sequence[Fall] = ()
    elsewhere: int = 0
    """How many measured versions the history of HEAD does not hold."""

    @property
    def extent(self) -> str:
        return counted(len(self.runs), "version" if self.runs[0].commit else "run")

    def last(self, count: int | None) -> "Timeline":
        return self._replace(runs=self.runs[:count])

    def notes(self) -> Iterator[str]:
        for new, old in pairwise(self.runs):
            if new.record.has_another_judge(old.record):
                judges = f"from {old.record.judge or 'unknown'} to {new.record.judge}"
                yield f"The judge changed {judges} at {new.name}. That alone can move the scores."
        if self.elsewhere:
            yield f"Not shown: {counted(self.elsewhere, 'measured version')} that no commit of this branch holds."

    def decays(self, epsilon: float) -> Iterator[Decay]:
        cases = (each for run in reversed(self.runs) for each in run.record.cases.items())
        series = by_key(((name, case.label(axis)), score) for name, case in cases for axis, score in case.axes.items())
        for (name, axis), scores in series.items():
            latest, slid = self.runs[0].record, difference(scores[0], scores[-1]) < -epsilon
            if slid and name in latest.suite and all(difference(old, new) >= -epsilon for old, new in pairwise(scores)):
                yield Decay(latest.name(name), axis, scores[0], scores[-1], len(scores))


def timelines(project: Project, agent: str, last: int | None) -> list[Timeline]:
    """One for each subject. With `last`, only as much of the history is read as it takes to show so many points."""
    records = project.history.read(agent, last and last + 1)  # one more, for the change of the oldest point shown
    if last and any(record.origin for record in records):
        records = project.history.read(agent, max(_FEWEST_READ, 10 * last))
        if len({record.origin.content for record in records if record.origin}) <= last:
            records = project.history.read(agent, max(_MOST_READ, 10 * last))
    return [_timeline(project, name, series) for name, series in by_subject(agent, records).items()]


def _timeline(project: Project, agent: str, records: Sequence[Record]) -> Timeline:
    commits: Sequence[Commit | None] = [None] * len(records)
    falls, elsewhere = list[Fall](), 0
    if origin := records[0].origin:
        from eval_regression.trend.checkout import versions_in_order  # scores from outside need no git

        commits, records, falls, elsewhere = versions_in_order(project.root, origin, records)
    changes = [*(newer.change_since(older) for newer, older in pairwise(records)), None]
    failures = (tuple(_failures(record, project.threshold)) for record in records)
    return Timeline(agent, tuple(map(Point, records, changes, failures, commits)), falls, elsewhere)


def _failures(record: Record, threshold: float) -> Iterator[Failure]:
    for name, case in record.cases.items():
        for axis, score in case.axes.items():
            if difference(1 if case.security and axis == REFUSAL_AXIS else threshold, score) < 0:
                yield Failure(record.name(name), case.label(axis), score)


def show_markdown(project: Project, timelines: Sequence[Timeline]) -> str:
    sections = ["\n".join(_section(timeline, project.epsilon)) for timeline in timelines]
    nothing = f"No runs are recorded in {markdown(str(project.history.folder))} yet."
    return "\n\n".join([f"# Agent Eval Trend: {markdown(project.name)}", *(sections or [nothing])])


def show_json(project: Project, timelines: Sequence[Timeline]) -> dict[str, Any]:
    return {
        "format": 1,
        "project": project.name,
        "historyDir": str(project.history.folder),
        "threshold": project.threshold,
        "epsilon": project.epsilon,
        "agents": [
            {
                "agent": timeline.agent,
                "runs": [_run_json(timeline.agent, run) for run in timeline.runs],
                "sparkline": _sparkline(timeline.runs),
                "slowDecay": [decay._asdict() for decay in timeline.decays(project.epsilon)],
                "falls": [_fall_json(fall) for fall in timeline.falls],
            }
            for timeline in timelines
        ],
        "falls": [{"agent": timeline.agent, **_fall_json(fall)} for timeline in timelines for fall in timeline.falls],
    }


def _run_json(agent: str, run: Point) -> dict[str, Any]:
    return {**to_line(agent, run.record), "delta": run.change, "failing": [each._asdict() for each in run.failures]}


def _fall_json(fall: Fall) -> dict[str, Any]:
    commits = [commit.sha for commit in fall.commits if commit.sha]
    return {"case": fall.case, "commits": commits, "uncommitted": not fall.end.sha, "confirmed": fall.confirmed}


def _section(timeline: Timeline, epsilon: float) -> Iterator[str]:
    yield f"## {markdown(timeline.agent)}" + (f" (last {timeline.extent})" if timeline.runs else "")
    if timeline.runs:
        yield from _table(timeline.runs)
    yield from (f"\n{markdown(note)}" for note in timeline.notes())
    if timeline.falls:
        yield "\n### Falls"
    yield from (f"- {markdown(fall.case)} {markdown(fall.sentence)}" for fall in timeline.falls)
    if decays := list(timeline.decays(epsilon)):
        yield "\n### Slow decay"
    for case, axis, first, last, runs in decays:
        slide = f"{decimal(first)} → {decimal(last)} ({signed(difference(first, last))})"
        yield f"- {markdown(case)}: {markdown(axis)} {slide} over {runs} runs"


def _table(runs: Sequence[Point]) -> Iterator[str]:
    yield f"\n| {'Commit' if runs[0].commit else 'Run':<20} | Overall | Δ      | Failing axes |"
    yield "|----------------------|---------|--------|--------------|"
    for run in runs:
        change = "-" if run.change is None else signed(run.change)
        unscored = f"; {counted(len(run.record.unscored), 'case')} not scored" if run.record.unscored else ""
        name = markdown(run.name)
        yield f"| {name:<20} | {decimal(run.record.overall):<7} | {change:<6} | {_failing(run)}{unscored} |"
    yield f"\nOverall, oldest to newest: {_sparkline(runs)}"


def _failing(run: Point) -> str:
    scores = by_key((failure.axis, failure.score) for failure in run.failures)
    axes = [(markdown(one_line(axis, 40)), each) for axis, each in scores.items()][:_AXES_SHOWN]
    more = f" and {len(scores) - len(axes)} more" if len(scores) > len(axes) else ""
    if len(axes) > 1 and len({len(each) for _, each in axes}) == 1:
        return f"{', '.join(axis for axis, _ in axes)} ({counted(len(axes[0][1]), 'case')} each){more}"
    return ", ".join(f"{axis} ({_cases(each)})" for axis, each in axes) + more or "none"


def _cases(scores: Sequence[float]) -> str:
    return f"1 case @{decimal(scores[0], unlike=1)}" if len(scores) == 1 else f"{len(scores)} cases"


def _sparkline(runs: Sequence[Point]) -> str:
    scores = [run.record.overall for run in reversed(runs)]
    top = max(scores, default=0)
    span = max(top - min(scores, default=0), _SMALLEST_SPAN)
    return "".join(_BARS[-1 - round((top - score) / span * (len(_BARS) - 1))] for score in scores)
