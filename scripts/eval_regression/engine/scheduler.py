"""The one loop behind every job: ask for a round of trials, get them back graded.

A job is deterministic, and every trial is saved under a name that the job gives it. So to go on after a pause, a
crash or a batch of subagents, we run the job again from its start: what is done replays from the cache for free.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Protocol, TypeVar

from eval_regression.codec import digest
from eval_regression.engine.spending import Meter
from eval_regression.engine.trials import Request, TrialSource, Work
from eval_regression.results.record import Run
from eval_regression.runners.handoff import Pending
from eval_regression.runners.process import stopping_all
from eval_regression.suite.model import Case
from eval_regression.text import counted
from eval_regression.trial import Ending, Usage
from eval_regression.versions.version import Version
from eval_regression.workspace.cache import Series, TrialCache
from eval_regression.workspace.slot import Purpose

K = TypeVar("K")

MOST_BORROWED = 8
ANY_PURPOSE = (*Purpose, None)


@dataclass(frozen=True)
class Round:
    """A batch of trials that is about to be paid for."""

    label: str
    notice: str
    """What the person should know now, such as the suspects."""
    runs: int
    regrades: int
    further_runs: int
    """The job's runs beyond its first look, up to the end of this round."""
    each: Usage
    """What one trial has cost lately."""

    @property
    def cost(self) -> str:
        """The round's size and, once past costs are known, its price."""
        parts = [counted(self.runs, "run"), *([counted(self.regrades, "regrade")] if self.regrades else [])]
        price = "cost unknown" if self.each.cost_usd is None else f"about ${self.runs * self.each.cost_usd:.2f}"
        return f"{' and '.join(parts)}, {price}"


class Observer(Protocol):
    def starting(self, batch: Round) -> None:
        """Called before a round that has work to do. It may raise, to hold the job there."""

    def finished(self, request: Request, run: Run) -> None:
        """Called after each piece of that work."""


class Waiting(Exception):
    """The round cannot end before subagents have done these jobs."""

    def __init__(self, pending: Sequence[Pending]) -> None:
        self.pending = pending


class Engine:
    def __init__(
        self,
        source: TrialSource,
        cache: TrialCache,
        meter: Meter,
        observer: Observer,
        *,
        jobs: int,
        fresh: str = "",
        dry: bool = False,
    ) -> None:
        """With `fresh`, a token of this job, no earlier trial is used. A `dry` engine writes nothing."""
        self.meter = meter
        self._source = source
        self._cache = cache
        self._observer = observer
        self._jobs = jobs
        self._fresh = fresh
        self._dry = dry
        self._further_runs = 0

    def series(
        self, purpose: str, case: Case, versions: Sequence[Version], borrow: Collection[Purpose | None] = ()
    ) -> Series:
        """Name an experiment's trials. It also gets the cached trials that were made for a purpose in `borrow`."""
        keys = [self._source.key(version, case) for version in versions]
        experiment = digest(purpose, case.id, keys)
        name = digest(experiment, self._fresh)[:12]
        series = self._cache.series(experiment)
        if series is None or len(series.borrowed) != len(keys) or (self._fresh and series.name != name):
            most = 0 if self._fresh else MOST_BORROWED
            series = Series(name, tuple(tuple(map(str, self._cache.lendable(key, borrow, most))) for key in keys))
            if not self._dry:
                self._cache.put_series(experiment, series)
        return series

    def gather(self, wanted: Mapping[K, Request], label: str, notice: str = "", further: bool = False) -> dict[K, Run]:
        """Each trial under the job's own name for it, in the order asked for. Those that a stop held back are missing.

        Requests for the very same trial share it.
        """
        trials = {
            name: (self._source.key(each.version, each.case), each.case.id, each.slot) for name, each in wanted.items()
        }
        distinct = {trials[name]: request for name, request in wanted.items()}
        runs = dict(zip(distinct, self.run(list(distinct.values()), label, notice, further), strict=True))
        return {name: run for name, trial in trials.items() if (run := runs[trial])}

    def run(self, requests: Sequence[Request], label: str, notice: str = "", further: bool = False) -> list[Run | None]:
        """The trials in the order asked for, with None for each that a stop kept from running.

        `further` marks runs beyond the first look, which a person may want to approve.
        """
        work = [self._source.work_left(request) for request in requests]
        if further:
            mine = (left is Work.RUN or not self._source.is_reused(r) for r, left in zip(requests, work, strict=True))
            self._further_runs += sum(mine)
        if set(work) - {Work.NONE} and not self.meter.stop:
            counts = (work.count(Work.RUN), work.count(Work.GRADE))
            self._observer.starting(Round(label, notice, *counts, self._further_runs, self._cache.typical_usage()))
        return self._serve(requests, work)

    def forget_unfinished(self, trials: Iterable[tuple[Request, Run | None]]) -> None:
        """Give this the trials that settled nothing: the next job then tries their timeouts and crashes again."""
        for request, run in () if self._dry or self.meter.resumable else trials:
            if run and run.trial.ending in (Ending.TIMEOUT, Ending.CRASHED):
                self._cache.forget(self._source.key(request.version, request.case), request.slot)

    def _serve(self, requests: Sequence[Request], work: Sequence[Work]) -> list[Run | None]:
        runs: list[Run | None] = [None] * len(requests)
        pending: dict[int, Pending] = {}
        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                futures = {pool.submit(self._source.get, request): index for index, request in enumerate(requests)}
                for future in as_completed(futures):
                    index = futures[future]
                    try:
                        run = runs[index] = future.result()
                    except Pending as job:
                        pending[index] = job
                        continue
                    if run and work[index] is not Work.NONE:
                        self._observer.finished(requests[index], run)
            except BaseException:
                self._source.interrupted.set()
                with stopping_all():
                    pool.shutdown(cancel_futures=True)
                raise
        if pending:
            raise Waiting([pending[index] for index in sorted(pending)])
        return runs
