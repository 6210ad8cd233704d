"""What is confirmed and what is suspect, in each case and in the suite. The planner and the verdict start here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress

from eval_regression.trial import Ending
from eval_regression.verdict.betting import log_sum, mean_fell
from eval_regression.verdict.counts import Count, count_finishes, count_passes, fall_of_score, mean_score, weighted_mean
from eval_regression.verdict.evidence import Evidence, Policy
from eval_regression.verdict.thresholds import ROUNDING, Effort, Thresholds

_LARGE_SUITE = 10
_RARE = 0.15
"""A large and noisy suite gets a second look at each failure on both versions, if they are no commoner than this."""


@dataclass(frozen=True)
class Question:
    count: Count
    alpha: float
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
        return weighted_mean([it.gap for it in counts], self.evidence.weights) if counts and counts[0].runs else None

    @property
    def screened(self) -> bool:
        return min(len(self.evidence.old), len(self.evidence.new)) >= self.effort.first_runs

    @property
    def denied(self) -> bool:
        return any(run.denied for runs in self.evidence.finished_runs for run in runs)

    @property
    def futile(self) -> bool:
        """Whether fresh runs keep saying nothing, because a trial is lost or the old version does not finish either."""
        old, new = self.evidence.fresh_old, self.evidence.fresh_new
        wasted = {at for at, run in enumerate(old) if not run.finished}
        wasted |= {at for at, run in enumerate(new) if run.ending is Ending.LOST}
        return len(wasted) >= self.thresholds.wasted_pairs and 2 * len(wasted) > max(len(old), len(new))

    @property
    def is_swept(self) -> bool:
        """Whether it takes part in the test of the suite. One whose trials end in errors would hold that up."""
        pairs = self.evidence.pairs
        wasted = sum(fall_of_score(*pair, self.evidence.weights) is None for pair in pairs)
        return self.fall is not None and (wasted < self.thresholds.wasted_pairs or 2 * wasted <= len(pairs))

    def has_results(self, finished: int) -> bool:
        return 2 * finished >= self.effort.first_runs


def assess(cases: Sequence[Evidence], policy: Policy) -> list[Standing]:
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
    return [_standing(it, efforts[it.evidence.security], purses[it.evidence.security], thresholds) for it in counted]


def assess_rises(cases: Sequence[Evidence], policy: Policy) -> list[Standing]:
    """An improvement is a regression with the versions swapped. These have an alpha of their own."""
    return assess([case.swapped() for case in cases], policy)


@dataclass(frozen=True, eq=False)
class _Counted:
    evidence: Evidence
    counts: tuple[Count, ...]  # for each assertion and, last, for finishing
    claims: float


@lru_cache(maxsize=8192)  # the planner looks again whenever a trial ends, and only one case has changed by then
def _counted(case: Evidence, first_runs: int) -> _Counted:
    counts = (*count_passes(case, first_runs), count_finishes(case, first_runs))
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


@dataclass(frozen=True)
class Broad:
    """A fall of the whole suite, beyond the cases that are confirmed on their own."""

    confirmed: bool = False
    suspect: bool = False
    unexplained: bool = False
    """The cases that have no suspect of their own fell too, so the whole suite is worth more runs."""


def assess_suite(cases: Sequence[Standing], policy: Policy) -> Broad:
    """Whether the suite fell. The suspects of one or two cases are not a fall of the suite, however small it is."""
    rest = [case for case in cases if case.assertions and not (case.confirmed or case.accepted)]
    thresholds = policy.thresholds
    estimate, test = (_falls, _suite_fell) if thresholds.prior else (_first_release_falls, _first_release_fell)
    falls = list(map(estimate, rest))
    unexplained = _fell([own for case, own in zip(rest, falls, strict=True) if not case.suspects], thresholds)
    widespread = _fell(falls, thresholds) and sum(sum(own) > 0 for own in falls) > max(2, len(rest) / 2)
    if not (unexplained or widespread):
        return Broad()
    confirmed = test(rest, policy.alpha * thresholds.suite_share, thresholds)
    return Broad(confirmed, not confirmed, unexplained)


def _suite_fell(cases: Sequence[Standing], alpha: float, thresholds: Thresholds) -> bool:
    """Only whole sweeps count, the n-th pair of every case: a suspect's further pairs depend on how it began."""
    swept = (case.evidence for case in cases if case.is_swept)
    falls = [[fall_of_score(*pair, each.weights) or 0.0 for pair in each.pairs] for each in swept]
    return mean_fell(zip(*falls, strict=False), alpha, thresholds.stakes)


def _fell(falls: Sequence[Sequence[float]], thresholds: Thresholds) -> bool:
    return sum(map(sum, falls)) - thresholds.largest_fall > thresholds.suite_tolerance * sum(map(len, falls))


def _falls(case: Standing) -> list[float]:
    if case.fall is None:
        return []
    largest = case.thresholds.largest_fall
    return [max(-largest, min(largest, case.fall))] * case.assertions[0].count.runs


def _first_release_falls(case: Standing) -> list[float]:
    """The fall of the score in each pair, with screening counted as the pairs of one first round."""
    evidence, largest = case.evidence, case.thresholds.largest_fall
    found = _fresh_falls(case)
    old, new = mean_score(evidence.old, evidence.weights), mean_score(evidence.new, evidence.weights)
    if old is not None and new is not None:
        found += [old - new] * case.effort.first_runs
    return [max(-largest, min(largest, fall)) for fall in found]


def _first_release_fell(cases: Sequence[Standing], alpha: float, thresholds: Thresholds) -> bool:
    """It only decides the iterations that the first release stored.

    It assumes that a pair's fall is symmetric about zero, which equal pass rates do not ensure.
    """
    fresh = (fall for case in cases for fall in _fresh_falls(case))
    moves = [max(-1.0, min(1.0, fall / thresholds.full_stake_fall)) for fall in fresh]
    stakes = thresholds.stakes
    wealths = [sum(math.log1p(stake * move) for move in moves) - math.log(len(stakes)) for stake in stakes]
    return log_sum(wealths) >= -math.log(alpha)


def _fresh_falls(case: Standing) -> list[float]:
    each = (fall_of_score(*pair, case.evidence.weights) for pair in case.evidence.pairs)
    return [fall for fall in each if fall is not None]
