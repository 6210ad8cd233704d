"""What a job has spent, and whether it may spend more."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from eval_regression.codec import decode, encode
from eval_regression.files import append_line
from eval_regression.trial import Usage


class Throttle:
    """A rate limit halves the limit, and each success wins a little of it back."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self.interrupted = threading.Event()
        self._limit = float(jobs)
        self._active = 0
        self._changed = threading.Condition()

    @contextmanager
    def turn(self) -> Iterator[None]:
        self._enter()
        try:
            yield
        finally:
            self._leave()

    def succeeded(self) -> None:
        with self._changed:
            self._limit = min(self.jobs, self._limit + 1 / self._limit)
            self._changed.notify_all()

    def back_off(self, seconds: float) -> None:
        with self._changed:
            self._limit = max(1, self._limit / 2)
        self._leave()
        self.interrupted.wait(seconds)
        self._enter()

    def _enter(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._active < int(self._limit))
            self._active += 1

    def _leave(self) -> None:
        with self._changed:
            self._active -= 1
            self._changed.notify_all()


@dataclass(frozen=True)
class Budget:
    max_cost_usd: float | None = None
    max_runs: int | None = None
    max_seconds: float | None = None
    jobs: int | None = None
    ask_above_usd: float = 10


class StopCause(Enum):
    RUNS = "runs"
    COST = "cost"
    TIME = "time"
    FAULT = "fault"
    PERSON = "person"


@dataclass(frozen=True)
class Stop:
    cause: StopCause
    message: str


@dataclass(frozen=True)
class _Event:
    usage: Usage = field(default_factory=Usage)
    paid: str = ""  # the trial that the usage produced, if it did
    lost: str = ""
    problem: str = ""  # why the `lost` trial was given up or, alone, why a fault stopped the job


class Meter:
    """Keeps a journal, so that budgets and losses hold across pauses and crashes."""

    def __init__(self, budget: Budget, journal: Path | None, whole: "Meter | None" = None) -> None:
        self.stop: Stop | None = None
        self.spent = Usage()
        self.losses: dict[str, str] = {}
        """The trials that were given up, with why. Tried again after every pause, they could keep a job from ending."""
        self._budget = budget
        self._journal = journal
        self._whole = whole
        self.paid: set[str] = set()
        self._started = time.monotonic()
        self._lock = threading.RLock()
        self._has_worked = False
        for line in journal.read_bytes().splitlines() if journal and journal.exists() else ():
            with suppress(ValueError):  # a crash may have torn the last line
                self._count(decode(_Event, json.loads(line)))
        self._admitted = set(self.paid)

    def part(self, name: str, budget: Budget) -> "Meter":
        return Meter(budget, self._journal and self._journal.with_name(f"spent-{name}.jsonl"), self)

    @property
    def cost_left(self) -> float | None:
        ceiling = self._budget.max_cost_usd
        own = None if ceiling is None else ceiling - (self.spent.cost_usd or 0)
        shared = self._whole.cost_left if self._whole else None
        return min((left for left in (own, shared) if left is not None), default=None)

    @property
    def may_go_on(self) -> bool:
        return self.stop is None and (self._whole is None or self._whole.may_go_on)

    @property
    def resumable(self) -> bool:
        """The job has stopped but is not over: the same command goes on in the same iteration."""
        return self.stop is not None and self.stop.cause in (StopCause.TIME, StopCause.FAULT)

    def halt(self, cause: StopCause, message: str) -> None:
        """The first reason stands, except that a fault matters more than a pause."""
        if self.stop is None or (cause is StopCause.FAULT and self.stop.cause is StopCause.TIME):
            self.stop = Stop(cause, message)
        if cause is StopCause.FAULT:
            self._write(_Event(problem=message))

    def admits(self, trial: str | None) -> bool:
        """Whether a new trial may start or, given None, a cached one may be judged."""
        budget = self._budget
        with self._lock:
            self._check_cost()
            # Each call gets something done, however short its time is.
            if budget.max_seconds and self._has_worked and time.monotonic() - self._started >= budget.max_seconds:
                self.halt(StopCause.TIME, f"paused after --max-seconds {budget.max_seconds:g}")
            if self.stop and self.stop.cause is not StopCause.RUNS:
                return False
            is_new = trial is not None and trial not in self._admitted
            if is_new and budget.max_runs is not None and len(self._admitted) >= budget.max_runs:
                self.halt(StopCause.RUNS, f"--max-runs {budget.max_runs} was reached")
                return False
            if self._whole and not self._whole.admits(trial):
                self.stop = self._whole.stop
                return False
            self._admitted.update(filter(None, [trial]))
            return True

    def may_retry(self) -> bool:
        """Whether a trial in flight may have another attempt. A pause waits for that."""
        self._check_cost()
        if self._whole and not self._whole.may_retry():
            return False
        return self.stop is None or self.stop.cause in (StopCause.TIME, StopCause.RUNS)

    def pay(self, usage: Usage, trial: str = "") -> None:
        self._has_worked = self._has_worked or usage != Usage()
        self._write(_Event(usage, paid=trial))
        if self._whole:
            self._whole.pay(usage, trial)

    def lose(self, trial: str, problem: str) -> None:
        self._write(_Event(lost=trial, problem=problem))

    def _check_cost(self) -> None:
        if (ceiling := self._budget.max_cost_usd) is not None and (self.spent.cost_usd or 0) >= ceiling:
            self.halt(StopCause.COST, f"--max-cost-usd {ceiling:g} was reached")

    def _write(self, event: _Event) -> None:
        with self._lock:
            self._count(event)
            if self._journal:
                append_line(self._journal, json.dumps(encode(event)).encode())

    def _count(self, event: _Event) -> None:
        self.spent = Usage.total([self.spent, event.usage])
        if event.paid:
            self.paid.add(event.paid)
        if event.lost:
            self.losses[event.lost] = event.problem
        elif event.problem:  # whoever goes on after a fault has mended it
            self.losses.clear()
