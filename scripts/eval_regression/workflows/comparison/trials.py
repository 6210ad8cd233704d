"""Screening and confirming two versions: the planner's rounds, carried out by the engine."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from eval_regression.engine.scheduler import ANY_PURPOSE, Engine
from eval_regression.engine.trials import Request
from eval_regression.results.record import CaseRecord, Run
from eval_regression.suite.model import Case
from eval_regression.text import one_line
from eval_regression.verdict.decide import decide
from eval_regression.verdict.evidence import Policy, Want
from eval_regression.verdict.findings import Status
from eval_regression.verdict.planner import plan
from eval_regression.versions.version import Version
from eval_regression.workspace.cache import Series
from eval_regression.workspace.slot import NEW, OLD, Purpose

_SUSPECTS_SHOWN = 8


@dataclass(frozen=True)
class Subject:
    """One case, and the two versions that it compares."""

    old: Version
    new: Version
    case: Case


@dataclass
class _Log:
    """One case's trials so far, for the old and the new version."""

    case: Case
    versions: tuple[Version, Version]
    series: Series
    sides: tuple[list[tuple[Request, Run]], ...] = field(default_factory=lambda: ([], []))
    asked: Counter[tuple[int, Purpose]] = field(default_factory=Counter)

    def request(self, side: int, purpose: Purpose) -> Request:
        self.asked[side, purpose] += 1
        slot = self.series.slot(self.asked[side, purpose], purpose, side)
        return Request(self.versions[side], self.case, slot, ("old", "new")[side])

    def record(self) -> CaseRecord:
        old, new = (tuple(run for _, run in side) for side in self.sides)
        return CaseRecord(self.case, old, new)


@dataclass(frozen=True)
class _Draw:
    """One screening run, or the two halves of a pair, which count only together."""

    log: _Log
    requests: dict[int, Request]


def compare(engine: Engine, old: Version, new: Version, cases: Sequence[Case], policy: Policy) -> list[CaseRecord]:
    return compare_together(engine, [Subject(old, new, case) for case in cases], policy)


def compare_together(engine: Engine, subjects: Sequence[Subject], policy: Policy) -> list[CaseRecord]:
    """One comparison with one alpha, over cases that may be of several targets. The records are in their order."""
    logs = [
        _Log(each.case, (each.old, each.new), engine.series("compare", each.case, (each.old, each.new), ANY_PURPOSE))
        for each in subjects
    ]
    going = _draw(engine, [draw for log in logs for draw in _borrowed(log)], "Regrading cached runs")
    confirming = False
    while going and (wants := plan([log.record().evidence() for log in logs], policy)):
        notice = _suspects(logs, policy) if not confirming and any(want.pairs for want in wants) else ""
        confirming = confirming or any(want.pairs for want in wants)
        draws = [draw for want in wants for draw in _wanted(logs[want.case], want)]
        going = _draw(engine, draws, "Confirming" if confirming else "Screening", notice, confirming)
    records = [log.record() for log in logs]
    for log, finding in zip(logs, decide([each.evidence() for each in records], policy).cases, strict=True):
        if finding.status is Status.INCONCLUSIVE:
            engine.forget_unfinished([*log.sides[OLD], *log.sides[NEW]])
    return records


def _borrowed(log: _Log) -> Iterator[_Draw]:
    for side in (OLD, NEW):
        slots = log.series.borrowed_slots(side)
        yield from (_Draw(log, {side: Request(log.versions[side], log.case, slot)}) for slot in slots)


def _wanted(log: _Log, want: Want) -> Iterator[_Draw]:
    for side, count in ((OLD, want.old), (NEW, want.new)):
        yield from (_Draw(log, {side: log.request(side, Purpose.SCREEN)}) for _ in range(count))
    for _ in range(want.pairs):
        yield _Draw(log, {side: log.request(side, Purpose.PAIR) for side in (OLD, NEW)})


def _draw(engine: Engine, draws: Sequence[_Draw], label: str, notice: str = "", further: bool = False) -> bool:
    """Add the draws' trials to their logs, and say whether all of them ran."""
    wanted = {(at, side): request for at, draw in enumerate(draws) for side, request in draw.requests.items()}
    runs = engine.gather(wanted, label, notice, further)
    for at, draw in enumerate(draws):
        if all((at, side) in runs for side in draw.requests):
            for side, request in draw.requests.items():
                draw.log.sides[side].append((request, replace(runs[at, side], paired=len(draw.requests) == 2)))
    return len(runs) == len(wanted)


def _suspects(logs: Sequence[_Log], policy: Policy) -> str:
    findings = decide([log.record().evidence() for log in logs], policy)
    names = [
        f"{one_line(log.case.name, 40)} / {one_line(assertion.text, 70)}"
        for log, case in zip(logs, findings.cases, strict=True)
        for assertion, finding in zip(log.case.assertions, case.assertions, strict=True)
        if finding.status is Status.SUSPECT
    ]
    if not names:
        return "Screening is done. No assertion dropped, but some cases need another look."
    more = [f"and {len(names) - _SUSPECTS_SHOWN} more"] if len(names) > _SUSPECTS_SHOWN else []
    return "\n  ".join(["Screening is done. Suspects:", *names[:_SUSPECTS_SHOWN], *more])
