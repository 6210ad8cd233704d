"""Every number that a verdict depends on. They trade runs for sensitivity, and the false-alarm bound holds for any.

An iteration stores them, so `report` decides it the same way after a later release has changed them.
"""

import math
from dataclasses import dataclass, replace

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
    tolerance: Tolerance
    max_pairs: int
    """What one case's suspects may cost."""
    sweep_pairs: int
    """What a suspect suite may cost, for each case."""
    least_odds: float = 0.0
    """The odds of a drop that make a suspect. Without them, any fall beyond the tolerance does, which costs more."""


Drops = tuple[tuple[float, float, float], ...]


@dataclass(frozen=True)
class Prior:
    """What assertions are like, before any run. It chooses the suspects."""

    passes: float
    failures: float
    """With `passes`, the Beta distribution of an assertion's chance of passing. Most chances are near 1 or near 0."""
    drops: Drops
    screening_runs: int
    """The most weight that cached runs get, since they may be stale."""
    failing: float
    """A pass rate this low reads as failing."""
    wide_gap: float
    """An assertion that fell this far and is failing stays a suspect, whatever slip the old version made."""


@dataclass(frozen=True)
class Thresholds:
    """A new field needs a default that decides as the first release did."""

    default: Effort
    thorough: Effort
    security: Effort
    drops: Drops
    """The drops that we bet on: a share of the wealth, the old chance of passing and the new one."""
    suite_share: float
    """Of alpha, for the bet on the whole suite. The bets on single questions share the rest."""
    reserve: float
    """Of that rest, spread evenly, so that a drop which the first round missed can still be confirmed."""
    wasted_pairs: int
    """A case is given up after this many pairs that said nothing, if they outnumber the others."""
    suite_tolerance: float
    """The fall of the mean score that is put down to chance."""
    largest_fall: float
    """What one run may add to the estimate of that fall. One such fall is forgiven: any run can derail."""
    stakes: tuple[float, ...]
    """The shares of its wealth that a bet on scores may lose on one pair."""
    full_stake_fall: float
    """The fall of a pair's score that won the whole stake in the first release. It must be 1 for the bound to hold."""
    prior: Prior | None = None
    """Without one, the rules are those of the first release."""


FIRST_RELEASE = Thresholds(
    default=Effort(first_runs=1, tolerance=Tolerance(0.34), max_pairs=40, sweep_pairs=8),
    thorough=Effort(first_runs=3, tolerance=Tolerance(0.25, 1.0), max_pairs=60, sweep_pairs=20),
    security=Effort(first_runs=4, tolerance=Tolerance(0.25, 1.25), max_pairs=60, sweep_pairs=20),
    drops=((0.55, 0.99, 0.02), (0.38, 0.98, 0.5), (0.07, 0.7, 0.1)),
    suite_share=0.35,
    reserve=0.1,
    wasted_pairs=3,
    suite_tolerance=0.045,
    largest_fall=0.5,
    stakes=(0.45, 0.75),
    full_stake_fall=0.4,
)
"""These decide every iteration that stores none. Never change them."""

PRIOR = Prior(
    passes=0.35,
    failures=0.075,
    drops=((0.46, 0.98, 0.05), (0.5, 0.99, 0.5), (0.04, 0.6, 0.05)),
    screening_runs=3,
    failing=0.25,
    wide_gap=0.5,
)

CURRENT = replace(
    FIRST_RELEASE,
    default=replace(FIRST_RELEASE.default, least_odds=4.0),
    suite_share=0.2,
    drops=((0.62, 0.995, 0.03), (0.33, 0.98, 0.5), (0.05, 0.75, 0.1)),
    reserve=0.05,
    suite_tolerance=0.055,
    stakes=(0.6, 0.9),
    full_stake_fall=1.0,
    prior=PRIOR,
)
