"""The course of one comparison, whose trials may finish in any order.

The planner's batches are taken in rounds, and only those rounds make the evidence. So the verdict depends on what each
trial found, and never on when it finished. Yet nobody waits for a round: a case whose batch is complete is planned
ahead, and the later rounds then find their trials done.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile
from typing import NamedTuple

from eval_regression.verdict.evidence import STREAMS, Evidence, Outcome, Policy, Stream, Want
from eval_regression.verdict.planner import plan


class Draw(NamedTuple):
    """One trial, by its place in the evidence."""

    case: int
    stream: Stream
    position: int
    """From 0."""


Outcomes = Mapping[Draw, Outcome]
_Batches = dict[int, list[Draw]]


class Course:
    def __init__(self, cases: Sequence[Evidence], policy: Policy) -> None:
        self._policy = policy
        self._named: set[Draw] = set()
        self._batches: _Batches = {}
        self._begin_round(list(cases))

    def next(self, outcomes: Outcomes, idle: int) -> list[Draw]:
        """Trials to start, each named once: all that are sure to be needed, or else likely ones for `idle` workers."""
        self._close_rounds(outcomes)
        draws = self._unnamed(self._round) or self._unnamed(self._planned_ahead(outcomes))[:idle]
        self._named.update(draws)
        return draws

    @property
    def so_far(self) -> list[Evidence]:
        return self._likely

    def evidence(self, outcomes: Outcomes) -> list[Evidence]:
        """That of the rounds. If a stop cut them short, every trial counts that leaves no gap before it."""
        self._close_rounds(outcomes)
        if not self._round:
            return self._sure

        def unbroken(at: int, case: Evidence) -> Iterator[Draw]:
            for stream in STREAMS:
                draws = (Draw(at, stream, position) for position in count(len(getattr(case, stream))))
                yield from takewhile(outcomes.__contains__, draws)

        return [_extended(case, list(unbroken(at, case)), outcomes) for at, case in enumerate(self._sure)]

    def _close_rounds(self, outcomes: Outcomes) -> None:
        while self._round and all(draw in outcomes for draws in self._round.values() for draw in draws):
            self._begin_round(
                [_extended(case, self._round.get(at, ()), outcomes) for at, case in enumerate(self._sure)]
            )

    def _planned_ahead(self, outcomes: Outcomes) -> _Batches:
        while complete := [at for at, draws in self._batches.items() if all(draw in outcomes for draw in draws)]:
            for at in complete:
                self._likely[at] = _extended(self._likely[at], self._batches.pop(at), outcomes)
            wanted = self._plan(self._likely)
            begun = {at: [draw for draw in draws if draw in self._named] for at, draws in self._batches.items()}
            self._batches = wanted | {
                at: self._batches[at] if at in wanted else draws for at, draws in begun.items() if draws
            }
        return self._batches

    def _unnamed(self, batches: _Batches) -> list[Draw]:
        return [draw for draws in batches.values() for draw in draws if draw not in self._named]

    def _begin_round(self, cases: list[Evidence]) -> None:
        self._sure, self._likely = cases, list(cases)
        self._round = self._plan(cases)
        self._batches = dict(self._round)

    def _plan(self, cases: Sequence[Evidence]) -> _Batches:
        return {want.case: _draws(want, cases[want.case]) for want in plan(cases, self._policy)}


def _draws(want: Want, case: Evidence) -> list[Draw]:
    """The versions take turns, so that a budget leaves whole pairs and a drifting model meets both alike."""
    turns = range(max(getattr(want, stream) for stream in STREAMS))
    return [
        Draw(want.case, stream, len(getattr(case, stream)) + turn)
        for turn in turns
        for stream in STREAMS
        if turn < getattr(want, stream)
    ]


def _extended(case: Evidence, draws: Sequence[Draw], outcomes: Outcomes) -> Evidence:
    for stream in {draw.stream for draw in draws}:
        more = (outcomes[draw] for draw in draws if draw.stream == stream)
        case = replace(case, **{stream: (*getattr(case, stream), *more)})  # type: ignore[arg-type]
    return case
