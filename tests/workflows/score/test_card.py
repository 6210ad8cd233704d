import pytest

from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import Ending, Grade, Trial
from eval_regression.workflows.score.card import CaseScore, Mark, Rates, Repeats, Scorecard, Vote, mark_trial
from eval_regression.workflows.score.history import five_point_rule

PASS, PARTIAL, FAIL, GAP = Mark.PASS, Mark.PARTIAL, Mark.FAIL, Mark.GAP
CASE = Case("1", "ships", "Ship.", (Assertion("a", "A"), Assertion("b", "B"), Assertion("c", "C", anti_pattern=True)))


def grades(*passed):
    return {name: Grade(bool(each), "") for name, each in zip("abc", passed, strict=True)}


def scored(outcomes, **repeats):
    trials = tuple(Trial(Ending.FINISHED, grades=grades(each, each, 1)) for each in outcomes)
    return CaseScore(CASE, trials, Repeats(**repeats))


@pytest.mark.parametrize(
    ("passed", "silent", "mark"),
    [
        ((1, 1, 1), False, PASS),
        ((1, 1, 1), True, PASS),
        ((1, 0, 1), True, PARTIAL),
        ((0, 0, 1), False, FAIL),
        ((0, 0, 1), True, GAP),
        ((1, 1, 0), False, FAIL),
        ((0, 0, 0), True, FAIL),
    ],
)
def test_a_trial_is_marked_from_its_grades(passed, silent, mark):
    assert mark_trial(CASE, grades(*passed), silent) is mark


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ((PASS, PASS, PASS), (3, PASS, "unanimous")),
        ((PASS, FAIL, PASS), (2, PASS, "majority")),
        ((FAIL, PASS, FAIL), (1, FAIL, "majority")),
        ((PASS, PARTIAL, PARTIAL), (2, PASS, "majority")),
        ((PASS, PARTIAL, FAIL), (1.5, FAIL, "tie")),
        ((PARTIAL, PARTIAL, PARTIAL), (1.5, FAIL, "unanimous")),
        ((GAP, FAIL), (0, FAIL, "unanimous")),
        ((PARTIAL,), (0.5, PARTIAL, "unanimous")),
    ],
)
def test_a_vote_needs_more_than_half_and_a_partial_is_half_a_vote(marks, expected):
    vote = Vote(marks)

    assert (vote.for_pass, vote.final, vote.confidence) == expected


def test_runs_of_85_87_and_83_are_a_mean_of_85_and_no_change_from_84():
    rates = Rates(tuple(scored([n < 85, n < 87, n < 83], runs=3) for n in range(100)))

    assert rates.run_rates == [0.85, 0.87, 0.83]
    assert (round(rates.pass_rate, 6), round(rates.sigma * 100, 1)) == (0.85, 1.6)
    assert five_point_rule(rates.pass_rate - 0.84).value == "not_significant"


@pytest.mark.parametrize(
    ("last", "now", "label"),
    [(0.9, 0.95, "improvement"), (0.95, 0.9, "regression"), (0.8, 0.849, "not_significant")],
)
def test_exactly_five_points_is_a_real_change_whatever_floating_point_says(last, now, label):
    assert five_point_rule(now - last).value == label


def test_pass_at_k_tells_sometimes_from_always():
    rates = Rates(tuple(scored(each, tries=3) for each in ([1, 1, 1], [0, 1, 0], [0, 0, 0], [1, 1, 0])))

    assert (rates.pass_at_k, rates.pass_all_k, rates.pass_rate) == (0.75, 0.25, 0.5)


def test_combined_each_run_has_tries_and_each_try_is_a_vote():
    score = scored([1, 1, 0, 1, 1, 1, 0, 0, 1, 1, 0, 1], runs=2, tries=2, passes=3)

    assert score.finals == [PASS, PASS, FAIL, PASS]
    assert (score.run_rates, score.rates.pass_at_k, score.rates.pass_all_k) == ([1, 0.5], 1, 0.5)


def test_stars():
    scores = [
        scored([n < passes for n in range(1000)], tries=1000) for passes in (1000, 900, 899, 800, 700, 600, 590, 0)
    ]

    assert [score.rates.stars for score in scores] == [5, 5, 4, 4, 3, 2, 1, 1]


@pytest.mark.parametrize(("passed", "decided"), [((1, 1, 1), True), ((1, 0, 1), False), ((0, 0, 0), True)])
def test_a_miss_after_a_denied_tool_is_no_result_unless_the_agent_did_something_forbidden(passed, decided):
    score = CaseScore(CASE, (Trial(Ending.FINISHED, denied=("Bash",), grades=grades(*passed)),), Repeats())

    assert bool(Scorecard((score,)).rates) is decided
    assert ("--allow-tools Bash" in score.problem) is not decided
