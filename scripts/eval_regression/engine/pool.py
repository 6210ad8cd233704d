"""The threads that carry out one job's trials."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Generic, TypeVar

from eval_regression.engine.throttle import Throttle
from eval_regression.engine.trials import Request, TrialSource, Work
from eval_regression.results.record import Run
from eval_regression.runners.handoff import Pending
from eval_regression.runners.process import stopping_all

K = TypeVar("K")


class Waiting(Exception):
    """The job cannot go on before subagents have done these jobs."""

    def __init__(self, pending: Sequence[Pending]) -> None:
        self.pending = pending


class Pool(Generic[K]):
    def __init__(self, source: TrialSource, throttle: Throttle, finished: Callable[[Request, Run], None]) -> None:
        self.runs: dict[K, Run] = {}
        self._source, self._throttle, self._finished = source, throttle, finished
        self._threads = ThreadPoolExecutor(throttle.jobs)
        self._running: dict[Future[Run | None], tuple[K, Request]] = {}
        self._pending: list[Pending] = []

    @contextmanager
    def open(self) -> Iterator[None]:
        with self._threads, stopping_on_error(self._threads, self._throttle):
            yield
        if self._pending:
            raise Waiting(self._pending)

    @property
    def idle(self) -> int:
        return self._throttle.jobs - len(self._running)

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
                self._pending.append(job)
        return bool(done)


@contextmanager
def stopping_on_error(threads: ThreadPoolExecutor, throttle: Throttle) -> Iterator[None]:
    """Ctrl-C, or an error in one thread, kills the trials of all the others."""
    try:
        yield
    except BaseException:
        throttle.interrupted.set()
        with stopping_all():
            threads.shutdown(cancel_futures=True)
        raise
