"""Tests by betting on fresh (old, new) pairs.

A bet starts with a wealth of 1 and cannot be expected to gain unless the new version is worse. By Ville's inequality
the chance that it ever reaches 1/alpha is then at most alpha, however often we look and whenever we stop.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from eval_regression.verdict.thresholds import CURRENT, Drops, Thresholds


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


def scores_fell(falls: Sequence[float], alpha: float, thresholds: Thresholds = CURRENT) -> bool:
    """Whether the bet on scores is won, given the old score minus the new one for each pair."""
    # An odd, rising function of the fall has mean zero when the two runs could as well have been swapped.
    moves = [max(-1.0, min(1.0, fall / thresholds.full_stake_fall)) for fall in falls if fall]
    stakes = thresholds.stakes
    wealths = [sum(math.log1p(stake * move) for move in moves) - math.log(len(stakes)) for stake in stakes]
    return _log_sum(wealths) >= -math.log(alpha)


@lru_cache(maxsize=4096)
def _log_wealth(pairs: int, old_passed: float, new_passed: float, drops: Drops) -> float:
    # Each side is a likelihood ratio against the midpoint. If both pass with chance p, the expected factors
    # are 1 + x and 1 - x for some x, so a pair's is at most 1. Yet "only old passed" pays nearly 4 to 1.
    def side(passed: float, chance: float, middle: float) -> float:
        return passed * math.log(chance / middle) + (pairs - passed) * math.log((1 - chance) / (1 - middle))

    return _log_sum(
        [
            math.log(share) + side(old_passed, old, (old + new) / 2) + side(new_passed, new, (old + new) / 2)
            for share, old, new in drops
        ]
    )


def _log_sum(logs: Sequence[float]) -> float:
    largest = max(logs)
    return largest + math.log(sum(math.exp(log - largest) for log in logs))
