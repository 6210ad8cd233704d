"""Whatever keeps a run from starting gets one message, exit 2, and no workspace."""

import os
from pathlib import Path

import pytest

from tests.support.release import SKILL, SKILL_TEXT, SUITE, reword_it


def refusal(ran):
    assert (ran.code, ran.out) == (2, "")
    assert ran.err.count("\n") == 1
    assert not os.path.exists(".eval-workspace")  # noqa: PTH110
    return ran.err


def test_outside_git(cli):
    assert "is not in a git repository; run `git init`" in refusal(cli("run"))


def test_with_no_commit_yet(repo, cli):
    repo.write({SKILL: SKILL_TEXT})

    assert "has no commit yet" in refusal(cli("run", "release"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--base", "nope"], "'nope' is not a commit"),
        (["--base=--output=x"], "is not a commit"),
        ([], "claude was not found; install Claude Code"),
        (["--claude", "/no/such/claude"], "/no/such/claude was not found"),
        (["--evals", "nope.json"], "nope.json: no such file"),
        (["--runner", "subagents"], "works only inside Claude Code"),
        (["--old-model", "a"], "add --model"),
    ],
)
def test_bad_arguments(release, cli, arguments, message):
    reword_it(release)

    assert message in refusal(cli("run", "release", *arguments))


@pytest.mark.parametrize("flag", ["--runs=0", "--jobs=x", "--alpha=1", "--timeout=-1", "--max-cost-usd=nan"])
def test_impossible_numbers(cli, flag):
    ran = cli("run", flag)

    assert ran.code == 2
    assert f"{flag.partition('=')[0]}: expected a" in ran.err


def test_not_logged_in(release, claude, cli, monkeypatch):
    reword_it(release)
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    assert "is not logged in; run `claude auth login`" in refusal(cli("run", "release"))
    assert claude.requests == []


def test_an_unknown_target(release, cli):
    assert "such as release" in refusal(cli("run", "relase"))


def test_no_evals(repo, cli):
    repo.commit({SKILL: SKILL_TEXT})

    assert f"{SUITE}: no evals found" in refusal(cli("run", "release"))


def test_a_broken_suite(release, cli):
    release.write({SUITE: '{"evals": [\n{"id": 1,}]}'})

    assert f"{SUITE}: line 2" in refusal(cli("run", "release"))


def test_a_broken_manifest_whatever_the_runner(release, agent, cli):
    release.write({".claude-plugin/plugin.json": '{"name": '})

    assert ".claude-plugin/plugin.json: line 1" in refusal(cli("run", "release", *agent.flags()))


def test_a_gate_in_ci_that_could_never_fail(release, cli, monkeypatch):
    monkeypatch.setenv("CI", "true")

    assert "pass --base" in refusal(cli("run", "release"))
    assert cli("run", "release", "--base", "HEAD").code == 0


def test_comparing_models_on_a_skill_that_pins_its_own(release, cli):
    release.replace(SKILL, "name: release", "name: release\nmodel: opus")

    assert f"{SKILL}: `model: opus`" in refusal(cli("run", "release", "--old-model", "a", "--model", "b"))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("job: 4", "'job' is not a setting"),
        ("jobs: many", "jobs: expected a whole number"),
        ("allow-tools: Bash", "pass --allow-tools"),
        ("- jobs", "is not a mapping"),
    ],
)
def test_a_bad_config_file(release, cli, config, message):
    release.write({".claude/eval-regression.yaml": config})

    assert message in refusal(cli("run", "release"))


def test_a_workspace_that_links_out_of_the_repository(release, agent, cli, tmp_path):
    (tmp_path / "outside").mkdir()
    (release.path / ".eval-workspace").symlink_to(tmp_path / "outside")
    reword_it(release)

    ran = cli("run", "release", *agent.flags())

    assert (ran.code, list((tmp_path / "outside").iterdir())) == (2, [])


def test_a_mistyped_flag_gets_the_nearest_one(cli):
    ran = cli("run", "--thorogh")

    assert (ran.code, ran.err.splitlines()[-1].endswith("did you mean --thorough?")) == (2, True)


def test_config_values_are_read_as_typed(release, agent, cli):
    release.git("tag", "0123456")
    release.write({".claude/eval-regression.yaml": 'base: 0123456\nworkspace: ~/ws\nthorough: "false"\n'})
    reword_it(release)

    assert cli("run", "--json", *agent.flags()).json["iteration_dir"] == str(Path.home() / "ws/iteration-1")


def test_a_dry_run_names_the_flag_that_a_skipped_case_needs(release, agent, cli):
    release.commit({SUITE: [{"prompt": "Go.", "setup": ["true"], "assertions": ["Goes"]}]})
    reword_it(release)

    out = cli("run", "--dry-run", *agent.flags()).out

    assert ("--scaffold" in out, "cached" in out) == (True, False)
