"""How many trials may call the model at once: --jobs, and fewer for a while after a rate limit."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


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
        """Give up a turn for this long, and then wait for another."""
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
