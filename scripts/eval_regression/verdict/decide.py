"""From whatever evidence there is to the findings. A budget may have stopped the run anywhere."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from eval_regression.verdict import suspects
from eval_regression.verdict.counts import mean_score
from eval_regression.verdict.evidence import Evidence, Policy
from eval_regression.verdict.findings import AssertionFinding, CaseFinding, Findings, Reason, Status, Tally, Verdict
from eval_regression.verdict.meant import Effect, effect, tallies
from eval_regression.verdict.suspects import Broad, Question, Standing
from eval_regression.verdict.thresholds import Tolerance

GRAVITY = list(Status)
_EFFECTS = {
    Effect.WORKS: Status.IMPROVEMENT,
    Effect.NO_EFFECT: Status.STABLE_FAIL,
    Effect.ALREADY: Status.STABLE_PASS,
    None: Status.FLAKY,
}


def decide(cases: Sequence[Evidence], policy: Policy) -> Findings:
    standings = suspects.assess(cases, policy)
    broad = suspects.assess_suite(standings, policy) if policy.confirm else Broad()
    doubts = zip(standings, suspects.doubted_baselines(standings), strict=True)
    found = tuple(_case(case, policy, case.screened and not (policy.confirm and doubted)) for case, doubted in doubts)
    if policy.confirm and policy.confirm_improvements:
        found = tuple(map(_with_improvements, found, suspects.assess_rises(cases, policy)))
    rates = [(it.old_rate, it.new_rate) for it in found if it.old_rate is not None and it.new_rate is not None]
    old, new = map(fmean, zip(*rates, strict=True)) if rates else (None, None)
    verdict, sensitivity = overall_verdict(found, broad), _sensitivity(standings, policy)
    return Findings(verdict, found, old, new, broad.confirmed, broad.suspect, sensitivity)


def overall_verdict(cases: Sequence[CaseFinding], broad: Broad) -> Verdict:
    statuses = {case.status for case in cases}
    if broad.confirmed or Status.REGRESSION in statuses:
        return Verdict.REGRESSED
    guards = [found for case in cases if not case.meant for found in case.assertions]
    could_show = any(found.old.passed or found.new.passed for found in guards) if guards else bool(cases)
    if Status.INCONCLUSIVE in statuses or not could_show:
        return Verdict.INCONCLUSIVE
    return Verdict.SUSPECT if broad.suspect or Status.SUSPECT in statuses else Verdict.SAFE


def _case(case: Standing, policy: Policy, complete: bool) -> CaseFinding:
    old, new = case.evidence.finished_runs
    complete = complete and case.has_results(len(old)) and case.has_results(len(new))
    assertions = [_assertion(question, case.effort.tolerance, policy, complete) for question in case.assertions]
    if meant := bool(case.evidence.meant and not assertions):
        assertions = _meant(case.evidence, policy, complete)
    reasons = {} if complete else {Status.INCONCLUSIVE: Reason.NO_RESULT}
    if case.denied and any(found.status is Status.STABLE_FAIL for found in assertions):
        reasons[Status.INCONCLUSIVE] = Reason.DENIED
        assertions = _inconclusive(assertions, Status.STABLE_FAIL)
    if case.futile and not case.confirmed:  # errors, not noise, left its suspects unsettled
        reasons[Status.INCONCLUSIVE] = Reason.NO_RESULT
        assertions = _inconclusive(assertions, Status.SUSPECT)
    elif policy.confirm:
        reasons |= _finishing(case.finishing)
    status = min([*reasons, *(found.status for found in assertions)], key=GRAVITY.index, default=Status.SKIPPED)
    if reasons.get(status) is Reason.STOPPED_FINISHING:  # so every list of regressed assertions shows the case
        assertions = [replace(found, status=status, confirmed=status is Status.REGRESSION) for found in assertions]
    rates = mean_score(old, case.evidence.weights), mean_score(new, case.evidence.weights)
    return CaseFinding(status, tuple(assertions), *rates, reasons.get(status), meant)


def _with_improvements(case: CaseFinding, swapped: Standing) -> CaseFinding:
    """With the improvements that fresh runs confirmed, and without those that they cleared."""

    if case.meant:
        return case

    def tested(found: AssertionFinding, rise: Question) -> AssertionFinding:
        if rise.confirmed and found.status in (Status.IMPROVEMENT, Status.FLAKY):
            return replace(found, status=Status.IMPROVEMENT, confirmed=True)
        cleared = found.status is Status.IMPROVEMENT and not rise.suspect and rise.count.new.fresh.total
        return replace(found, status=Status.FLAKY) if cleared else found

    assertions = tuple(map(tested, case.assertions, swapped.assertions))
    status = case.status if case.reason else min((each.status for each in assertions), key=GRAVITY.index, default=None)
    return replace(case, assertions=assertions, status=status or case.status)


def _meant(case: Evidence, policy: Policy, complete: bool) -> list[AssertionFinding]:
    def finding(position: int) -> AssertionFinding:
        old, new = tallies(case, [position])
        status = _EFFECTS[effect(old, new, policy.confirm)] if complete else Status.INCONCLUSIVE
        return AssertionFinding(status, old, new, policy.confirm and status is Status.IMPROVEMENT)

    return list(map(finding, case.meant[0]))


def _inconclusive(assertions: Sequence[AssertionFinding], status: Status) -> list[AssertionFinding]:
    return [replace(found, status=Status.INCONCLUSIVE) if found.status is status else found for found in assertions]


def _finishing(question: Question) -> dict[Status, Reason]:
    if question.confirmed:
        return {Status.REGRESSION: Reason.STOPPED_FINISHING}
    if not question.suspect:
        return {}
    repeated = _failures(question.count.new.tally) > 1
    return {Status.SUSPECT: Reason.STOPPED_FINISHING} if repeated else {Status.INCONCLUSIVE: Reason.NO_RESULT}


def _assertion(question: Question, tolerance: Tolerance, policy: Policy, complete: bool) -> AssertionFinding:
    count = question.count
    old, new = count.old.tally, count.new.tally
    if question.confirmed if policy.confirm else _flipped(old, new):
        status = Status.REGRESSION
    elif policy.confirm and question.suspect:
        status = Status.SUSPECT
    elif not complete:
        status = Status.INCONCLUSIVE
    elif _flipped(new, old) and not (policy.confirm and tolerance.allows(-count.gap, count.runs)):
        status = Status.IMPROVEMENT
    elif not old.passed and not new.passed:
        status = Status.STABLE_FAIL
    else:
        status = Status.FLAKY if _failures(old) or _failures(new) else Status.STABLE_PASS
    return AssertionFinding(status, old, new, policy.confirm and question.confirmed)


def _flipped(before: Tally, after: Tally) -> bool:
    return before.passed > _failures(before) and after.passed < _failures(after)


def _failures(tally: Tally) -> int:
    return tally.total - tally.passed


def _sensitivity(cases: Sequence[Standing], policy: Policy) -> str:
    compared = [case for case in cases if case.finishing.count.old.tally.passed and _new_runs(case)]
    if not compared:
        return "No case finished on both versions, so these runs could not compare any assertion."
    weakest = min(compared, key=_new_runs)
    runs = _new_runs(weakest)
    more = "at least " if any(_new_runs(case) > runs for case in compared) else ""
    where = "each case" if len(compared) == len(cases) else f"{len(compared)} of the {len(cases)} cases"
    basis = f"With {more}{runs} {'run' if runs == 1 else 'runs'} of the new version in {where}"
    if not policy.confirm:
        return f"{basis} and no confirmation, a broken assertion shows as a flip, but so can chance."
    # Below the first rate, most such assertions fail in none of the runs; below the second, the drop is let pass.
    tolerance = weakest.effort.tolerance
    missed = max(1 - 0.5 ** (1 / runs), tolerance.gap - tolerance.doubt / runs)
    limit = f"one that fails less than {missed:.0%} of the time would probably be missed"
    return f"{basis}, an assertion that used to pass and now always fails would show, but {limit}."


def _new_runs(case: Standing) -> int:
    return case.finishing.count.new.tally.passed
