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
from tests.benchmarks.noise_model import Shape, drive, simulate

MAX_ROUNDS = 100


def messy_comparison(seed, max_rounds=MAX_ROUNDS):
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
    return drive(cases, old, new, policy, max_rounds), policy


@pytest.fixture(scope="module")
def comparisons():
    return [messy_comparison(seed) for seed in range(300)]


def test_every_comparison_ends(comparisons):
    assert max(result.rounds for result, _ in comparisons) < MAX_ROUNDS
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
            finished = [run for run in (*case.new, *(new for _, new in case.pairs)) if run.ending is Ending.FINISHED]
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
    def shares(cases, policy, security):
        group = [case for case in assess(cases, policy) if case.evidence.security == security]
        return [question.alpha for case in group for question in case.questions]

    for seed, (result, policy) in enumerate(comparisons[:100]):
        screened, _ = messy_comparison(seed, max_rounds=1)
        for security in (False, True):
            assert shares(result.evidence, policy, security) == shares(screened.evidence, policy, security)
            assert sum(shares(result.evidence, policy, security)) <= policy.alpha + 1e-12


def test_screening_alone_never_convicts(comparisons):
    for result, policy in comparisons:
        screening = [replace(case, fresh_old=(), fresh_new=()) for case in result.evidence]
        assert decide(screening, replace(policy, confirm=True)).verdict is not Verdict.REGRESSED


def test_a_comparison_that_was_cut_short_is_never_safe():
    cut = [messy_comparison(seed, max_rounds=seed % 3) for seed in range(600)]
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
