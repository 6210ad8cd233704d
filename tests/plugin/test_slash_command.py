"""The whole slash command in the real `claude`: skill text, script, subagents, grading and summary."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.model import AGENT, CONDUCTOR, JUDGE, SUBAGENTS, slash_command, tool_results
from tests.support.release import ASK_FIRST, SKILL_TEXT, SUITE, reword_it
from tests.support.repo import Repo
from tests.support.sandbox import PROJECT
from tests.support.terminal import type_into_a_session

DECISION = {
    "id": 1,
    "name": "asks-first",
    "prompt": "Ship 2.0.",
    "assertions": [
        {"name": "asks", "check": "says Ask before", "pass_criteria": "It asks."},
        {"name": "tags", "check": "says annotated tag", "pass_criteria": "It tags."},
    ],
}


def test_the_plugin_validates_strictly(claude):
    done = subprocess.run(["claude", "plugin", "validate", PROJECT, "--strict"], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("flags", ["--no-confirm", pytest.param("", marks=pytest.mark.slow, id="confirmed")])
def test_subagents_find_a_regression_with_only_the_skills_own_permissions(claude, monkeypatch, flags):
    """In the hardest place: Claude Code lets subagents write nothing below ~/.claude."""
    release = Repo(Path.home() / ".claude/skills")
    monkeypatch.chdir(release.path)
    release.commit({"release/SKILL.md": SKILL_TEXT, "release/evals/evals.json": {"evals": [DECISION]}})
    release.replace("release/SKILL.md", ASK_FIRST, "- Push at once.")
    claude.rules += [*SUBAGENTS, CONDUCTOR]

    session = slash_command(f"/eval-regression release --runner subagents {flags}")

    assert "asks-first / says Ask before: was PASS" in session.result["result"]
    assert "Subagents are not isolated" in session.result["result"]
    assert session.denied() == ()
    assert {call.input["subagent_type"] for call in session.calls() if call.name == "Agent"} == {
        "eval-regression:executor",
        "eval-regression:grader",
    }
    result = json.loads(next(release.path.glob("**/iteration-1/result.json")).read_text())
    assert not list(Path(os.environ["TMPDIR"]).glob("eval-regression-*"))
    assert (result["verdict"], result["runner"]) == ("regressed", "subagents")


@pytest.mark.slow
def test_after_a_question_the_typed_answer_brings_the_permissions_back(release, claude):
    release.commit({SUITE: {"evals": [DECISION]}})
    release.write({"skills/release/README.md": "For people."})
    claude.rules += [*SUBAGENTS, CONDUCTOR]
    question = slash_command("/eval-regression release --runner subagents").result["result"]

    session = slash_command("/eval-regression " + re.search("IF YES: (.*)", question)[1])

    assert "Safe to commit." in session.result["result"]
    assert session.denied() == ()


def test_an_interactive_session_reaches_the_summary_with_no_prompt(release, claude, monkeypatch):
    release.commit({SUITE: {"evals": [DECISION]}})
    reword_it(release)
    monkeypatch.chdir(release.path / "skills" / "release")

    claude.rules += [CONDUCTOR, JUDGE, {"steps": [lambda body: {**AGENT["steps"][0](body), "delay": 2}]}]

    end = type_into_a_session("/eval-regression --max-seconds 1")

    assert end["hook_event_name"] == "Stop"
    assert "No regressions. Safe to commit." in end["last_assistant_message"]
    result = json.loads(release.read(".eval-workspace/release/iteration-1/result.json"))
    assert (result["runner"], result["runs"]["executed"]) == ("claude", 2)
    assert max(len(tool_results(each["body"])) for each in claude.requests) > 1  # the trials outlived a step


def test_the_terminal_would_see_a_prompt(release, claude):
    claude.rules += [{**CONDUCTOR, "steps": [{"tool": "Bash", "input": {"command": "git commit -am edit"}}]}]

    assert type_into_a_session("/eval-regression release")["hook_event_name"] == "PermissionRequest"
