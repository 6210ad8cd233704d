from collections import Counter

import pytest

from eval_regression.trial import Ending
from eval_regression.verdict.evidence import Outcome, Policy
from eval_regression.workflows.mutation.search import Baseline, Fate, Mutant, MutantSearch, Obstacle
from tests.benchmarks.mutate import LEAST_KILLS, MOST_WRONG_KILLS, Setting, drive, measure

PASS, FAIL = Outcome(Ending.FINISHED, (True,)), Outcome(Ending.FINISHED, (False,))
LOST, CRASH = Outcome(Ending.LOST), Outcome(Ending.CRASHED)
CASES = (0, 1, 2, 3)
SECTION = [Mutant(CASES), Mutant(CASES, 0), Mutant(CASES, 0)]


def search(mutants, agent, cached=()):
    """The findings, the runs by (mutant, case) and the number of rounds."""
    found, runs = MutantSearch(mutants, [Baseline(1, cached) for _ in CASES], Policy()), Counter()

    def run(draw):
        runs[draw.mutant, draw.case] += 1
        assert runs.total() < 1000
        return agent(draw)

    _, rounds = drive(found, run)
    return found.findings(), runs, rounds


def fates(findings):
    return {index: finding.obstacle or finding.fate for index, finding in findings.items()}


def test_the_likeliest_case_goes_first_and_a_kill_spares_the_others():
    findings, runs, _ = search([Mutant((2, 0, 1, 3))], lambda draw: PASS if draw.mutant is None else FAIL)

    assert (findings[0].fate, findings[0].case) == (Fate.KILLED, 2)
    assert [case for mutant, case in runs if mutant == 0] == [2]


def test_more_mutants_take_no_more_rounds_and_no_more_intact_runs():
    def agent(draw):
        return FAIL if draw.mutant is not None and draw.case == 1 else PASS

    (_, one, rounds), (_, many, same_rounds) = (search([Mutant(CASES)] * count, agent) for count in (1, 10))

    assert same_rounds == rounds
    assert [many[None, case] for case in CASES] == [one[None, case] for case in CASES]


def test_only_a_noticed_section_is_opened_and_its_killer_goes_first():
    assert fates(search(SECTION, lambda draw: PASS)[0]) == {0: Fate.SURVIVED}

    findings, runs, _ = search(SECTION, lambda draw: FAIL if draw.mutant in (0, 2) and draw.case == 3 else PASS)

    assert fates(findings) == {0: Fate.KILLED, 1: Fate.SURVIVED, 2: Fate.KILLED}
    assert [case for mutant, case in runs if mutant == 2] == [3]


def test_one_unlucky_run_is_no_kill_and_one_lucky_run_hides_no_section():
    def first_run_differs(first, later):
        return lambda draw: PASS if draw.mutant is None or draw.case else later if draw.number else first

    assert search([Mutant(CASES)], first_run_differs(FAIL, PASS))[0][0].fate is Fate.SURVIVED
    assert search(SECTION, first_run_differs(PASS, FAIL))[0][0].fate is Fate.KILLED


def test_stale_cached_passes_never_convict():
    findings, _, _ = search([Mutant(CASES)], lambda draw: FAIL, cached=[PASS, PASS])

    assert fates(findings) == {0: Obstacle.FAILING}


def test_a_section_that_cannot_be_run_is_opened_and_never_killed():
    findings, _, _ = search(SECTION, lambda draw: LOST if draw.mutant == 0 else PASS)

    assert fates(findings) == {0: Obstacle.ERRORS, 1: Fate.SURVIVED, 2: Fate.SURVIVED}


def test_one_lost_trial_is_made_up_for():
    findings, _, _ = search([Mutant(CASES)], lambda draw: LOST if draw.number == 0 else PASS)

    assert fates(findings) == {0: Fate.SURVIVED}


def test_crashes_that_the_intact_version_shares_end_as_untested():
    findings, _, _ = search([Mutant(CASES)], lambda draw: PASS if draw.mutant is None and draw.number == 0 else CRASH)

    assert fates(findings) == {0: Obstacle.ERRORS}


def test_a_drop_too_small_to_settle_is_untested():
    def agent(draw):
        chance = 4 if draw.mutant is None else 2
        return PASS if draw.case or (draw.number + 2 * (draw.mutant == 0)) % 5 < chance else FAIL

    assert fates(search([Mutant(CASES)], agent)[0]) == {0: Obstacle.NOISE}


def test_the_estimate_is_exact_for_unguarded_rules_and_bounds_guarded_ones():
    estimate = MutantSearch(SECTION, [Baseline(1) for _ in CASES], Policy()).estimate()

    assert search(SECTION, lambda draw: PASS)[1].total() == estimate.unguarded
    for killers in ([3], CASES):
        _, runs, _ = search(
            SECTION, lambda d, killers=killers: FAIL if d.mutant is not None and d.case in killers else PASS
        )
        assert runs.total() <= estimate.most


@pytest.mark.slow
def test_the_targets_hold_on_the_simulated_typical_suite():
    wrong, killed, *_ = measure(Setting(), skills=40, seed="test")

    assert wrong <= MOST_WRONG_KILLS
    assert killed >= LEAST_KILLS
