import itertools
import math

import pytest

from eval_regression.verdict.betting import Bet, mean_fell
from eval_regression.verdict.thresholds import CURRENT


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
    assert mean_fell([[1.0] * 5000], 1e-9, CURRENT.stakes)
    assert not mean_fell([[-1.0] * 5000], 0.5, CURRENT.stakes)


@pytest.mark.parametrize(("fall", "rise"), [(1.0, 1.0), (0.25, 0.25), (0.1, 0.9), (0.25, 1.0), (0.9, 0.3)])
def test_falls_of_any_shape_with_a_mean_of_zero_are_convicted_at_most_alpha_of_the_time(fall, rise):
    pairs, chance = 40, rise / (fall + rise)
    convicted = [n for n in range(pairs + 1) if mean_fell([[fall] * n + [-rise] * (pairs - n)], 0.05, CURRENT.stakes)]
    assert 0 < sum(math.comb(pairs, n) * chance**n * (1 - chance) ** (pairs - n) for n in convicted) <= 0.05
