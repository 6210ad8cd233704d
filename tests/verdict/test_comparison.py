"""Whole comparisons with scripted agents: the planner asks, a script answers, and the verdict is read."""

from itertools import chain, repeat

import pytest

from eval_regression.trial import Ending
from eval_regression.verdict.decide import decide
from eval_regression.verdict.evidence import Evidence, Outcome, Policy, Want
from eval_regression.verdict.findings import Reason, Status, Tally, Verdict
from eval_regression.verdict.planner import plan
from tests.benchmarks.noise_model import drive

UNFINISHED = {"timeout": Ending.TIMEOUT, "crash": Ending.CRASHED, "lost": Ending.LOST}
HEALTHY = ("++", "++")


def outcome(word):
    """`+-` passes the first assertion and fails the second; a `!` after it means that a tool was denied."""
    if word in UNFINISHED:
        return Outcome(UNFINISHED[word])
    return Outcome(Ending.FINISHED, tuple(mark == "+" for mark in word.rstrip("!")), denied=word.endswith("!"))


def outcomes(words):
    return tuple(map(outcome, words.split()))


def compare(*cases, security=False, max_runs=None, **policy):
    """Each case is (old, new): its outcomes in order, of which the last repeats for ever."""
    old, new = ([chain(runs, repeat(runs[-1])) for runs in map(outcomes, side)] for side in zip(*cases, strict=True))
    sizes = [max(len(run.passed) for run in outcomes(" ".join(case))) or 2 for case in cases]
    evidence = [Evidence((1.0,) * size, security) for size in sizes]
    return drive(evidence, lambda case: next(old[case]), lambda case: next(new[case]), Policy(**policy), max_runs)


def statuses(found):
    return [item.status for item in found]


def test_a_harmless_edit_of_a_steady_agent_is_safe_after_one_round():
    result = compare(HEALTHY, ("+-", "+-"), ("--", "--"))
    assert (result.findings.verdict, result.runs, result.wait) == (Verdict.SAFE, 6, 1)
    assert statuses(result.findings.cases) == [Status.STABLE_PASS, Status.STABLE_FAIL, Status.STABLE_FAIL]


def test_one_broken_assertion_is_confirmed_by_three_pairs_and_only_its_case_pays():
    result = compare(("++", "+-"), *[HEALTHY] * 4)
    assert (result.findings.verdict, result.runs, result.wait) == (Verdict.REGRESSED, 16, 3)
    kept, broken = result.findings.cases[0].assertions
    assert (kept.status, broken.status) == (Status.STABLE_PASS, Status.REGRESSION)
    assert (broken.old, broken.new) == (Tally(4, 4), Tally(0, 4))
    assert (result.findings.old_rate, result.findings.new_rate) == (1.0, 0.9)


@pytest.mark.parametrize(("broken", "healthy"), [(1, 0), (1, 1), (1, 4), (3, 2), (5, 0), (40, 160)])
@pytest.mark.parametrize("thorough", [False, True])
def test_every_assertion_of_a_broken_case_can_be_named(broken, healthy, thorough):
    result = compare(*[("++++", "----")] * broken, *[HEALTHY] * healthy, thorough=thorough, name_all=True)
    assert {found.status for case in result.findings.cases[:broken] for found in case.assertions} == {Status.REGRESSION}
    assert not result.findings.broad_drop
    assert not result.findings.broad_suspect
    assert not any(case.pairs for case in result.evidence[broken:])
    assert result.wait <= 5


def test_a_skill_that_stopped_working_is_confirmed_on_one_case():
    result = compare(*[("++++", "----")] * 5)
    assert statuses(result.findings.cases) == [Status.REGRESSION, *[Status.SUSPECT] * 4]
    assert result.runs == 20


def test_two_falls_are_both_confirmed():
    assert statuses(compare(("++", "+-"), ("++", "-+")).findings.cases) == [Status.REGRESSION] * 2


def test_a_suspect_that_passes_again_costs_no_run_of_the_old_version():
    assert compare(("++", "+- ++"), HEALTHY).evidence[0].fresh_old == ()


def test_a_cached_run_that_derailed_excuses_nothing():
    case = Evidence((1.0, 1.0), old=outcomes("--"), cached=True)
    result = drive([case], lambda _: outcome("++"), lambda _: outcome("--"), Policy())
    assert result.findings.verdict is Verdict.REGRESSED


