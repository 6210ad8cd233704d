"""An agent's last runs, as `show` presents them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from eval_regression.text import counted, markdown, one_line
from eval_regression.trend.project import Project
from eval_regression.trend.record import Record, by_subject, decimal, difference, signed, to_line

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


_BARS = "▁▂▃▄▅▆▇█"
_SMALLEST_SPAN = 0.07
"""One bar to a point at most, so that a wobble does not look like a cliff."""
_AXES_SHOWN = 5


def show_markdown(project: Project, timelines: Sequence[Timeline]) -> str:
    sections = ["\n".join(_section(timeline)) for timeline in timelines if timeline.runs]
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
                "slowDecay": [decay._asdict() for decay in timeline.decays],
            }
            for timeline in timelines
        ],
    }


def _run_json(agent: str, run: Point) -> dict[str, Any]:
    return {**to_line(agent, run.record), "delta": run.change, "failing": [each._asdict() for each in run.failures]}


def _section(timeline: Timeline) -> Iterator[str]:
    yield f"## {markdown(timeline.agent)} (last {counted(len(timeline.runs), 'run')})\n"
    yield "| Run                  | Overall | Δ      | Failing axes |"
    yield "|----------------------|---------|--------|--------------|"
    for run in timeline.runs:
        change = "-" if run.change is None else signed(run.change)
        unscored = f"; {counted(len(run.record.unscored), 'case')} not scored" if run.record.unscored else ""
        when = markdown(run.record.ran_at) + (" (uncommitted)" if run.record.origin and run.record.dirty else "")
        yield (f"| {when:<20} | {decimal(run.record.overall):<7} | {change:<6} | {_failing(run)}{unscored} |")
    yield f"\nOverall, oldest to newest: {_sparkline(timeline.runs)}"
    yield from (f"\n{markdown(change)}" for change in timeline.judge_changes())
    if timeline.decays:
        yield "\n### Slow decay"
    for case, axis, first, last, runs in timeline.decays:
        slide = f"{decimal(first)} → {decimal(last)} ({signed(difference(first, last))})"
        yield f"- {markdown(case)}: {markdown(axis)} {slide} over {runs} runs"


def _failing(run: Point) -> str:
    scores = defaultdict(list)
    for failure in run.failures:
        scores[failure.axis].append(failure.score)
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
