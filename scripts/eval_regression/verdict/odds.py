"""How strongly a few runs suggest a drop. This only decides where runs are spent, so it cannot cause a false alarm."""

import math
from functools import lru_cache

from eval_regression.verdict.thresholds import Prior

_LARGEST_LOG = 50.0


@lru_cache(maxsize=16384)
def odds_of_a_drop(old_passed: float, old_runs: int, new_passed: float, new_runs: int, prior: Prior) -> float:
    """The Bayes factor: how much likelier these counts are after a drop than with one chance for both versions."""
    old_failed, new_failed = old_runs - old_passed, new_runs - new_passed
    unchanged = _log_beta(prior.passes + old_passed + new_passed, prior.failures + old_failed + new_failed)
    unchanged -= _log_beta(prior.passes, prior.failures)
    logs = (
        math.log(share) + _log_chance(old, old_passed, old_failed) + _log_chance(new, new_passed, new_failed)
        for share, old, new in prior.drops
    )
    return sum(math.exp(min(log - unchanged, _LARGEST_LOG)) for log in logs)


def _log_chance(chance: float, passed: float, failed: float) -> float:
    return passed * math.log(chance) + failed * math.log(1 - chance)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