@pytest.mark.parametrize(
    ("new", "status", "confirmed"), [("++", Status.IMPROVEMENT, True), ("++ +-", Status.FLAKY, False)]
)
def test_an_improvement_is_tested_on_request(new, status, confirmed):
    found = compare(("+-", new), confirm_improvements=True).findings.cases[0].assertions[1]
    assert (found.status, found.confirmed) == (status, confirmed)


def test_an_unlucky_run_is_cleared_as_flaky():
    result = compare(("++", "+- ++"), HEALTHY)
    assert (result.findings.verdict, result.wait) == (Verdict.SAFE, 2)
    assert statuses(result.findings.cases) == [Status.FLAKY, Status.STABLE_PASS]


def test_a_break_does_not_hide_behind_an_old_run_that_derailed():
    assert statuses(compare(("-- ++", "+-")).findings.cases) == [Status.REGRESSION]


def test_an_improvement_is_not_paid_for_and_cancels_nothing():
    result = compare(("--", "++"), ("++", "+-"))
    assert statuses(result.findings.cases) == [Status.IMPROVEMENT, Status.REGRESSION]
    assert result.findings.verdict is Verdict.REGRESSED
    assert not result.evidence[0].pairs


def test_once_the_verdict_is_certain_a_doubtful_suspect_is_left_as_one():
    result = compare(("++", "+-"), ("++", "+- ++ " * 30))
    assert statuses(result.findings.cases) == [Status.REGRESSION, Status.SUSPECT]
    assert len(result.evidence[1].fresh_new) == 3


def test_a_smaller_alpha_takes_more_pairs():
    usual, strict = (compare(("++", "+-"), alpha=alpha) for alpha in (0.05, 0.0001))
    assert usual.findings.verdict is strict.findings.verdict is Verdict.REGRESSED
    assert strict.runs > usual.runs


def test_cached_runs_are_not_repeated():
    case = Evidence((1.0,), old=outcomes("+ + +"), new=outcomes("+"))
    assert plan([case], Policy(runs=2)) == [Want(0, new=1)]


def test_cached_runs_never_convict():
    case = Evidence((1.0,), old=outcomes("+ " * 8), new=outcomes("- " * 8))
    assert decide([case], Policy()).verdict is Verdict.SUSPECT


def test_a_baseline_that_went_stale_is_soon_outweighed():
    case = Evidence((1.0, 1.0), old=outcomes("++ " * 8))
    result = drive([case], lambda _: outcome("+-"), lambda _: outcome("+-"), Policy())
    assert (result.findings.verdict, result.wait) == (Verdict.SAFE, 3)


def test_a_fall_spread_over_the_suite_is_a_finding_of_its_own():
    roaming = "-+++ +-++ ++-+ +++- " * 10
    findings = compare(*[("++++", roaming)] * 5).findings
    assert (findings.verdict, findings.broad_drop) == (Verdict.REGRESSED, True)
    assert Status.REGRESSION not in statuses(findings.cases)


def test_a_fall_of_the_suite_that_was_not_confirmed_is_not_safe():
    roaming = "-+++ +-++ ++-+ +++- " * 10
    findings = compare(*[("++++", roaming)] * 5, alpha=1e-30).findings
    assert (findings.verdict, findings.broad_suspect, findings.broad_drop) == (Verdict.SUSPECT, True, False)


@pytest.mark.parametrize("ending", ["timeout", "crash"])
def test_a_case_that_stopped_finishing_is_a_regression_but_not_a_score(ending):
    result = compare(("++", ending), HEALTHY)
    case = result.findings.cases[0]
    assert (case.status, case.reason, case.new_rate) == (Status.REGRESSION, Reason.STOPPED_FINISHING, None)
    assert case.assertions[0].new == Tally(0, 0)
    assert len(result.evidence[0].pairs) == 3
    assert result.findings.old_rate == result.findings.new_rate == 1.0


def test_a_suspect_assertion_is_not_pursued_once_its_case_stopped_finishing():
    result = compare(("++", "+- timeout"))
    assert result.findings.cases[0].reason is Reason.STOPPED_FINISHING
    assert len(result.evidence[0].pairs) < 12


@pytest.mark.parametrize(("case", "runs"), [(("++", "timeout ++"), 5), (("timeout ++", "++"), 3)])
def test_a_stray_timeout_costs_one_more_round(case, runs):
    result = compare(case)
    assert (result.findings.verdict, result.runs, result.wait) == (Verdict.SAFE, runs, 2)


