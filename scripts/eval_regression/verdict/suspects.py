"""Where each case stands: what is confirmed and what is suspect. The planner and the verdict both start here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress

from eval_regression.trial import Ending
from eval_regression.verdict.counts import Count, count_assertions, count_finishing, finished_runs, weighted_mean
from eval_regression.verdict.evidence import Evidence, Policy
from eval_regression.verdict.thresholds import ROUNDING, Effort, Thresholds

_LARGE_SUITE = 10
_RARE = 0.15
"""A large and noisy suite gets a second look at each failure on both versions, if they are no commoner than this."""


@dataclass(frozen=True)
class Question:
    """Whether one assertion, or finishing at all, got worse."""

    count: Count
    alpha: float
    """Its share of the false alarms."""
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

    @cached_property
    def confirmed(self) -> bool:
        return any(question.confirmed for question in self.questions)

    @cached_property
    def accepted(self) -> list[Question]:
        """The drops that a person has accepted, whether confirmed or not."""
        questions = compress(self.questions, self.evidence.accepted)
        return [question for question in questions if question.suspect or question.confirmed]

    def is_accepted(self, question: Question) -> bool:
        return any(each is question for each in self.accepted)

    @cached_property
    def suspects(self) -> list[Question]:
        return [question for question in self.questions if question.suspect]

    @cached_property
    def fall(self) -> float | None:
        """Of its mean score; None unless both versions have one."""
        counts = [question.count for question in self.assertions]
        return (
            weighted_mean([each.gap for each in counts], self.evidence.weights) if counts and counts[0].runs else None
        )

    @property
    def screened(self) -> bool:
        """Whether its first round was run, with whatever result."""
        return min(len(self.evidence.old), len(self.evidence.new)) >= self.effort.first_runs

    @property
    def denied(self) -> bool:
        return any(run.denied for runs in finished_runs(self.evidence) for run in runs)

    @property
    def futile(self) -> bool:
        """Whether fresh runs keep saying nothing, because a trial is lost or the old version does not finish either."""
        old, new = self.evidence.fresh_old, self.evidence.fresh_new
        wasted = {at for at, run in enumerate(old) if run.ending is not Ending.FINISHED}
        wasted |= {at for at, run in enumerate(new) if run.ending is Ending.LOST}
        return len(wasted) >= self.thresholds.wasted_pairs and 2 * len(wasted) > max(len(old), len(new))

    def has_results(self, finished: int) -> bool:
        """Whether this many finished trials of one version are enough to go by."""
        return 2 * finished >= self.effort.first_runs


def assess(cases: Sequence[Evidence], policy: Policy) -> list[Standing]:
    """The standing of each case."""
    thresholds = policy.thresholds
    efforts = {security: policy.effort(security) for security in (False, True)}
    counted = [_counted(case, efforts[case.security].first_runs) for case in cases]
    alpha = policy.alpha * (1 - thresholds.suite_share)
    if thresholds.prior:
        purses = dict.fromkeys((False, True), _Purse.of(counted, alpha))
    else:  # the first release gave security cases a second alpha
        purses = {
            security: _Purse.of([each for each in counted if each.evidence.security == security], share)
            for security, share in ((False, alpha), (True, policy.alpha))
        }
    return [
        _standing(each, efforts[case.security], purses[case.security], thresholds)
        for case, each in zip(cases, counted, strict=True)
    ]


def assess_improvements(cases: Sequence[Evidence], policy: Policy) -> list[Standing]:
    """An improvement is a regression with the versions swapped. These have an alpha of their own."""
    return assess([case.swapped() for case in cases], policy)


@dataclass(frozen=True, eq=False)
class _Counted:
    evidence: Evidence
    counts: tuple[Count, ...]
    """For each assertion and, last, for finishing."""
    claims: float


@lru_cache(maxsize=8192)  # the planner looks again whenever a trial ends, and only one case has changed by then
def _counted(case: Evidence, first_runs: int) -> _Counted:
    counts = (*count_assertions(case, first_runs), count_finishing(case, first_runs))
    return _Counted(case, counts, sum(map(_claim, counts)))


@dataclass(frozen=True)
class _Purse:
    """Splits alpha among questions by the first round alone: a share must not depend on the pairs that it tests."""

    alpha: float
    questions: int
    claims: float

    @staticmethod
    def of(cases: Sequence[_Counted], alpha: float) -> "_Purse":
        return _Purse(alpha, sum(len(case.counts) for case in cases), sum(case.claims for case in cases))

    def share(self, count: Count, reserve: float) -> float:
        if not self.claims:
            return self.alpha / self.questions
        return self.alpha * (reserve / self.questions + (1 - reserve) * _claim(count) / self.claims)


def _claim(count: Count) -> float:
    return max(count.first_gap, 0.0) ** 2


@lru_cache(maxsize=8192)
def _standing(case: _Counted, effort: Effort, purse: _Purse, thresholds: Thresholds) -> Standing:
    def dropped(count: Count) -> bool:
        if count.gap <= ROUNDING:
            return False
        retried = count.new.fresh.total if thresholds.prior else count.bet.pairs
        if case.evidence.security and not retried:
            return True
        if (prior := thresholds.prior) and effort.least_odds:
            collapsed = count.new.rate <= prior.failing and count.gap >= prior.wide_gap
            return collapsed or count.odds(prior) >= effort.least_odds
        return not effort.tolerance.allows(count.gap, count.runs)

    def question(count: Count) -> Question:
        alpha = purse.share(count, thresholds.reserve)
        confirmed = count.bet.won(alpha, thresholds.drops)
        return Question(count, alpha, confirmed, suspect=not confirmed and dropped(count))

    *assertions, finishing = map(question, case.counts)
    return Standing(case.evidence, effort, tuple(assertions), finishing, thresholds)


def doubted_baselines(cases: Sequence[Standing]) -> list[bool]:
    """For each case, whether a break could be hiding behind one unlucky run of the old version."""
    excused = [sum(_fails_on_both(each.count) for each in case.assertions) for case in cases]
    counts = [each.count for case in cases for each in case.assertions]
    is_cheap = len(cases) >= _LARGE_SUITE and sum(excused) <= _RARE * len(counts)
    is_first_release = not all(case.thresholds.prior for case in cases)
    is_noisy = any(count.varies for count in counts)

    def is_doubted(evidence: Evidence) -> bool:
        """A cached run is never trusted, or its bad luck would excuse every later edit."""
        may_have_derailed = not any(evidence.old[0].passed)
        return evidence.cached or (is_noisy and (may_have_derailed or is_cheap or is_first_release))

    return [
        _old_did_not_finish(case) or (bool(failures) and _has_one_old_run(case) and is_doubted(case.evidence))
        for case, failures in zip(cases, excused, strict=True)
    ]


def _fails_on_both(count: Count) -> bool:
    return bool(count.runs) and count.old.rate == 0 and count.new.rate < 1


def _has_one_old_run(case: Standing) -> bool:
    return len(case.evidence.old) == 1 and not (case.evidence.fresh_old or case.denied)


def _old_did_not_finish(case: Standing) -> bool:
    if len(case.evidence.old) != case.effort.first_runs or case.evidence.pairs:
        return False
    old, new = case.finishing.count.old.tally, case.finishing.count.new.tally
    return old.passed < old.total and not case.has_results(old.passed) and case.has_results(new.passed)
