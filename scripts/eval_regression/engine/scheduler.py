"""The one loop behind every job: ask for trials, get them back graded.

A job is deterministic, and every trial is saved under a name that the job gives it. So to go on after a pause, a
crash or a batch of subagents, we run the job again from its start: what is done replays from the cache for free.
"""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Generic, Protocol, TypeVar

from eval_regression.codec import digest
from eval_regression.engine.spending import Meter, Throttle
from eval_regression.engine.trials import Request, TrialSource, Work
from eval_regression.messages import counted
from eval_regression.results.record import Run
from eval_regression.runners.process import stopping_all
from eval_regression.runners.subagent import Pending
from eval_regression.suite.model import Case
from eval_regression.trial import Ending, Usage
from eval_regression.versions.version import Version
from eval_regression.workspace.cache import Purpose, Purposes, Series, Slot

DEFAULT_JOBS = 8
MOST_BORROWED = 8
ANY_PURPOSE = (*Purpose, None)

T = TypeVar("T")
K = TypeVar("K")
K_contra = TypeVar("K_contra", contravariant=True)


class Workers(Protocol[K_contra]):
    """Threads in the product, and a simulated clock in its benchmarks."""

    @property
    def idle(self) -> int: ...

    def start(self, name: K_contra) -> None: ...

    def wait(self) -> bool:
        """Until a trial has ended; False if none is running."""


def dispatch(more: Callable[[int], Iterable[K]], workers: Workers[K]) -> None:
    """Start what `more` names, given the number of idle workers, until nothing is left to start or to wait for."""
    queue: deque[K] = deque()
    while True:
        while workers.idle > 0:
            if not queue:
                queue.extend(more(workers.idle))
            if not queue:
                break
            workers.start(queue.popleft())
        if not workers.wait():
            return


class Waiting(Exception):
    """The job cannot go on before subagents have done these jobs."""

    def __init__(self, pending: Sequence[Pending]) -> None:
        self.pending = pending


@contextmanager
def _threads(throttle: Throttle) -> Iterator[ThreadPoolExecutor]:
    """Ctrl-C, or an error in one thread, kills the trials of all the others."""
    with ThreadPoolExecutor(throttle.jobs) as threads:
        try:
            yield threads
        except BaseException:
            throttle.interrupted.set()
            with stopping_all():
                threads.shutdown(cancel_futures=True)
            raise


class _Pool(Generic[K]):
    def __init__(self, source: TrialSource, threads: ThreadPoolExecutor, finished: Callable[[Request, Run], None]):
        self.runs: dict[K, Run] = {}
        self.pending: list[Pending] = []
        self._source, self._threads, self._finished = source, threads, finished
        self._running: dict[Future[Run | None], tuple[K, Request]] = {}

    @property
    def idle(self) -> int:
        return self._source.throttle.jobs - len(self._running)

    def start(self, task: tuple[K, Request, Work]) -> None:
        """What is cached is served at once. So a repeat knows all that it knew before, and pays for no guess."""
        name, request, work = task
        if work is not Work.NONE:
            self._running[self._threads.submit(self._source.get, request)] = name, request
        elif run := self._source.get(request):
            self.runs[name] = run

    def wait(self) -> bool:
        done = wait(self._running, return_when=FIRST_COMPLETED).done
        for future in done:
            name, request = self._running.pop(future)
            try:
                if run := future.result():
                    self.runs[name] = run
                    self._finished(request, run)
            except Pending as job:
                self.pending.append(job)
        return bool(done)


@dataclass(frozen=True)
class Round:
    """A batch of trials that is about to be paid for. A job names it, and the engine counts and prices it."""

    label: str
    notice: str = ""
    """What the person should know now, such as the suspects."""
    to_come: int = 0
    """Roughly how many runs the job will ask for after these."""
    runs: int = 0
    regrades: int = 0
    each: Usage = field(default_factory=Usage)
    """What one trial has cost lately."""
    forecast: bool = False
    """An estimate for cases that are still to be drafted. A later round announces its runs again."""

    @property
    def cost(self) -> str:
        parts = [counted(self.runs, "run"), *([counted(self.regrades, "regrade")] if self.regrades else [])]
        price = "cost unknown" if self.each.cost_usd is None else f"about ${self.runs * self.each.cost_usd:.2f}"
        return f"{' and '.join(parts)}, {price}"


class Observer(Protocol):
    def starting(self, batch: Round) -> None:
        """Called before each batch that has work to do. It may raise, to hold the job there."""

    def finished(self, request: Request, run: Run) -> None:
        """Called after each piece of that work."""