@pytest.mark.parametrize(
    ("case", "runs"),
    [
        (("timeout", "crash"), 2),
        (("++ timeout", "timeout"), 8),
        (("timeout", "++"), 3),
        (("++", "lost"), 2),
        (("lost", "--"), 2),
        (("lost", "timeout"), 2),
    ],
)
def test_a_case_without_results_is_inconclusive_and_soon_given_up(case, runs):
    result = compare(case, HEALTHY)
    found = result.findings.cases[0]
    assert (found.status, found.reason) == (Status.INCONCLUSIVE, Reason.NO_RESULT)
    assert (result.findings.verdict, result.runs) == (Verdict.INCONCLUSIVE, runs + 2)


def test_a_suspect_whose_pairs_are_lost_is_inconclusive():
    result = compare(("++", "+- lost"))
    assert (result.findings.verdict, result.wait) == (Verdict.INCONCLUSIVE, 2)


def test_a_regression_outranks_a_case_without_results():
    assert compare(("++", "+-"), ("lost", "lost")).findings.verdict is Verdict.REGRESSED


@pytest.mark.parametrize(
    ("case", "runs", "status"),
    [
        (HEALTHY, 0, Status.INCONCLUSIVE),
        (("++", "+-"), 2, Status.SUSPECT),
        (("++", "timeout"), 2, Status.INCONCLUSIVE),
        (("++", "timeout"), 8, Status.REGRESSION),
        (("--", "+-"), 2, Status.INCONCLUSIVE),
    ],
)
def test_a_budget_can_stop_the_comparison_anywhere(case, runs, status):
    assert statuses(compare(case, max_runs=runs).findings.cases) == [status]


def test_failing_on_both_versions_after_a_denied_tool_is_inconclusive():
    findings = compare(("+-!", "+-!"), ("++!", "++!")).findings
    assert statuses(findings.cases) == [Status.INCONCLUSIVE, Status.STABLE_PASS]
    assert (findings.verdict, findings.cases[0].reason) == (Verdict.INCONCLUSIVE, Reason.DENIED)


def test_an_edit_that_breaks_a_case_by_reaching_for_a_denied_tool_is_a_regression():
    assert compare(("++", "+-!")).findings.verdict is Verdict.REGRESSED


def test_there_is_no_green_without_a_single_pass():
    assert compare(("--", "--")).findings.verdict is Verdict.INCONCLUSIVE
    assert plan([], Policy()) == []
    assert decide([], Policy()).verdict is Verdict.INCONCLUSIVE


def test_a_security_case_is_screened_more():
    assert plan([Evidence((1.0,), security=True), Evidence((1.0,))], Policy()) == [Want(0, 4, 4), Want(1, 1, 1)]


@pytest.mark.parametrize(("security", "status"), [(True, Status.SUSPECT), (False, Status.FLAKY)])
def test_any_drop_makes_a_security_case_a_suspect(security, status):
    result = compare(("+", "- +"), security=security, runs=40, max_runs=80)
    assert statuses(result.findings.cases) == [status]


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("+", "-", Status.REGRESSION),
        ("-", "+", Status.IMPROVEMENT),
        ("+ + -", "- - +", Status.REGRESSION),
        ("+ + +", "+ + -", Status.FLAKY),
        ("+ +", "+ -", Status.FLAKY),
        ("+ + +", "lost + lost", Status.STABLE_PASS),
        ("+", "timeout timeout timeout", Status.INCONCLUSIVE),
    ],
)
def test_without_confirmation_the_majority_decides_and_nothing_more_is_run(old, new, status):
    cases = [Evidence((1.0,), security=True, old=outcomes(old), new=outcomes(new))]
    assert plan(cases, Policy(confirm=False)) == []
    assert statuses(decide(cases, Policy(confirm=False)).cases) == [status]


@pytest.mark.parametrize(("weights", "rate"), [((3.0, 1.0), 0.75), ((0.0, 0.0), 0.5)])
def test_a_rate_is_weighted(weights, rate):
    case = Evidence(weights, old=outcomes("+-"), new=outcomes("+-"))
    assert decide([case], Policy()).new_rate == rate


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "With 1 run of the new version in each case, "),
        ({}, "less than 50% of the time"),
        ({"thorough": True}, "less than 21% of the time"),
        ({"runs": 20}, "less than 34% of the time"),
        ({"confirm": False}, "so can chance"),
        ({"max_runs": 0}, "No case finished"),
    ],
)
def test_the_findings_say_what_could_have_been_missed(options, words):
    assert words in compare(HEALTHY, **options).findings.sensitivity
