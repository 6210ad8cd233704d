"""What holds for any suite, on seeded random ones."""

import random
from dataclasses import replace

import pytest

from eval_regression.trial import Ending
from eval_regression.verdict.decide import decide
from eval_regression.verdict.evidence import Evidence, Outcome, Policy
from eval_regression.verdict.findings import Status, Tally, Verdict
from eval_regression.verdict.planner import plan
from eval_regression.verdict.suspects import assess
from tests.benchmarks import noise_clock
from tests.benchmarks.noise_model import Shape, drive, lopsided, simulate

MAX_RUNS = 2000


def messy_comparison(seed, max_runs=MAX_RUNS):
    """Any policy, any cache, and an agent that fails, hangs and gets lost at any rate."""
    rng = random.Random(seed)
    policy = Policy(rng.choice([1, 1, 2, 5]), rng.random() < 0.9, rng.random() < 0.2, rng.choice([0.05, 0.5, 1e-6]))
    sizes = [rng.randint(0, 4) for _ in range(rng.randint(1, 6))]

    def agent():
        chances = [[rng.choice([0, 0.5, 0.9, 1, 1]) for _ in range(size)] for size in sizes]
        faults = [rng.choice([0, 0, 0, 0.1, 0.6, 1]) for _ in sizes]

        def run(case):
            if rng.random() < faults[case]:
                return Outcome(rng.choice([Ending.TIMEOUT, Ending.CRASHED, Ending.LOST]))
            return Outcome(Ending.FINISHED, tuple(rng.random() < p for p in chances[case]), rng.random() < 0.01)

        return run

    def cached(run, case):
        runs = [run(case) for _ in range(rng.choice([0, 0, 1, 8]))]
        return tuple(outcome for outcome in runs if outcome.ending is Ending.FINISHED)

    old, new = agent(), agent()
    cases = [
        Evidence((1.0,) * size, rng.random() < 0.1, cached(old, case), cached(new, case))
        for case, size in enumerate(sizes)
    ]
    return drive(cases, old, new, policy, max_runs), policy


@pytest.fixture(scope="module")
def comparisons():
    return [messy_comparison(seed) for seed in range(300)]


def test_every_comparison_ends(comparisons):
    assert max(result.runs for result, _ in comparisons) < MAX_RUNS
    assert max(len(case.pairs) for result, _ in comparisons for case in result.evidence) <= 60


def test_the_same_outcomes_give_the_same_comparison(comparisons):
    assert [messy_comparison(seed) for seed in range(30)] == comparisons[:30]


def test_the_order_of_the_cases_does_not_matter(comparisons):
    for result, policy in comparisons:
        backwards = decide(result.evidence[::-1], policy)
        assert (backwards.verdict, backwards.cases[::-1]) == (result.findings.verdict, result.findings.cases)


def test_only_finished_trials_are_scored(comparisons):
    for result, _ in comparisons:
        for case, found in zip(result.evidence, result.findings.cases, strict=True):
            finished = [run for run in (*case.new, *case.fresh_new) if run.ending is Ending.FINISHED]
            for index, assertion in enumerate(found.assertions):
                assert assertion.new == Tally(sum(run.passed[index] for run in finished), len(finished))


def test_lost_pairs_change_no_count_and_can_only_make_a_case_inconclusive(comparisons):
    lost = (Outcome(Ending.LOST),) * 5
    for result, policy in comparisons:
        cases = [replace(c, fresh_old=c.fresh_old + lost, fresh_new=c.fresh_new + lost) for c in result.evidence]
        for before, after in zip(result.findings.cases, decide(cases, policy).cases, strict=True):
            assert [(each.old, each.new) for each in after.assertions] == [(e.old, e.new) for e in before.assertions]
            assert after == before or (before.status is not Status.REGRESSION and after.status is Status.INCONCLUSIVE)


def test_shares_of_alpha_add_up_to_no_more_than_it_and_ignore_later_trials(comparisons):
    def shares(cases, policy):
        return [question.alpha for case in assess(cases, policy) for question in case.questions]

    for result, policy in comparisons[:100]:
        first = [(case, policy.effort(case.security).first_runs) for case in result.evidence]
        screened = [Evidence(case.weights, case.security, case.old[:runs], case.new[:runs]) for case, runs in first]
        assert shares(result.evidence, policy) == shares(screened, policy)
        assert sum(shares(result.evidence, policy)) <= policy.alpha * (1 - policy.thresholds.suite_share) + 1e-12


@pytest.mark.parametrize("seed", range(40))
def test_the_order_in_which_trials_finish_changes_no_evidence(seed):
    def evidence(timing, jobs):
        def run(draw):
            rng = random.Random(f"{seed} {draw}")
            chance = 0.9 if noise_clock.is_old(draw) or draw.case else 0.4
            return Outcome(Ending.FINISHED, (rng.random() < chance, rng.random() < 0.8)), timing.random()

        return noise_clock.drive([Evidence((1.0, 1.0))] * 5, run, Policy(), jobs).evidence

    assert evidence(random.Random(1), 8) == evidence(random.Random(2), 3) == evidence(random.Random(3), 1)


@pytest.mark.parametrize("chance", [0.5, 0.8])
def test_assertions_that_no_longer_fail_together_are_no_fall_of_the_suite(chance):
    verdicts = [lopsided(seed, chance, cases=5).findings.verdict for seed in range(60)]
    assert verdicts.count(Verdict.REGRESSED) <= 3


def test_screening_alone_never_convicts(comparisons):
    for result, policy in comparisons:
        screening = [replace(case, fresh_old=(), fresh_new=()) for case in result.evidence]
        assert decide(screening, replace(policy, confirm=True)).verdict is not Verdict.REGRESSED


def test_a_comparison_that_was_cut_short_is_never_safe():
    cut = [messy_comparison(seed, max_runs=seed % 20) for seed in range(600)]
    unfinished = [result for result, policy in cut if plan(result.evidence, policy)]
    assert len(unfinished) > 100
    assert Verdict.SAFE not in {result.findings.verdict for result in unfinished}


def test_without_confirmation_nothing_is_a_suspect(comparisons):
    for result, policy in comparisons:
        findings = decide(result.evidence, replace(policy, confirm=False))
        assert Status.SUSPECT not in {case.status for case in findings.cases}
        assert not findings.broad_suspect


@pytest.mark.parametrize("shape", [Shape(5), Shape(1, 1, chance=0.5), Shape(3, 3, chance=0.5), Shape(3, 3, 0.75)])
def test_a_harmless_edit_is_called_a_regression_less_often_than_alpha(shape):
    verdicts = [simulate(seed, shape, "none").findings.verdict for seed in range(300)]
    assert verdicts.count(Verdict.REGRESSED) / len(verdicts) <= Policy().alpha


def test_a_broken_assertion_is_found_through_the_noise():
    found = [simulate(seed, Shape(5), "break").findings.cases[0].assertions[0].status for seed in range(200)]
    assert found.count(Status.REGRESSION) / len(found) >= 0.9