@dataclass(frozen=True)
class Engine:
    source: TrialSource
    observer: Observer
    fresh: str = ""
    """With this token of the job, no earlier trial is used."""
    dry: bool = False
    confirmed: set[str] = field(default_factory=set)
    """The regressions that the job has shown so far, for a person who is waiting."""
    _observing: threading.Lock = field(default_factory=threading.Lock)

    @property
    def meter(self) -> Meter:
        return self.source.meter

    def series(self, purpose: str, case: Case, versions: Sequence[Version], borrow: Purposes = ()) -> Series:
        """Name an experiment's trials. It also gets the cached trials that were made for a purpose in `borrow`."""
        keys = [self.source.key(version, case) for version in versions]
        experiment = digest(purpose, case.id, keys)
        name = digest(experiment, self.fresh)[:12]
        series = self.source.cache.series(experiment)
        if series is None or len(series.borrowed) != len(keys) or (self.fresh and series.name != name):
            most = 0 if self.fresh else MOST_BORROWED
            series = Series(name, tuple(tuple(map(str, self.source.cache.lendable(key, borrow, most))) for key in keys))
            if not self.dry:
                self.source.cache.put_series(experiment, series)
        return series

    def gather(self, wanted: Mapping[K, Request], batch: Round) -> dict[K, Run]:
        """Each trial under its name, less those that a stop held back. Requests for the very same trial share it."""
        key = self.source.key
        trials = {name: (key(each.version, each.case), each.case.id, each.slot) for name, each in wanted.items()}
        unasked = [{trials[name]: request for name, request in wanted.items()}]
        runs = self.pursue(lambda *_: (unasked.pop() if unasked else {}, batch))
        return {name: runs[trial] for name, trial in trials.items() if trial in runs}

    def pursue(self, more: Callable[[Mapping[K, Run], int], tuple[Mapping[K, Request], Round]]) -> dict[K, Run]:
        """For a job that decides as it goes. Given the trials so far and the idle workers, `more` names the next."""

        def announced(idle: int) -> list[tuple[K, Request, Work]]:
            requests, batch = more(pool.runs, idle)
            tasks = [(name, request, self.source.work_left(request)) for name, request in requests.items()]
            work = Counter(work for *_, work in tasks)
            if work[Work.RUN] or work[Work.GRADE]:
                self.announce(replace(batch, runs=work[Work.RUN], regrades=work[Work.GRADE]))
            return sorted(tasks, key=lambda task: task[2] is not Work.NONE)

        with _threads(self.source.throttle) as threads:
            pool = _Pool[K](self.source, threads, self._finished)
            dispatch(announced, pool)
        if pool.pending:
            raise Waiting(pool.pending)
        return pool.runs

    def side_by_side(self, parts: Sequence[tuple[TrialSource, Callable[["Engine"], T]]]) -> list[T]:
        """Several jobs as one. Each has its own source of trials, and they share the workers and the budget."""
        with _threads(self.source.throttle) as threads:
            futures = [threads.submit(measure, replace(self, source=source)) for source, measure in parts]
            for future in as_completed(futures):
                with suppress(Waiting):
                    future.result()
        if waits := [error for future in futures if isinstance(error := future.exception(), Waiting)]:
            raise Waiting([job for wait in waits for job in wait.pending])
        return [future.result() for future in futures]

    def announce(self, batch: Round) -> None:
        with self._observing:
            if self.meter.may_go_on:
                self.observer.starting(replace(batch, each=self.source.cache.typical_usage()))

    def forget_unfinished(self, trials: Iterable[tuple[Request, Run | None]]) -> None:
        """Give this the trials that settled nothing: the next job then tries their timeouts and crashes again."""
        for request, run in () if self.dry or self.meter.resumable else trials:
            if run and run.trial.ending in (Ending.TIMEOUT, Ending.CRASHED):
                self.source.cache.forget(self.source.key(request.version, request.case), request.slot)

    def confirm(self, regressions: Iterable[str]) -> None:
        with self._observing:
            self.confirmed.update(regressions)

    def _finished(self, request: Request, run: Run) -> None:
        with self._observing:
            self.observer.finished(request, run)


Batches = Generator[tuple[Sequence[tuple[Version, Case]], Round], Sequence[Run | None], None]
"""A search. It yields what it wants run and is sent the runs, with None for each that a stop held back."""


@dataclass
class Driver:
    """Drives searches. Each reads the trials of a version and a case in order, so all share them, each once."""

    engine: Engine
    slot: Callable[[Version, Case, int], Slot]
    """Names the n-th trial, from 1. The cache knows trials by these names, so they must not change."""
    intact: Version | None = None
    """The user's own version. If any other does not load, the job goes on."""
    expected: int = 0
    _trials: dict[tuple[str, str, Slot], tuple[Request, Run]] = field(default_factory=dict)
    _runs: dict[tuple[str, str], list[Run]] = field(default_factory=lambda: defaultdict(list))

    def drive(self, searches: Iterable[Batches]) -> None:
        """In shared rounds, until every search has ended or the job is stopped."""
        wanted = {search: batch for search in searches if (batch := next(search, None))}
        read: dict[Batches, Counter[tuple[str, str]]] = {search: Counter() for search in wanted}
        while wanted:
            asked = {each: [self._next(read[each], *trial) for trial in trials] for each, (trials, _) in wanted.items()}
            _, first = next(iter(wanted.values()))
            complete = self.run([each for own in asked.values() for each in own], first)
            wanted = {}
            for search, requests in asked.items():
                with suppress(StopIteration):
                    runs = [self._trials[name][1] if name in self._trials else None for name in map(_name, requests)]
                    wanted[search] = search.send(runs)
            if not complete:
                return

    def run(self, requests: Iterable[Request], batch: Round) -> bool:
        new = {name: request for request in requests if (name := _name(request)) not in self._trials}
        to_come = max(0, self.expected - len(self._trials) - len(new))
        runs = self.engine.gather(new, replace(batch, to_come=to_come))
        for name, run in runs.items():
            self._trials[name] = new[name], run
            self._runs[name[:2]].append(run)
        return len(runs) == len(new)

    @property
    def runs(self) -> list[Run]:
        return [run for _, run in self._trials.values()]

    def runs_of(self, version: Version, case: Case) -> list[Run]:
        return self._runs[version.digest, case.id]

    def forget_unfinished(self, unsettled: Callable[[Request], bool]) -> None:
        """The next job tries the timeouts and crashes among these trials again."""
        self.engine.forget_unfinished(each for each in self._trials.values() if unsettled(each[0]))

    def _next(self, read: Counter[tuple[str, str]], version: Version, case: Case) -> Request:
        read[version.digest, case.id] += 1
        slot = self.slot(version, case, read[version.digest, case.id])
        return Request(version, case, slot, derived=version is not self.intact)


def _name(request: Request) -> tuple[str, str, Slot]:
    return request.version.digest, request.case.id, request.slot
