import itertools
import math

import pytest

from eval_regression.verdict.betting import Bet, scores_fell


def chance_of_ever_winning(old, new, alpha, pairs):
    """Exactly, for someone who looks after every pair."""
    playing, won = {(0, 0): 1.0}, 0.0
    for played in range(1, pairs + 1):
        reached = {}
        for ((olds, news), chance), x, y in itertools.product(playing.items(), (0, 1), (0, 1)):
            step = (old if x else 1 - old) * (new if y else 1 - new)
            reached[olds + x, news + y] = reached.get((olds + x, news + y), 0.0) + chance * step
        playing = {key: chance for key, chance in reached.items() if not Bet(played, *key).won(alpha)}
        won += sum(reached.values()) - sum(playing.values())
    return won


@pytest.mark.parametrize("alpha", [0.3, 0.05, 0.001])
@pytest.mark.parametrize(("old", "new"), [(0.1, 0.1), (0.4, 0.4), (0.5, 0.5), (0.75, 0.75), (0.95, 0.95), (0.5, 0.6)])
def test_a_version_that_is_no_worse_is_convicted_at_most_alpha_of_the_time(old, new, alpha):
    assert chance_of_ever_winning(old, new, alpha, pairs=25) <= alpha


@pytest.mark.parametrize(("old", "new"), [(0.99, 0.05), (0.99, 0.5), (0.7, 0.1)])
def test_a_real_drop_is_convicted_within_the_pairs_that_a_case_may_cost(old, new):
    assert chance_of_ever_winning(old, new, 0.05, pairs=40) > 0.95


def test_three_clean_flips_win_and_two_do_not():
    assert Bet.on([(True, False)] * 3).won(0.05)
    assert not Bet.on([(True, False)] * 2).won(0.05)


def test_it_says_how_many_pairs_are_still_needed():
    needed = Bet(1, 1, 0).pairs_to_win(1e-4, limit=40)
    assert Bet(1 + needed, 1 + needed, 0).won(1e-4)
    assert not Bet(needed, needed, 0).won(1e-4)
    assert Bet().pairs_to_win(0.05, limit=40, old_rate=0.5, new_rate=0.5) == 40


def test_very_long_series_do_not_overflow():
    assert Bet(5000, 5000, 0).won(1e-9)
    assert scores_fell([1.0] * 5000, 1e-9)
    assert not scores_fell([-1.0] * 5000, 0.5)


@pytest.mark.parametrize("size", [0.1, 0.25, 1.0])
def test_scores_that_fall_as_often_as_they_rise_are_convicted_at_most_alpha_of_the_time(size):
    pairs = 40
    convicted = [falls for falls in range(pairs + 1) if scores_fell([size] * falls + [-size] * (pairs - falls), 0.05)]
    assert 0 < sum(math.comb(pairs, falls) for falls in convicted) / 2**pairs <= 0.05
