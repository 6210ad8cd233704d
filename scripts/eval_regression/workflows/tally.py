"""Following a job for the person who pays: how far it is, and whether it may cost what it is about to."""

import math

from eval_regression.engine.scheduler import DEFAULT_JOBS, Engine, Round
from eval_regression.engine.spending import Budget
from eval_regression.engine.trials import Request
from eval_regression.messages import counted, some
from eval_regression.reports.summary import Answer
from eval_regression.results.record import Run
from eval_regression.trial import Usage

TYPICAL_RUN_USD, TYPICAL_RUN_SECONDS = 0.58, 107  # the means of recorded runs of real models


def price(runs: int, cost_usd: float | None) -> str:
    """Of all the runs together. Without a known cost, the typical one stands in."""
    if cost_usd is None:
        return f"about ${runs * TYPICAL_RUN_USD:.2f} at a typical ${TYPICAL_RUN_USD} a run"
    return f"about ${cost_usd:.2f}"


def expected_usd(plan: Answer) -> float:
    known = plan.document["estimated_cost_usd"]
    return float(plan.document["planned_runs"] * TYPICAL_RUN_USD if known is None else known)


def allowance(budget: Budget) -> float:
    """What a job may cost before the person is asked. Whoever sets a budget has answered already."""
    return math.inf if budget.max_runs or budget.max_cost_usd else budget.ask_above_usd


def allowance_after_a_yes(usd: float) -> float:
    """Confirming a drop takes runs that no estimate has, and those should not bring a question each."""
    return 2 * usd


class Tally:
    """An observer that counts a job's runs. By itself it shows nothing and asks nobody."""

    def __init__(self, allowed_usd: float = math.inf) -> None:
        self.allowed_usd = allowed_usd
        self.total = self._asked = 0
        self._label = self._notice = ""
        self._each = Usage()

    def watch(self, engine: Engine, budget: Budget) -> None:
        self._engine, self._jobs = engine, budget.jobs or DEFAULT_JOBS
        self.earlier = self._asked = len(engine.meter.paid)

    def starting(self, batch: Round) -> None:
        runs = self.total = self._asked + batch.runs + batch.to_come
        self._asked += 0 if batch.forecast else batch.runs
        self._notice = batch.notice or (self._notice if batch.label == self._label else "")
        self._label = batch.label
        self._each = self._each if batch.each == Usage() else batch.each
        each = self._each.cost_usd
        usd = runs * (TYPICAL_RUN_USD if each is None else each)
        if batch.runs and usd > self.allowed_usd:
            cost = price(runs, None if each is None else usd)
            self.ask(f"{batch.label} brings this job to {counted(runs, 'run')}, {cost}. Go on?", usd)
        self.changed()

    def finished(self, request: Request, run: Run) -> None:
        if self._each == Usage():
            self._each = Usage.total([run.trial.usage, run.trial.judge_usage])
        self.changed()

    def changed(self) -> None:
        """There is new `progress`."""

    def ask(self, question: str, usd: float) -> None:
        """Raise the allowance, or halt the meter."""

    @property
    def progress(self) -> str:
        engine = self._engine
        done, spent = len(engine.meter.paid), engine.meter.spent.cost_usd
        seconds = math.ceil((self.total - done) / self._jobs) * (self._each.seconds or TYPICAL_RUN_SECONDS)
        figures = [
            f"{done} of {counted(self.total, 'trial')} done",
            "cost unknown" if spent is None and done else f"${spent or 0:.2f} spent",
            f"about {max(1, round(seconds / 60))} min left",
        ]
        found = f"Confirmed as broken: {some(sorted(engine.confirmed))}" if engine.confirmed else self._notice
        return f"{self._label}: {', '.join(figures)}.\n{found}".strip()
