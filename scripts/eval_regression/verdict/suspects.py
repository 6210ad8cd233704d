"""Where each case stands: what is confirmed and what is suspect. The planner and the verdict both start here."""

from collections.abc import Sequence
from dataclasses import dataclass

from eval_regression.trial import Ending
from eval_regression.verdict.counts import Count, count_assertions, count_finishing, finished_runs
from eval_regression.verdict.evidence import Evidence, Policy
from eval_regression.verdict.thresholds import ROUNDING, Effort, Thresholds, Tolerance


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
    thresholds: Thresholds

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
        return wasted >= self.thresholds.wasted_pairs and 2 * wasted > len(pairs)

    def has_results(self, finished: int) -> bool:
        """Whether this many finished trials of one version are enough to go by."""
        return 2 * finished >= self.effort.first_runs


def assess(cases: Sequence[Evidence], policy: Policy) -> list[Standing]:
    """The standing of each case. Security cases share an alpha of their own."""
    thresholds = policy.thresholds
    efforts = [policy.effort(case.security) for case in cases]
    counts = [
        [*count_assertions(case, effort.first_runs), count_finishing(case, effort.first_runs)]
        for case, effort in zip(cases, efforts, strict=True)
    ]
    purses = {
        security: _Purse.of(
            [count for case, row in zip(cases, counts, strict=True) if case.security == security for count in row],
            policy.alpha * (1 if security else 1 - thresholds.suite_share),
        )
        for security in (False, True)
    }
    return [
        _standing(case, effort, row, purses[case.security], thresholds)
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

    def share(self, count: Count, reserve: float) -> float:
        if not self.claims:
            return self.alpha / self.questions
        return self.alpha * (reserve / self.questions + (1 - reserve) * _claim(count) / self.claims)


def _claim(count: Count) -> float:
    return max(count.first_gap, 0.0) ** 2


def _standing(
    case: Evidence, effort: Effort, counts: Sequence[Count], purse: _Purse, thresholds: Thresholds
) -> Standing:
    def question(count: Count) -> Question:
        alpha = purse.share(count, thresholds.reserve)
        confirmed = count.bet.won(alpha, thresholds.drops)
        zero_tolerance = case.security and not count.bet.pairs
        dropped = count.gap > ROUNDING if zero_tolerance else not effort.tolerance.allows(count.gap, count.runs)
        return Question(count, alpha, effort.tolerance, confirmed, suspect=dropped and not confirmed)

    *assertions, finishing = map(question, counts)
    return Standing(case, effort, tuple(assertions), finishing, thresholds)
