"""Which trials each case needs next. They come in batches: the fewest runs that could settle something."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile
from typing import NamedTuple

from eval_regression.verdict.evidence import STREAMS, Evidence, Outcome, Policy, Stream, Want
from eval_regression.verdict.meant import runs_to_settle
from eval_regression.verdict.suspects import Question, Standing, assess, assess_rises, assess_suite, doubted_baselines
from eval_regression.verdict.thresholds import PRIOR

PLAINLY_BROKEN = 0.8
"""A gap this wide is run straight to its confirmation. Once the verdict is certain, no other is followed."""
SURE_ODDS = 30  # a case with these odds will probably decide the verdict, so the other suspects wait for it
FEW_FALLS = 2  # when more assertions than this have plainly fallen, confirming one case is enough
WIDESPREAD = 0.1  # with this share of all assertions plainly fallen, the likeliest case goes first, sure or not
FIRST_BATCH = 3
"""Of new runs for a suspect. With two, a quarter of the assertions that fail half the time would be cleared."""
MOST_AT_ONCE = 4  # the largest batch of new runs for a doubtful suspect
NEARLY_CLEAR = 2  # the old version is not run for a suspect that this many passes would clear, unless it keeps failing
GROWTH = 0.33
"""The smallest batch, as a share of the runs so far. Else a long doubt would be settled one run at a time."""
SWEEP_RUNS = 5  # the fewest runs of a version in a batch that tests the whole suite
SUITE_PAIRS = 60  # a small suite may be swept until it has had this many pairs in all

_Suspects = Mapping[int, Sequence[Question]]  # by case


def plan(cases: Sequence[Evidence], policy: Policy) -> list[Want]:
    """The next batch of each case that needs one, in the order of the cases; empty when the comparison is done."""
    first = list(_first_runs(cases, policy))
    if not policy.confirm or len(first) == len(cases):
        return first
    standings = assess(cases, policy)
    wants = [*_for_regressions(standings, policy)]
    wants += [Want(index, old=1) for index, doubted in enumerate(doubted_baselines(standings)) if doubted]
    wants += [runs_to_settle(index, case, each) for index, case in enumerate(cases) for each in case.meant]
    if policy.confirm_improvements:
        rises = enumerate(assess_rises(cases, policy))
        wants += [_follow_up(index, case, case.suspects).swapped() for index, case in rises if _is_open(case)]
    merged: dict[int, Want] = {}
    for want in [*first, *(want for want in wants if standings[want.case].screened)]:
        merged[want.case] = want | merged.get(want.case, want)
    return [merged[index] for index in sorted(merged) if merged[index] != Want(index)]


def _first_runs(cases: Sequence[Evidence], policy: Policy) -> Iterator[Want]:
    runs = {security: policy.effort(security).first_runs for security in (False, True)}
    for index, case in enumerate(cases):
        old, new = (max(0, runs[case.security] - len(side)) for side in (case.old, case.new))
        if old or new:
            yield Want(index, old, new)


def _for_regressions(cases: Sequence[Standing], policy: Policy) -> Iterator[Want]:
    broad = assess_suite(cases, policy)
    confirmed = ((case, each) for case in cases if case.confirmed for each in case.questions if each.confirmed)
    certain = broad.confirmed or not all(case.is_accepted(each) for case, each in confirmed)
    least_gap = PLAINLY_BROKEN if certain else 0.0
    unsettled = {index: _unsettled(case, least_gap) for index, case in enumerate(cases) if _is_open(case)}
    suspects: _Suspects = {index: own for index, own in unsettled.items() if own}
    if certain:
        chosen = suspects if policy.name_all or policy.thorough or _falls(cases) <= FEW_FALLS else {}
    else:
        chosen = _likely_to_decide(cases, suspects)
        if not chosen and broad.unexplained and all(case.screened for case in cases):
            yield from _sweep(cases)
        chosen = chosen or suspects
    yield from (_follow_up(index, cases[index], own) for index, own in chosen.items())


def _unsettled(case: Standing, least_gap: float) -> list[Question]:
    """An accepted drop needs no confirming. But a single crash is an error, and no drop yet."""
    wide = (each for each in case.suspects if each.count.gap >= least_gap)
    return [each for each in wide if each is case.finishing or not case.is_accepted(each)]


def _likely_to_decide(cases: Sequence[Standing], suspects: _Suspects) -> _Suspects:
    odds = {index: sum(map(_odds, own)) for index, own in suspects.items()}
    sure, falls = {index: own for index, own in suspects.items() if odds[index] >= SURE_ODDS}, _falls(cases)
    widespread = suspects and falls > WIDESPREAD * sum(len(case.assertions) for case in cases)
    if falls <= FEW_FALLS or not (sure or widespread):
        return sure
    best = max(odds, key=odds.__getitem__)
    return {best: [max(suspects[best], key=lambda each: (_odds(each), each.alpha))]}


def _odds(suspect: Question) -> float:
    return suspect.count.odds(PRIOR)


def _falls(cases: Sequence[Standing]) -> int:
    questions = (each for case in cases for each in case.questions)
    return sum(each.count.gap >= PLAINLY_BROKEN for each in questions if each.suspect or each.confirmed)


def _is_open(case: Standing) -> bool:
    if not (case.suspects and case.screened) or case.finishing.confirmed or case.futile:
        return False
    return len(case.evidence.pairs) < case.effort.max_pairs


def _follow_up(index: int, case: Standing, suspects: Sequence[Question]) -> Want:
    """The new version runs first. The old one catches up only for a suspect that fails again."""
    olds, news = len(case.evidence.fresh_old), len(case.evidence.fresh_new)
    totals = [_totals(suspect, case, olds, news) for suspect in suspects]
    old, new = (min(case.effort.max_pairs, max(side)) for side in zip(*totals, strict=True))
    return Want(index, fresh_old=max(0, old - olds), fresh_new=max(0, new - news))


def _totals(suspect: Question, case: Standing, olds: int, news: int) -> tuple[int, int]:
    """How many fresh runs the old and the new version should have after the next batch."""
    count, most = suspect.count, case.effort.max_pairs
    to_win = min(olds, news) + max(1, count.bet.pairs_to_win(suspect.alpha, most, count.old.rate, count.new.rate))
    if not case.effort.least_odds:
        to_allow = max(1, case.effort.tolerance.runs_to_allow(count.gap, count.runs), math.ceil(GROWTH * news))
        total = to_win if count.gap >= PLAINLY_BROKEN else min(to_win, min(olds, news) + to_allow)
        return total, total
    passes = range(1, MOST_AT_ONCE)
    to_clear = next((more for more in passes if count.odds(PRIOR, more) < case.effort.least_odds), MOST_AT_ONCE)
    if not news:
        return 0, min(max(to_clear, FIRST_BATCH) if count.gap >= PLAINLY_BROKEN else to_clear, to_win)
    if count.gap >= PLAINLY_BROKEN:
        return to_win, to_win
    may_clear = news < FIRST_BATCH or count.new.rate > PRIOR.failing
    if may_clear and to_clear <= NEARLY_CLEAR and news < min(to_win, most):
        return 0, news + max(to_clear, math.floor(GROWTH * news))
    if olds < news:
        return min(to_win, news), news
    total = min(to_win, news + max(to_clear, math.ceil(GROWTH * news)))
    return total, total


def _sweep(cases: Sequence[Standing]) -> Iterator[Want]:
    """Every case gets the same number of fresh runs, again on the new version first."""
    swept = {index: case for index, case in enumerate(cases) if case.is_swept}
    if not swept:
        return
    most = max(min(case.effort.sweep_pairs for case in swept.values()), SUITE_PAIRS // max(SWEEP_RUNS, len(swept)))
    old = min(most, *(len(case.evidence.fresh_new) for case in swept.values()))
    new = min(most, old + math.ceil(SWEEP_RUNS / len(swept)))
    for index, case in swept.items():
        olds, news = len(case.evidence.fresh_old), len(case.evidence.fresh_new)
        yield Want(index, fresh_old=max(0, old - olds), fresh_new=max(0, new - news))


class Draw(NamedTuple):
    case: int
    stream: Stream
    position: int
    """From 0."""


Outcomes = Mapping[Draw, Outcome]
_Batches = dict[int, list[Draw]]


class Course:
    """The course of one comparison, whose trials may finish in any order.

    The planner's batches are taken in rounds, and only those rounds make the evidence. So the verdict depends on what
    each trial found, and never on when it finished. Yet nobody waits for a round: a case whose batch is complete is
    planned ahead, and the later rounds then find their trials done.
    """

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
            self._begin_round([_extended(it, self._round.get(at, ()), outcomes) for at, it in enumerate(self._sure)])

    def _planned_ahead(self, outcomes: Outcomes) -> _Batches:
        while complete := [at for at, draws in self._batches.items() if all(draw in outcomes for draw in draws)]:
            for at in complete:
                self.so_far[at] = _extended(self.so_far[at], self._batches.pop(at), outcomes)
            wanted = self._plan(self.so_far)
            begun = {at: [draw for draw in draws if draw in self._named] for at, draws in self._batches.items()}
            kept = {at: self._batches[at] if at in wanted else draws for at, draws in begun.items() if draws}
            self._batches = wanted | kept
        return self._batches

    def _unnamed(self, batches: _Batches) -> list[Draw]:
        return [draw for draws in batches.values() for draw in draws if draw not in self._named]

    def _begin_round(self, cases: list[Evidence]) -> None:
        self._sure, self.so_far = cases, list(cases)
        self._round = self._plan(cases)
        self._batches = dict(self._round)

    def _plan(self, cases: Sequence[Evidence]) -> _Batches:
        return {want.case: _draws(want, cases[want.case]) for want in plan(cases, self._policy)}


def _draws(want: Want, case: Evidence) -> list[Draw]:
    """The versions take turns, so that a budget leaves whole pairs and a drifting model meets both alike."""
    turns = range(max(getattr(want, stream) for stream in STREAMS))
    due = ((stream, turn) for turn in turns for stream in STREAMS if turn < getattr(want, stream))
    return [Draw(want.case, stream, len(getattr(case, stream)) + turn) for stream, turn in due]


def _extended(case: Evidence, draws: Sequence[Draw], outcomes: Outcomes) -> Evidence:
    for stream in {draw.stream for draw in draws}:
        more = (outcomes[draw] for draw in draws if draw.stream == stream)
        case = replace(case, **{stream: (*getattr(case, stream), *more)})  # type: ignore[arg-type]
    return case
