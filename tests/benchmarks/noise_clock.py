"""Comparisons on a simulated clock. The planning and the scheduling are the product's own."""

import heapq
from dataclasses import dataclass

from eval_regression.engine.scheduler import DEFAULT_JOBS, dispatch
from eval_regression.verdict.decide import decide
from eval_regression.verdict.evidence import Evidence
from eval_regression.verdict.findings import Findings
from eval_regression.verdict.planner import Course


@dataclass(frozen=True)
class Comparison:
    findings: Findings
    evidence: list[Evidence]
    runs: int
    """Every trial that was started, used or not."""
    wait: float
    """Until the last of them has ended."""


class Clock:
    """Workers whose trials take no real time. `run` takes a draw, and gives its outcome and how long it takes."""

    def __init__(self, run, jobs, max_runs):
        self.outcomes, self.now, self.started = {}, 0.0, 0
        self._run, self._jobs, self._max_runs, self._running = run, jobs, max_runs, []

    @property
    def idle(self):
        return self._jobs - len(self._running)

    def start(self, draw):
        if self.started != self._max_runs:
            self.started += 1
            outcome, seconds = self._run(draw)
            heapq.heappush(self._running, (self.now + seconds, self.started, draw, outcome))

    def wait(self):
        if not self._running:
            return False
        self.now = self._running[0][0]
        while self._running and self._running[0][0] == self.now:
            *_, draw, self.outcomes[draw] = heapq.heappop(self._running)
        return True


def drive(cases, run, policy, jobs=DEFAULT_JOBS, max_runs=None):
    course, clock = Course(cases, policy), Clock(run, jobs, max_runs)
    dispatch(lambda idle: course.next(clock.outcomes, idle), clock)
    evidence = course.evidence(clock.outcomes)
    return Comparison(decide(evidence, policy), evidence, clock.started, clock.now)


def is_old(draw):
    return draw.stream.endswith("old")
