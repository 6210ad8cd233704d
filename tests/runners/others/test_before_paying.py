"""What is said about another agent before any trial. The program here is a stub that cannot reach a model."""

import os
from pathlib import Path

import pytest

from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.kinds import AGENTS, RUNNERS, Site
from eval_regression.runners.others.agent import Launch
from eval_regression.runners.process import scratch
from eval_regression.suite.checks import CallPattern, ToolUsed
from eval_regression.suite.model import Assertion, Case
from tests.support.other_agents import in_home, pretend_agent, user_settings
from tests.support.release import SKILL, SKILL_TEXT, SUITE, reword_it


def test_a_missing_program_gets_the_command_that_installs_it(release, cli, name):
    reword_it(release)
    ran = cli("run", "release", "--runner", name)
    assert (ran.code, f"npm install --global {AGENTS[name].package}" in ran.err) == (2, True)


@pytest.mark.parametrize("name", ["codex", "gemini"])
def test_a_budget_in_dollars_is_refused_without_a_price(release, cli, name):
    pretend_agent(name)
    reword_it(release)
    ran = cli("run", "release", "--runner", name, "--max-cost-usd", "5")
    assert (ran.code, ran.err.endswith("use --max-runs instead\n")) == (2, True)


def test_settings_and_grants_that_it_ignores_are_named(release, cli, name):
    pretend_agent(name)
    release.commit({SUITE: [{"query": "Cut a release.", "should_trigger": True}]})
    release.write({SKILL: SKILL_TEXT.replace("name:", "context: fork\nname:") + "Use $ARGUMENTS.\n"})

    said = cli("run", "release", "--runner", name, "--allow-tools", "WebFetch(domain:a.org)", "--dry-run").err

    assert f"does not act on context, $ARGUMENTS in {SKILL}" in said
    assert "cannot be granted WebFetch(domain:a.org)" in said
    assert ("chooses skills by name" in said) == (name == "codex")


@pytest.mark.parametrize(
    ("name", "tool", "allowed", "remedy"),
    [
        ("codex", "Read", (), "check the outcome"),
        ("codex", "Bash", (), None),
        ("gemini", "Bash", (), "--allow-tools Bash"),
        ("gemini", "Bash", ("Bash(git:*)",), None),
        ("opencode", "WebFetch", (), "--allow-tools WebFetch"),
        ("opencode", "Read", (), None),
    ],
)
def test_a_ban_that_could_not_fail_is_not_run(name, tool, allowed, remedy):
    runner = RUNNERS[name].build(Site(RunnerOptions(runner=name, allow_tools=allowed), Path(), Path()))
    case = Case("1", "1", "Go.", (Assertion("1", "never", check=ToolUsed(CallPattern(tool), 0, 0)),))
    obstacle = runner.obstacle(case)
    assert remedy in obstacle if remedy else obstacle is None


def test_the_endpoint_is_read_as_windows_saves_it(name):
    files, _ = user_settings(name, "http://127.0.0.1")
    in_home(files)
    clean = AGENTS[name]().endpoint
    in_home({path: "\ufeff" + text.replace("\n", "\r\n") for path, text in files.items()})
    assert AGENTS[name]().endpoint == clean
    assert clean["model"]


@pytest.mark.parametrize("text", ["{oops", '{"features": 1, "security": 1, "provider": 1}', "features = 1"])
def test_broken_settings_are_named(release, cli, name, text):
    pretend_agent(name)
    (path,) = user_settings(name, "")[0]
    in_home({path: text})
    reword_it(release)
    ran = cli("run", "release", "--runner", name)
    assert (ran.code, f"{Path.home() / path}: " in ran.err) == (2, True)


def test_a_trial_shares_the_login_and_none_of_the_users_variables(name):
    login = {"codex": ".codex/auth.json", "gemini": ".gemini/oauth_creds.json"}.get(name)
    login = login or ".local/share/opencode/auth.json"
    pretend_agent(name)
    in_home({login: "old token"})
    Path(os.get_exec_path()[0], name).write_text(f'#!/bin/sh\nenv; echo renewed >"$HOME/{login}"')
    os.environ.update({f"{name.upper()}_API_KEY": "key", f"{name.upper()}_PERMISSION": "all", "XDG_STATE_HOME": "/a"})

    with scratch() as work:
        printed = AGENTS[name]().run([], Launch(work, None)).stdout

    assert [each in printed for each in ("_API_KEY=key", "_PERMISSION", "XDG_STATE_HOME")] == [True, False, False]
    assert (Path.home() / login).read_text() == "renewed\n"
