"""Where each case stands: what is confirmed and what is suspect. The planner and the verdict both start here."""

from collections.abc import Sequence
from dataclasses import dataclass

from eval_regression.trial import Ending
from eval_regression.verdict.counts import Count, count_assertions, count_finishing, finished_runs
from eval_regression.verdict.effort import ROUNDING, Effort, Tolerance, effort_for
from eval_regression.verdict.evidence import Evidence, Policy

SUITE_SHARE = 0.35
"""Of alpha, for the bet on the whole suite. The bets on single questions share the rest."""
RESERVE = 0.1
"""Of that rest, spread evenly, so that a drop which the first round missed can still be confirmed."""
WASTED_PAIRS = 3
"""A case is given up after this many pairs that said nothing, if they outnumber the others."""


@dataclass(frozen=True)
class Question:
    """Whether one assertion, or finishing at all, got worse."""

    count: Count
    alpha: float
    """Its share of the false alarms."""
    tolerance: Tolerance
    confirmed: bool
    suspect: bool


@dataclass(frozen=True)
class Standing:
    evidence: Evidence
    effort: Effort
    assertions: tuple[Question, ...]
    finishing: Question

    @property
    def questions(self) -> tuple[Question, ...]:
        return (*self.assertions, self.finishing)

    @property
    def confirmed(self) -> bool:
        return any(question.confirmed for question in self.questions)

    @property
    def suspects(self) -> list[Question]:
        return [question for question in self.questions if question.suspect]

    @property
    def screened(self) -> bool:
        """Whether its first round was run, with whatever result."""
        return min(len(self.evidence.old), len(self.evidence.new)) >= self.effort.first_runs

    @property
    def denied(self) -> bool:
        return any(run.denied for runs in finished_runs(self.evidence) for run in runs)

    @property
    def futile(self) -> bool:
        """Whether pairs keep saying nothing, because a trial is lost or the old version does not finish either."""
        pairs = self.evidence.pairs
        wasted = sum(old.ending is not Ending.FINISHED or new.ending is Ending.LOST for old, new in pairs)
        return wasted >= WASTED_PAIRS and 2 * wasted > len(pairs)

    def has_results(self, finished: int) -> bool:
        """Whether this many finished trials of one version are enough to go by."""
        return 2 * finished >= self.effort.first_runs


def assess(cases: Sequence[Evidence], policy: Policy) -> list[Standing]:
    """The standing of each case. Security cases share an alpha of their own."""
    efforts = [effort_for(policy, case.security) for case in cases]
    counts = [
        [*count_assertions(case, effort.first_runs), count_finishing(case, effort.first_runs)]
        for case, effort in zip(cases, efforts, strict=True)
    ]
    purses = {
        security: _Purse.of(
            [count for case, row in zip(cases, counts, strict=True) if case.security == security for count in row],
            policy.alpha * (1 if security else 1 - SUITE_SHARE),
        )
        for security in (False, True)
    }
    return [
        _standing(case, effort, row, purses[case.security])
        for case, effort, row in zip(cases, efforts, counts, strict=True)
    ]


@dataclass(frozen=True)
class _Purse:
    """Splits alpha among questions by the first round alone: a share must not depend on the pairs that it tests."""

    alpha: float
    questions: int
    claims: float

    @staticmethod
    def of(counts: Sequence[Count], alpha: float) -> "_Purse":
        return _Purse(alpha, len(counts), sum(map(_claim, counts)))

    def share(self, count: Count) -> float:
        if not self.claims:
            return self.alpha / self.questions
        return self.alpha * (RESERVE / self.questions + (1 - RESERVE) * _claim(count) / self.claims)


def _claim(count: Count) -> float:
    return max(count.first_gap, 0.0) ** 2


def _standing(case: Evidence, effort: Effort, counts: Sequence[Count], purse: _Purse) -> Standing:
    def question(count: Count) -> Question:
        alpha = purse.share(count)
        confirmed = count.bet.won(alpha)
        zero_tolerance = case.security and not count.bet.pairs
        dropped = count.gap > ROUNDING if zero_tolerance else not effort.tolerance.allows(count.gap, count.runs)
        return Question(count, alpha, effort.tolerance, confirmed, suspect=dropped and not confirmed)

    *assertions, finishing = map(question, counts)
    return Standing(case, effort, tuple(assertions), finishing)
