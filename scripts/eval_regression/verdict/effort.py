"""How hard to look. These numbers trade runs for sensitivity; the false-alarm bound depends on none of them."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

from eval_regression.verdict.evidence import Policy

ROUNDING = 1e-9


@dataclass(frozen=True)
class Tolerance:
    """The fall of a pass rate that is put down to chance: `gap - doubt / runs`, so few runs excuse less."""

    gap: float
    doubt: float = 0.0

    def allows(self, gap: float, runs: int) -> bool:
        return gap <= ROUNDING or self.runs_to_allow(gap, runs) <= 0

    def runs_to_allow(self, gap: float, runs: int) -> int:
        """The further runs on each version after which a gap is allowed, if the versions agree in all of them."""
        return math.ceil((gap * runs + self.doubt) / self.gap - runs - ROUNDING)


@dataclass(frozen=True)
class Effort:
    first_runs: int
    """Screening runs on each version."""
    tolerance: Tolerance
    max_pairs: int
    """What one case's suspects may cost."""
    sweep_pairs: int
    """What a suspect suite may cost, for each case."""


DEFAULT = Effort(first_runs=1, tolerance=Tolerance(0.34), max_pairs=40, sweep_pairs=8)
THOROUGH = Effort(first_runs=3, tolerance=Tolerance(0.25, 1.0), max_pairs=60, sweep_pairs=20)
SECURITY = replace(THOROUGH, first_runs=4, tolerance=Tolerance(0.25, 1.25))


@lru_cache
def effort_for(policy: Policy, security: bool = False) -> Effort:
    """The effort for an ordinary case, or for a security case."""
    if not policy.confirm:
        return replace(DEFAULT, first_runs=policy.runs)
    effort = SECURITY if security else THOROUGH if policy.thorough else DEFAULT
    return replace(effort, first_runs=max(effort.first_runs, policy.runs))
