import pytest

from eval_regression.verdict.findings import Tally
from eval_regression.workflows.blame.search import MOST_RUNS, Conclusion, Finding, Search
from tests.benchmarks.blame import Scene, complete, measure


def search(hunks=16, **options):
    return Search(hunks, Tally(5, 5), Tally(0, 5), **options)


def found(mark, hunks=16, **options):
    each = search(hunks, **options)
    complete(each, mark)
    return each.finding


@pytest.mark.parametrize("hunks", [2, 3, 16])
def test_one_culprit_is_found_wherever_it_is(hunks):
    for guilty in range(hunks):
        assert found(lambda undone, guilty=guilty: guilty in undone, hunks) == Finding(Conclusion.ALONE, (guilty,))


def test_hunks_that_each_break_it_are_all_named():
    assert found(lambda undone: {0, 7, 15} <= undone) == Finding(Conclusion.EACH, (0, 7, 15))


def test_hunks_that_break_it_only_together_are_all_named():
    assert found(lambda undone: bool({3, 4, 12} & undone)) == Finding(Conclusion.TOGETHER, (3, 4, 12))


def test_a_hunk_with_a_choice_of_accomplices_is_named_alone():
    assert found(lambda undone: 5 in undone or {9, 12} <= undone) == Finding(Conclusion.IN_PART, (5,))


def test_half_of_a_moved_rule_is_not_blamed():
    for guilty, written, deleted in [(0, 1, 5), (2, 0, 6), (7, 2, 5), (3, 6, 1)]:

        def mark(undone, guilty=guilty, written=written, deleted=deleted):
            return guilty in undone and (written not in undone or deleted in undone)

        assert found(mark, hunks=8).hunks == (guilty,)


def test_the_only_hunk_of_a_confirmed_regression_costs_nothing():
    each = search(hunks=1)
    assert complete(each, pytest.fail) == []
    assert each.finding == Finding(Conclusion.ALONE, (0,))


def test_an_unconfirmed_regression_must_first_show_on_fresh_runs():
    assert found(lambda undone: True, hunks=1, confirmed=False).outcome is Conclusion.NO_DROP
    assert found(lambda undone: 2 in undone, confirmed=False) == Finding(Conclusion.ALONE, (2,))


@pytest.mark.parametrize("mark", [True, False, None])
def test_nothing_is_named_when_no_hunk_makes_a_difference(mark):
    each = search()
    rounds = complete(each, lambda undone: mark)
    assert not each.finding.outcome.confirmed
    assert sum(map(len, rounds)) <= MOST_RUNS


def test_versions_that_only_give_errors_are_stepped_around():
    assert found(lambda undone: None if (7 in undone) != (8 in undone) else 11 in undone).hunks == (11,)


def test_hunks_that_cannot_be_told_apart_without_errors_stay_candidates():
    finding = found(lambda undone: None if (7 in undone) != (8 in undone) else 7 in undone)
    assert finding.outcome is Conclusion.ERRORS
    assert {7, 8} <= set(finding.hunks) <= {5, 6, 7, 8, 9, 10}


def test_a_search_that_is_stopped_gives_what_is_left():
    each = search()
    steps = each.steps()
    versions = next(steps)
    assert each.finding == Finding(Conclusion.UNFINISHED, tuple(range(16)))
    for _ in range(4):
        versions = steps.send([5 in undone for undone in versions])
    assert each.finding.outcome is Conclusion.UNFINISHED
    assert 5 in each.finding.hunks
    assert len(each.finding.hunks) <= 8


def test_under_simulated_noise_it_is_right_and_cheap():
    figures = measure(Scene(), trials=200)
    assert figures.exact >= 0.95
    assert figures.wrong <= 0.01
    assert figures.runs <= 30


def test_a_half_broken_check_does_not_get_a_wrong_hunk_named():
    assert measure(Scene(broken=0.5), trials=100).wrong <= 0.01


@pytest.mark.parametrize("lead", [{5}, {9}, {5, 9}])
def test_a_lead_changes_the_cost_and_never_the_answer(lead):
    plain, led = search(), search()
    usual = sum(map(len, complete(plain, lambda undone: 5 in undone)))
    runs = sum(map(len, complete(led, lambda undone: 5 in undone, [frozenset(lead)])))
    assert led.finding == plain.finding == Finding(Conclusion.ALONE, (5,))
    assert (runs < usual) == (5 in lead)


def test_a_lead_that_passes_by_luck_is_not_named():
    each, luck = search(), iter([True])
    complete(each, lambda undone: next(luck, 5 in undone), [frozenset({9})])
    assert each.finding == Finding(Conclusion.ALONE, (5,))
