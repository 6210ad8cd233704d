"""What the judge is told, as the real `claude` sends it."""

import json
import re
from pathlib import Path

import pytest

from tests.support.mock_api import text_of
from tests.support.model import JUDGE, do_job, follow_steps, prompt_of
from tests.support.release import SKILL, SUITE, reword_it

PRICES = {"path": "prices.csv", "content": "tea,17"}


@pytest.fixture(autouse=True)
def one_case(release):
    release.commit({SUITE: [{"prompt": "Add them up.", "files": [PRICES], "assertions": ["says Ask before"]}]})
    reword_it(release)


@pytest.mark.parametrize("depth", ["full", "decide"])
def test_sonnet_sees_the_fixtures_and_counts_a_plan_only_where_a_plan_was_asked_for(claude, cli, depth):
    claude.rules.append(JUDGE)

    assert cli("score", "release", "--depth", depth, "--command", "echo Ask before").code == 0

    body = claude.requests[0]["body"]
    rules = text_of(body["system"])
    assert "sonnet" in body["model"]
    assert "tea,17" in prompt_of(body)
    assert ("planned tool calls as made" in rules, "was not made" in rules) == (depth == "decide", depth == "full")
    assert '("Does not ...", "Never ...") needs no evidence' in rules


def test_a_grade_is_reused_only_at_the_same_effort(claude, cli, monkeypatch):
    claude.rules.append(JUDGE)

    for effort in ("low", "low", "medium"):
        monkeypatch.setenv("CLAUDE_CODE_EFFORT_LEVEL", effort)
        assert cli("score", "release", "--command", "echo Ask before").code == 0

    assert [each["body"]["output_config"]["effort"] for each in claude.requests] == ["low", "medium"]


def test_a_grader_subagent_sees_the_fixtures(cli):
    jobs = []

    def work(path):
        jobs.append(Path(path).read_text())
        do_job(path)

    _, steps = follow_steps(cli, "start", "release", "--runner", "subagents", work=work)

    assert "## Fixture prices.csv\n\n```\ntea,17" in jobs[-1]
    assert steps[-1]["jobs"][0]["model"] == "sonnet"


def test_large_fixtures_are_cut_and_none_goes_unnamed(release, agent, cli):
    files = [{"path": f"{number}.txt", "content": "x" * 60_000} for number in range(5)]
    release.commit({SUITE: [{"prompt": "Go.", "files": files, "assertions": ["says Ask before"]}]})

    cli("score", "release", *agent.flags())

    shown = json.loads(agent.judged[0])["fixtures"]
    assert [each["content"].count("x") for each in shown] == [50_000, 50_000, 50_000, 0, 0]
    assert shown[-1] == {"path": "4.txt", "content": "… [60,000 more characters]"}


@pytest.mark.slow
def test_the_trend_says_when_the_judge_changed(release, claude, cli, trend):
    claude.rules.append(JUDGE)
    flags = ("--command", "echo Ask before", "--json")
    first = cli("run", "release", "--judge-model", "haiku", *flags).json["judge"]
    release.commit({})
    release.replace(SKILL, "# Releasing", "# How to release")
    cli("score", "release", *flags)

    assert "haiku" in first
    assert re.search(f"The judge changed from {first} to claude-sonnet", trend("show").out)
    assert f"The judge differs: {first} in the baseline" in trend("diff", "--vs", "HEAD").out
    assert "The judge changed" in Path(trend("show", "--html", "--json").json["html"]).read_text()
