"""Two ways to gather things, which keep the order in which they came."""

from collections.abc import Callable, Iterable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def by_key(pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    groups: dict[K, list[V]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def closure(starts: Iterable[K], further: Callable[[K], Iterable[K]]) -> list[K]:
    """The starts, and all that they lead to in any number of steps, nearest first."""
    found = list(dict.fromkeys(starts))
    known = set(found)
    for each in found:  # it grows as we go
        new = [other for other in dict.fromkeys(further(each)) if other not in known]
        known.update(new)
        found += new
    return found
