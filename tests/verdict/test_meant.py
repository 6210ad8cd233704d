"""Exact chances, found by following the planner down every sequence of outcomes."""

from collections import Counter
from dataclasses import replace

import pytest

from eval_regression.trial import Ending
from eval_regression.verdict.evidence import STREAMS, Evidence, Outcome, Policy
from eval_regression.verdict.meant import Effect, effect, tallies
from eval_regression.verdict.planner import plan

ONE_MEANT_CHANGE = Evidence((), meant=((0,),))


def chances(old, new, policy):
    found = Counter()

    def follow(case, streams, chance):
        streams = streams or [
            each for want in plan([case], policy) for each in STREAMS for _ in range(getattr(want, each))
        ]
        if not streams:
            found[effect(*tallies(case, [0]), policy.confirm)] += chance
            return
        stream, rate = streams[0], old if streams[0].endswith("old") else new
        for passed, share in ((True, rate), (False, 1 - rate)):
            runs = (*getattr(case, stream), Outcome(Ending.FINISHED, (passed,)))
            follow(replace(case, **{stream: runs}), streams[1:], chance * share)

    follow(ONE_MEANT_CHANGE, [], 1.0)
    return found


@pytest.mark.parametrize("policy", [Policy(), Policy(thorough=True)], ids=["default", "thorough"])
def test_a_change_that_does_nothing_seldom_works(policy):
    assert max(chances(rate, rate, policy)[Effect.WORKS] for rate in (0.3, 0.5, 0.55, 0.6, 0.65, 0.8)) <= 0.05


def test_a_change_that_works_under_noise_is_seldom_given_another_status():
    found = chances(0.05, 0.95, Policy())

    assert found[Effect.WORKS] >= 0.9
    assert found[Effect.NO_EFFECT] + found[Effect.ALREADY] <= 0.01


def test_lost_trials_end_the_asking():
    lost = (Outcome(Ending.LOST),)

    assert plan([replace(ONE_MEANT_CHANGE, old=lost, new=lost, fresh_new=lost * 5)], Policy()) == []
