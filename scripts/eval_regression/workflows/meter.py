"""What a job has spent, and whether it may spend more."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from eval_regression.codec import decode, encode
from eval_regression.trial import Usage


@dataclass(frozen=True)
class Budget:
    max_cost_usd: float | None = None
    max_runs: int | None = None
    max_seconds: float | None = None
    jobs: int | None = None
    """Trials at once."""


class Cause(Enum):
    RUNS = "runs"
    COST = "cost"
    TIME = "time"
    FAULT = "fault"
    PERSON = "person"


@dataclass(frozen=True)
class Stop:
    cause: Cause
    message: str

    @property
    def resumable(self) -> bool:
        """The job is not over: the same command goes on in the same iteration."""
        return self.cause in (Cause.TIME, Cause.FAULT)


@dataclass(frozen=True)
class _Payment:
    usage: Usage
    trial: str = ""
    """The trial that it produced, if it did."""


class Meter:
    """Payments go to a journal, so the budgets hold across pauses and crashes."""

    def __init__(self, budget: Budget, journal: Path | None) -> None:
        self.stop: Stop | None = None
        self.spent = Usage()
        self._budget = budget
        self._journal = journal
        self._paid: set[str] = set()
        self._started = time.monotonic()
        self._lock = threading.Lock()
        self._has_worked = False
        for line in journal.read_bytes().splitlines() if journal and journal.exists() else ():
            with suppress(ValueError):  # a crash may have torn the last line
                self._count(decode(_Payment, json.loads(line)))
        self._admitted = set(self._paid)

    @property
    def cost_left(self) -> float | None:
        ceiling = self._budget.max_cost_usd
        return None if ceiling is None else ceiling - (self.spent.cost_usd or 0)

    def has_paid_for(self, trial: str) -> bool:
        return trial in self._paid

    def halt(self, cause: Cause, message: str) -> None:
        self.stop = self.stop or Stop(cause, message)

    def admits(self, trial: str | None) -> bool:
        """Whether a new trial may start or, given None, a cached one may be judged."""
        budget = self._budget
        with self._lock:
            if self.cost_left is not None and self.cost_left <= 0:
                self.halt(Cause.COST, f"--max-cost-usd {budget.max_cost_usd:g} was reached")
            # Each call gets something done, however short its time is.
            if budget.max_seconds and self._has_worked and time.monotonic() - self._started >= budget.max_seconds:
                self.halt(Cause.TIME, f"paused after --max-seconds {budget.max_seconds:g}")
            if self.stop and self.stop.cause is not Cause.RUNS:
                return False
            if trial is not None and trial not in self._admitted:
                if budget.max_runs is not None and len(self._admitted) >= budget.max_runs:
                    self.halt(Cause.RUNS, f"--max-runs {budget.max_runs} was reached")
                    return False
                self._admitted.add(trial)
            return True

    def pay(self, usage: Usage, trial: str = "") -> None:
        payment = _Payment(usage, trial)
        with self._lock:
            self._has_worked = self._has_worked or usage != Usage()
            self._count(payment)
            if self._journal:
                with self._journal.open("a", encoding="utf-8") as journal:
                    journal.write("\n" + json.dumps(encode(payment)))

    def _count(self, payment: _Payment) -> None:
        self.spent = Usage.total([self.spent, payment.usage])
        if payment.trial:
            self._paid.add(payment.trial)
