"""Turning the draws of the mutation search into the engine's trials."""

from collections.abc import Sequence

from eval_regression.codec import digest
from eval_regression.engine.scheduler import ANY_PURPOSE, Engine
from eval_regression.engine.trials import Request
from eval_regression.results.record import Run
from eval_regression.suite.model import Case
from eval_regression.versions.version import Version
from eval_regression.workflows.mutation.mutants import Removal
from eval_regression.workflows.mutation.probe import BASELINE_RUNS, Baseline
from eval_regression.workflows.mutation.search import Draw, Finding, Obstacle


class Bench:
    """Its trials are kept by mutant, which is None for the intact version, and by case."""

    def __init__(self, engine: Engine, intact: Version, removals: Sequence[Removal], cases: Sequence[Case]) -> None:
        self._trials: dict[tuple[int | None, int], list[tuple[Request, Run]]] = {}
        self._engine = engine
        self._removals = removals
        self._intact, self._cases = intact, cases
        # Intact runs are evidence only against the mutants that they were made for. Other jobs screen with them.
        purpose = digest("intact", [(each.rule.path, each.rule.start, each.rule.end) for each in removals])
        self._series = [engine.series(purpose, case, [self._intact], borrow=ANY_PURPOSE) for case in self._cases]

    def baselines(self) -> list[Baseline]:
        """With whatever runs of the intact version earlier jobs have paid for."""
        used = sorted({case for each in self._removals for case in each.mutant.cases})
        wanted = {
            (case, slot): Request(self._intact, self._cases[case], slot)
            for case in used
            for slot in self._series[case].borrowed_slots()[:BASELINE_RUNS]
        }
        for (case, slot), run in self._engine.gather(wanted, "Grading cached runs again").items():
            self._trials.setdefault((None, case), []).append((wanted[case, slot], run))
        return [
            Baseline(len(case.assertions), [run.outcome(case) for run in self.runs(None, index)])
            for index, case in enumerate(self._cases)
        ]

    def run(self, draws: Sequence[Draw], label: str, notice: str) -> dict[Draw, Run]:
        wanted = {draw: self._request(draw) for draw in draws}
        runs = self._engine.gather(wanted, label, notice, further=True)
        for draw, run in runs.items():
            self._trials.setdefault((draw.mutant, draw.case), []).append((wanted[draw], run))
        return runs

    def runs(self, mutant: int | None, case: int) -> list[Run]:
        return [run for _, run in self._trials.get((mutant, case), ())]

    def all_runs(self) -> list[Run]:
        return list({request.slot: run for trials in self._trials.values() for request, run in trials}.values())

    def forget_unsettled(self, findings: dict[int, Finding]) -> None:
        errored = {index for index, finding in findings.items() if finding.obstacle is Obstacle.ERRORS}
        for (mutant, _), trials in self._trials.items():
            if bool(errored) if mutant is None else mutant in errored:
                self._engine.forget_unfinished(trials)

    def _request(self, draw: Draw) -> Request:
        case = self._cases[draw.case]
        version = self._intact if draw.mutant is None else self._removals[draw.mutant].version
        series = self._series[draw.case] if draw.mutant is None else self._engine.series("mutant", case, [version])
        return Request(version, case, series.slot(draw.number + 1), derived=draw.mutant is not None)
