"""Finding out which old thing became which new one, when ids and paths cannot be trusted."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T")

MAX_COMPARISONS = 250_000
"""Beyond this, likeness is not tried. What stays unmatched counts as removed, which errs on the safe side."""


class Matching(Generic[T]):
    """Each step pairs some of what is left, so the surest steps go first."""

    def __init__(self, old: Iterable[T], new: Iterable[T]) -> None:
        self._old, self._new = dict(enumerate(old)), dict(enumerate(new))
        self._pairs: dict[int, tuple[T, T]] = {}

    @property
    def pairs(self) -> list[tuple[T, T]]:
        return [self._pairs[position] for position in sorted(self._pairs)]

    @property
    def removed(self) -> list[T]:
        return list(self._old.values())

    @property
    def added(self) -> list[T]:
        return list(self._new.values())

    def by_key(self, key: Callable[[T], Hashable], accept: Callable[[T, T], bool] | None = None) -> None:
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for position, item in self._new.items():
            waiting[key(item)].append(position)
        for position, item in list(self._old.items()):
            queue = waiting[key(item)]
            if queue and (accept is None or accept(item, self._new[queue[0]])):
                self._pair(position, queue.popleft())

    def by_likeness(self, features: Callable[[T], frozenset[str]], threshold: float) -> None:
        if not 0 < len(self._old) * len(self._new) <= MAX_COMPARISONS:
            return
        before = {position: features(item) for position, item in self._old.items()}
        after = {position: features(item) for position, item in self._new.items()}
        scores = ((likeness(a, b), i, j) for i, a in before.items() for j, b in after.items())
        for _, i, j in sorted((-score, i, j) for score, i, j in scores if score >= threshold):
            if i in self._old and j in self._new:
                self._pair(i, j)

    def _pair(self, old: int, new: int) -> None:
        self._pairs[old] = self._old.pop(old), self._new.pop(new)


def likeness(a: frozenset[str], b: frozenset[str]) -> float:
    """The share of their features that both have."""
    shared = len(a & b)
    return shared / (len(a) + len(b) - shared) if shared else 0.0
