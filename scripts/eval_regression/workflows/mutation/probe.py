"""Whether one case notices one mutant.

The n-th run of the mutant is paired with the n-th fresh run of the intact version, so all mutants share those.
Every question of every case has an equal share of alpha, fixed in advance. That is why the run which raised a
suspicion may count towards confirming it, and why the order of the search cannot bias a kill.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from eval_regression.trial import Ending
from eval_regression.verdict.betting import Bet
from eval_regression.verdict.evidence import Outcome
from eval_regression.verdict.findings import Tally
from eval_regression.verdict.thresholds import Effort

BASELINE_RUNS = 2
"""Of the intact version, before any mutant runs. With one, luck would hide or flag an assertion for all of them."""
RECHECKED_RUNS = 3
"""A suspect gets this many runs of the mutant before the intact version is paid for again."""
PLAIN_GAP = 0.8
MOST_RUNS = 24
WASTED_RUNS = 2
"""A version is given up on a case after this many runs that said nothing, if they outnumber the others."""

_UNFINISHED = (Ending.LOST, Ending.TIMEOUT, Ending.CRASHED)


@dataclass
class Baseline:
    """The intact version's trials of one case. The questions are its assertions and, last, whether it finishes."""

    assertions: int
    cached: Sequence[Outcome] = ()
    """They may be stale, so they raise suspicions but never convict."""
    fresh: list[Outcome] = field(default_factory=list)

    @property
    def runs(self) -> list[Outcome]:
        """Cached runs count only until there are enough fresh ones."""
        return [*self.fresh, *self.cached][: max(BASELINE_RUNS, len(self.fresh))]

    @property
    def missing(self) -> int:
        """The runs that it needs before any mutant is tried."""
        return max(0, BASELINE_RUNS - len(self.runs))

    @property
    def errored(self) -> bool:
        return _is_futile(self.runs) or not any(run.ending is Ending.FINISHED for run in self.runs)

    @property
    def failing(self) -> list[int]:
        """The assertions that have never passed, and so can notice nothing."""
        tallies = (_tally(_answers(self.runs, index, self.assertions)) for index in range(self.assertions))
        return [index for index, tally in enumerate(tallies) if tally.total and not tally.passed]

    @property
    def usable(self) -> bool:
        return not self.errored and len(self.failing) < self.assertions


@dataclass(frozen=True)
class Drop:
    """A question that does worse on the mutant."""

    question: int
    intact: Tally
    mutant: Tally
    bet: Bet

    @property
    def rates(self) -> tuple[float, float]:
        return self.intact.passed / self.intact.total, self.mutant.passed / self.mutant.total

    @property
    def gap(self) -> float:
        return self.rates[0] - self.rates[1]


@dataclass(frozen=True)
class Probe:
    """One mutant's trials of one case."""

    baseline: Baseline
    alpha: float
    """For each question."""
    effort: Effort
    runs: list[Outcome] = field(default_factory=list)

    @property
    def looks(self) -> int:
        return sum(run.ending is Ending.FINISHED for run in self.runs)

    @property
    def errored(self) -> bool:
        return _is_futile(self.runs, wasted=(Ending.LOST,)) or self.baseline.errored

    @property
    def may_finish(self) -> bool:
        return not self.errored and not _is_futile(self.runs)

    @property
    def exhausted(self) -> bool:
        return self.errored or min(len(self.runs), len(self.baseline.fresh)) >= MOST_RUNS

    def suspect(self) -> Drop | None:
        """The drop that is confirmed, or else the widest that chance does not excuse."""
        failed = (index for index in range(self.baseline.assertions + 1) if False in self._answers(self.runs, index))
        drops = [drop for drop in map(self._drop, failed) if drop.intact.total]
        suspects = [drop for drop in drops if self.confirms(drop) or self._runs_to_clear(drop) > 0]
        return max(suspects, key=lambda drop: (self.confirms(drop), drop.gap), default=None)

    def confirms(self, drop: Drop) -> bool:
        return drop.bet.won(self.alpha)

    def follow_up(self, drop: Drop) -> tuple[int, int]:
        """How many runs the mutant, and how many fresh ones the intact version, should have after the next round."""
        done, pairs = len(self.runs), min(len(self.runs), len(self.baseline.fresh))
        if done < RECHECKED_RUNS:
            return min(RECHECKED_RUNS, done + self._runs_to_clear(drop)), 0
        to_win = pairs + drop.bet.pairs_to_win(self.alpha, MOST_RUNS, *drop.rates)
        to_clear = done + max(self._runs_to_clear(drop), math.ceil(done / 2))
        total = min(MOST_RUNS, to_win if drop.gap >= PLAIN_GAP else min(to_win, to_clear))
        return max(done, total), total

    def _drop(self, question: int) -> Drop:
        mutant, fresh = self._answers(self.runs, question), self._answers(self.baseline.fresh, question)
        bet = Bet.on((old, new) for old, new in zip(fresh, mutant, strict=False) if old is not None and new is not None)
        return Drop(question, _tally(self._answers(self.baseline.runs, question)), _tally(mutant), bet)

    def _runs_to_clear(self, drop: Drop) -> int:
        runs, tolerance = drop.mutant.total, self.effort.tolerance
        return 0 if tolerance.allows(drop.gap, runs) else tolerance.runs_to_allow(drop.gap, runs)

    def _answers(self, runs: Sequence[Outcome], question: int) -> list[bool | None]:
        return _answers(runs, question, self.baseline.assertions)


def _answers(runs: Sequence[Outcome], question: int, assertions: int) -> list[bool | None]:
    """None where a run has no say: an error is not a score."""
    if question == assertions:
        return [None if run.ending is Ending.LOST else run.ending is Ending.FINISHED for run in runs]
    return [run.passed[question] if run.passed else None for run in runs]


def _tally(answers: Sequence[bool | None]) -> Tally:
    return Tally(answers.count(True), len(answers) - answers.count(None))


def _is_futile(runs: Sequence[Outcome], wasted: Sequence[Ending] = _UNFINISHED) -> bool:
    count = sum(run.ending in wasted for run in runs)
    return count >= WASTED_RUNS and 2 * count > len(runs)
