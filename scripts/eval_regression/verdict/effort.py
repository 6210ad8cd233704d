"""How hard to look. These numbers trade runs for sensitivity; the false-alarm bound depends on none of them."""

from dataclasses import dataclass, replace
from functools import lru_cache

from eval_regression.verdict.evidence import Policy


@dataclass(frozen=True)
class Effort:
    first_runs: int
    """Screening runs on each version."""
    tolerance: float
    """An assertion whose pass rate is down by more than this is a suspect."""
    max_pairs: int
    """What one case's suspects may cost."""
    suite_tolerance: float
    """A suite whose score is down by more than this is a suspect."""
    suite_pairs: int
    """What a suspect suite may cost, for each case."""


DEFAULT = Effort(first_runs=1, tolerance=0.34, max_pairs=24, suite_tolerance=0.045, suite_pairs=8)
THOROUGH = Effort(first_runs=4, tolerance=0.2, max_pairs=60, suite_tolerance=0.045, suite_pairs=20)
SECURITY = replace(THOROUGH, tolerance=0.125)


@lru_cache
def effort_for(policy: Policy, security: bool = False) -> Effort:
    if not policy.confirm:
        return replace(DEFAULT, first_runs=policy.runs)
    effort = SECURITY if security else THOROUGH if policy.thorough else DEFAULT
    return replace(effort, first_runs=max(effort.first_runs, policy.runs))
