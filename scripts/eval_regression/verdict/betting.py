"""Tests by betting on fresh (old, new) pairs.

A bet starts with a wealth of 1 and cannot be expected to gain unless the new version is worse. By Ville's inequality
the chance that it ever reaches 1/alpha is then at most alpha, however often we look and whenever we stop.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from eval_regression.verdict.thresholds import CURRENT, Drops


@dataclass(frozen=True)
class Bet:
    """The bet that one assertion passes less often on the new version."""

    pairs: int = 0
    old_passed: int = 0
    new_passed: int = 0

    @staticmethod
    def on(pairs: Iterable[tuple[bool, bool]]) -> "Bet":
        """The bet after these (old passed, new passed) results, none of which helped to choose it."""
        results = list(pairs)
        return Bet(len(results), sum(old for old, _ in results), sum(new for _, new in results))

    def won(self, alpha: float, drops: Drops = CURRENT.drops) -> bool:
        """Whether the drop is confirmed, with a chance of at most `alpha` that there is none."""
        return _log_wealth(self.pairs, self.old_passed, self.new_passed, drops) >= -math.log(alpha)

    def pairs_to_win(self, alpha: float, limit: int, old_rate: float = 1.0, new_rate: float = 0.0) -> int:
        """The fewest further pairs that win if they pass at these rates, or `limit` if it takes more."""
        for more in range(limit):
            old, new = self.old_passed + more * old_rate, self.new_passed + more * new_rate
            if _log_wealth(self.pairs + more, old, new, CURRENT.drops) >= -math.log(alpha):
                return more
        return limit


def mean_fell(sweeps: Iterable[Sequence[float]], alpha: float, stakes: Sequence[float]) -> bool:
    """Whether the bet on the suite is won. A sweep has, for each case, one old score minus one new score."""
    # The factor is linear in the fall, so its mean depends on the mean fall alone, whatever shape the falls have.
    logs = [-math.log(len(stakes))] * len(stakes)
    for falls in sweeps:
        logs = [log + sum(math.log1p(stake * fall) for fall in falls) for log, stake in zip(logs, stakes, strict=True)]
        if log_sum(logs) >= -math.log(alpha):
            return True
    return False


@lru_cache(maxsize=4096)
def _log_wealth(pairs: int, old_passed: float, new_passed: float, drops: Drops) -> float:
    # Each side is a likelihood ratio against the midpoint. If both pass with chance p, the expected factors
    # are 1 + x and 1 - x for some x, so a pair's is at most 1. Yet "only old passed" pays nearly 4 to 1.
    def side(passed: float, chance: float, middle: float) -> float:
        return passed * math.log(chance / middle) + (pairs - passed) * math.log((1 - chance) / (1 - middle))

    return log_sum(
        [
            math.log(share) + side(old_passed, old, (old + new) / 2) + side(new_passed, new, (old + new) / 2)
            for share, old, new in drops
        ]
    )


def log_sum(logs: Sequence[float]) -> float:
    largest = max(logs)
    return largest + math.log(sum(math.exp(log - largest) for log in logs))
