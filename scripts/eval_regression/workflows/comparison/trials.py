"""Comparing two versions: the trials that the planner wants, carried out by the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile

from eval_regression.edit.traces import cannot_have_seen, hidden_changes
from eval_regression.engine.scheduler import ANY_PURPOSE, Engine, Round
from eval_regression.engine.trials import Request, Work
from eval_regression.results.cost import pairs_to_confirm
from eval_regression.results.record import CaseRecord, Claim, Run
from eval_regression.selection.setup import Setup
from eval_regression.suite.model import Case
from eval_regression.text import one_line
from eval_regression.verdict.decide import decide
from eval_regression.verdict.evidence import STREAMS, Evidence, Outcome, Policy, Stream
from eval_regression.verdict.findings import Status, Verdict
from eval_regression.verdict.planner import Course, Draw
from eval_regression.versions.version import Version
from eval_regression.workspace.cache import NEW, OLD, Purpose

_SUSPECTS_SHOWN = 8
_FRESH: tuple[Stream, ...] = ("fresh_old", "fresh_new")


def compare(engine: Engine, setup: Setup, policy: Policy, claims: Sequence[Claim] = ()) -> list[CaseRecord]:
    meant = {(each.case, each.assertion) for each in claims if each.meant}

    def informed(case: Case, evidence: Evidence) -> Evidence:
        own = tuple((at,) for at, each in enumerate(case.assertions) if (case.id, each.id) in meant)
        return replace(evidence, meant=own or evidence.meant, accepted=setup.accepts(case))

    trials = _Trials(engine, (setup.old, setup.new), setup.runnable, policy)
    evidence = trials.follow(list(map(informed, setup.runnable, trials.cached())))
    limit = policy.max_cost_increase
    pairs = policy.confirm and limit is not None and pairs_to_confirm(trials.records(evidence), limit)
    if pairs and decide(evidence, policy).verdict is not Verdict.REGRESSED:
        evidence = trials.follow(trials.with_pairs(evidence, pairs))
    trials.forget_unsettled(evidence)
    return trials.records(evidence)


class _Trials:
    """Gives each draw its slot in the cache, and keeps the runs."""

    def __init__(self, engine: Engine, versions: Sequence[Version], cases: Sequence[Case], policy: Policy) -> None:
        self._engine, self._versions, self._cases, self._policy = engine, versions, cases, policy
        self._series = [engine.series("compare", case, versions, ANY_PURPOSE) for case in cases]
        self._borrowed = [[series.borrowed_slots(side) for side in (OLD, NEW)] for series in self._series]
        self._runs: dict[Draw, Run] = {}
        self._outcomes: dict[Draw, Outcome] = {}
        self._has_named_suspects = False
        self._hidden = hidden_changes(*versions)
        self._stand_ins: set[Draw] = set()
        self._held: list[Draw] = []

    def cached(self) -> list[Evidence]:
        """What earlier jobs have paid for."""
        draws = [
            Draw(at, STREAMS[side], position)
            for at, sides in enumerate(self._borrowed)
            for side, slots in enumerate(sides)
            for position in range(len(slots))
        ]
        self._keep(self._engine.gather(self._requests(draws), Round("Grading cached runs again")))
        return list(map(self._evidence, range(len(self._cases))))

    def follow(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        """Run what the planner wants, until it wants no more or the job is stopped."""
        course = Course(evidence, self._policy)

        def more(runs: Mapping[Draw, Run], idle: int) -> tuple[dict[Draw, Request], Round]:
            self._keep(runs)
            draws = self._ready(course.next(self._outcomes, idle))
            if any(draw.stream in _FRESH for draw in draws):
                self._engine.confirm(self._having(Status.REGRESSION, course.evidence(self._outcomes)))
                return self._requests(draws), Round("Confirming", self._suspects(course.so_far))
            return self._requests(draws), Round("Running both versions")

        self._keep(self._engine.pursue(more))
        found = course.evidence(self._outcomes)
        self._engine.confirm(self._having(Status.REGRESSION, found))
        return found

    def with_pairs(self, evidence: Sequence[Evidence], pairs: int) -> list[Evidence]:
        """With at least this many fresh runs of each case on each version."""
        draws = [Draw(at, stream, n) for at in range(len(evidence)) for n in range(pairs) for stream in _FRESH]
        self._keep(self._engine.gather(self._requests(draws), Round("Confirming the rise in cost")))

        def grown(at: int, stream: Stream) -> tuple[Outcome, ...]:
            return self._unbroken(at, stream)[: max(pairs, len(getattr(evidence[at], stream)))]

        return [
            replace(case, fresh_old=grown(at, "fresh_old"), fresh_new=grown(at, "fresh_new"))
            for at, case in enumerate(evidence)
        ]

    def records(self, evidence: Sequence[Evidence]) -> list[CaseRecord]:
        return [self._record(at, case) for at, case in enumerate(evidence)]

    def forget_unsettled(self, evidence: Sequence[Evidence]) -> None:
        findings = decide(evidence, self._policy).cases
        unsettled = (each for each in self._runs.items() if findings[each[0].case].status is Status.INCONCLUSIVE)
        self._engine.forget_unfinished((self._request(draw), run) for draw, run in unsettled)

    def _ready(self, draws: Sequence[Draw]) -> list[Draw]:
        """The first old trial, if it cannot have seen the edit, stands as the first new one too.

        Choosing among several would favour runs that read little. Only a trigger case is short enough to wait for.
        """
        wanted, self._held, changes, source = [*self._held, *draws], [], self._hidden, self._engine.source
        for draw in wanted:
            may_wait = self._borrowed[draw.case][OLD] or self._cases[draw.case].tests_triggering
            if changes is None or draw != Draw(draw.case, "new", 0) or not may_wait:
                continue
            if (first := self._runs.get(Draw(draw.case, "old", 0))) is None:
                self._held.append(draw)
            elif cannot_have_seen(first.trial, changes) and source.work_left(self._request(draw)) is Work.RUN:
                self._stand_ins.add(draw)
        held = set(self._held)
        return [draw for draw in wanted if draw not in held]

    def _record(self, at: int, evidence: Evidence) -> CaseRecord:
        used = {stream: len(getattr(evidence, stream)) for stream in STREAMS}

        def runs(*streams: Stream) -> tuple[Run, ...]:
            draws = (Draw(at, stream, position) for stream in streams for position in range(used[stream]))
            return tuple(replace(self._runs[draw], paired=draw.stream in _FRESH) for draw in draws)

        def is_paid_for(draw: Draw) -> bool:
            return not self._engine.source.is_reused(self._request(draw))

        later = ((Draw(at, stream, position) for position in count(used[stream])) for stream in STREAMS)
        unused = sum(len(list(takewhile(is_paid_for, draws))) for draws in later)
        return CaseRecord(self._cases[at], runs("old", "fresh_old"), runs("new", "fresh_new"), unused=unused)

    def _evidence(self, at: int) -> Evidence:
        old, new = self._unbroken(at, "old"), self._unbroken(at, "new")
        return replace(CaseRecord(self._cases[at]).evidence(), old=old, new=new, cached=bool(old))

    def _unbroken(self, at: int, stream: Stream) -> tuple[Outcome, ...]:
        draws = takewhile(self._outcomes.__contains__, (Draw(at, stream, position) for position in count()))
        return tuple(self._outcomes[draw] for draw in draws)

    def _keep(self, runs: Mapping[Draw, Run]) -> None:
        for draw in runs.keys() - self._runs.keys():
            self._runs[draw] = replace(runs[draw], reused=True) if draw in self._stand_ins else runs[draw]
            self._outcomes[draw] = runs[draw].outcome(self._cases[draw.case])

    def _requests(self, draws: Sequence[Draw]) -> dict[Draw, Request]:
        return {draw: self._request(draw) for draw in draws}

    def _request(self, draw: Draw) -> Request:
        if draw in self._stand_ins:
            return self._request(Draw(draw.case, "old", 0))
        side, series = OLD if draw.stream.endswith("old") else NEW, self._series[draw.case]
        borrowed = () if draw.stream in _FRESH else self._borrowed[draw.case][side]
        purpose = Purpose.PAIR if draw.stream in _FRESH else Purpose.SCREEN
        own = draw.position - len(borrowed)
        slot = borrowed[draw.position] if own < 0 else series.slot(own + 1, purpose, side)
        return Request(self._versions[side], self._cases[draw.case], slot, STREAMS[side])

    def _suspects(self, evidence: Sequence[Evidence]) -> str:
        """Said once, before the first further run."""
        if self._has_named_suspects:
            return ""
        self._has_named_suspects = True
        names = self._having(Status.SUSPECT, evidence)
        more = [f"and {len(names) - _SUSPECTS_SHOWN} more"] if names[_SUSPECTS_SHOWN:] else []
        suspects = "\n  ".join(["Suspects so far, which may be chance:", *names[:_SUSPECTS_SHOWN], *more])
        return suspects if names else "Some cases need another look."

    def _having(self, status: Status, evidence: Sequence[Evidence]) -> list[str]:
        return [
            f"{one_line(case.name, 40)} / {one_line(assertion.label, 70)}"
            for case, found in zip(self._cases, decide(evidence, self._policy).cases, strict=True)
            for assertion, finding in zip(case.assertions, found.assertions, strict=True)
            if finding.status is status
        ]
