"""Keeping every worker busy: whenever one is free, the job is asked what it wants now."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

DEFAULT_JOBS = 8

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
