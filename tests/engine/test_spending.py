"""Knowing and limiting what a run costs."""

import threading

import pytest

from eval_regression.engine.spending import Throttle
from tests.support.model import AGENT, JUDGE
from tests.support.release import CASES, SKILL, SUITE, break_it, reword_it


def test_a_dry_run_plans_without_running_or_writing(release, agent, cli):
    break_it(release)

    ran = cli("run", "release", "--dry-run", "--runs", 2, *agent.flags())

    assert (ran.code, agent.calls) == (0, [])
    assert "Running both versions would take 8 runs, cost unknown." in ran.out
    assert not (release.path / ".eval-workspace").exists()


def test_a_dry_run_knows_what_is_cached(release, agent, cli):
    break_it(release)
    cli("run", "release", *agent.flags())

    assert "0 runs planned" in cli("run", "release", "--dry-run", *agent.flags()).out


def test_max_runs_reports_what_is_known_and_a_repeat_goes_on(release, agent, cli):
    break_it(release)

    ran = cli("run", "release", "--json", "--max-runs", 6, *agent.flags())

    assert (ran.code, ran.json["verdict"], len(agent.calls)) == (3, "inconclusive", 6)
    assert [case["status"] for case in ran.json["cases"]] == ["SUSPECT", "STABLE_PASS"]
    assert "--max-runs 6 was reached" in ran.json["stopped"]
    finished = cli("run", "release", "--json", *agent.flags())
    assert (finished.code, finished.json["runs"]["reused"]) == (1, 6)


def test_a_budget_that_just_suffices_stops_nothing(release, agent, cli):
    reword_it(release)

    assert cli("run", "release", "--max-runs", 4, *agent.flags()).code == 0


def test_what_was_confirmed_within_the_budget_still_fails_the_run(release, agent, cli):
    break_it(release)

    ran = cli("run", "release", "--json", "--no-confirm", "--max-runs", 2, "--jobs", 1, *agent.flags())

    assert ran.code == 1
    assert [case["status"] for case in ran.json["cases"]] == ["REGRESSION", "INCONCLUSIVE"]


@pytest.mark.parametrize("fresh", [[], ["--fresh"]])
def test_max_seconds_pauses_and_the_same_command_goes_on(release, agent, cli, fresh):
    reword_it(release)
    command = ["run", "release", "--json", "--max-seconds", 0.001, "--jobs", 1, *fresh, *agent.flags()]

    parts = [cli(*command) for _ in range(4)]

    assert [(part.code, part.json["paused"]) for part in parts] == [(3, True)] * 3 + [(0, False)]
    assert len({part.json["iteration_dir"] for part in parts}) == 1
    assert len(agent.calls) == parts[-1].json["runs"]["executed"] == 4


def test_the_cost_ceiling_counts_the_judge(release, claude, cli):
    release.commit({SUITE: [{**CASES[0], "id": number, "prompt": f"Ship {number}."} for number in range(3)]})
    reword_it(release)
    verdict, done = JUDGE["steps"]
    claude.rules += [
        {**JUDGE, "steps": [lambda body: {**verdict(body), "usage": {"output_tokens": 30_000}}, done]},
        AGENT,
    ]

    ran = cli("run", "release", "--json", "--jobs", 1, "--max-cost-usd", 0.01)

    assert (ran.code, ran.json["runs"]["executed"]) == (3, 1)
    assert "--max-cost-usd 0.01 was reached" in ran.json["stopped"]
    each = ran.json["usage"]["spent"]["cost_usd"]  # with the reading of the edit, which costs next to nothing here
    release.replace(SKILL, "# Releasing", "# How to release")
    plan = cli("run", "release", "--dry-run", "--json").json
    assert (plan["planned_runs"], plan["estimated_cost_usd"]) == (5, pytest.approx(5 * each, abs=0.005))


def test_a_rate_limit_halves_the_trials_at_once_until_successes_win_them_back():
    throttle, entered = Throttle(2), threading.Event()

    def second_trial():
        with throttle.turn():
            entered.set()

    with throttle.turn():
        throttle.back_off(0)
        threading.Thread(target=second_trial).start()
        assert not entered.wait(0.1)
        throttle.succeeded()
        assert entered.wait(10)
