"""The whole slash command in the real `claude`: skill text, script, subagents, grading and summary."""

import json
import re
import subprocess

from tests.support.model import AGENT, CONDUCTOR, JUDGE, SUBAGENTS, slash_command
from tests.support.release import SUITE, break_it, reword_it
from tests.support.sandbox import PROJECT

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


def test_subagents_find_a_regression_with_only_the_skills_own_permissions(release, claude):
    release.commit({SUITE: {"evals": [DECISION]}})
    break_it(release)
    claude.rules += [*SUBAGENTS, CONDUCTOR]

    session = slash_command("/eval-regression release")

    assert "asks-first / says Ask before: was PASS" in session.result["result"]
    assert "Subagents are not isolated" in session.result["result"]
    assert session.denied() == ()
    assert {call.input["subagent_type"] for call in session.calls() if call.name == "Agent"} == {
        "eval-regression:executor",
        "eval-regression:grader",
    }
    result = json.loads(release.read(".eval-workspace/release/iteration-1/result.json"))
    assert (result["verdict"], result["runner"]) == ("regressed", "subagents")


def test_after_a_question_the_typed_answer_brings_the_permissions_back(release, claude):
    release.commit({SUITE: {"evals": [DECISION]}})
    release.write({"skills/release/README.md": "For people."})
    claude.rules += [*SUBAGENTS, CONDUCTOR]
    question = slash_command("/eval-regression release").result["result"]

    session = slash_command("/eval-regression " + re.search("IF YES: (.*)", question)[1])

    assert "Safe to commit." in session.result["result"]
    assert session.denied() == ()


def test_a_task_suite_runs_on_nested_processes_and_a_harmless_edit_passes(release, claude, monkeypatch):
    reword_it(release)
    claude.rules += [CONDUCTOR, JUDGE, AGENT]
    monkeypatch.chdir(release.path / "skills" / "release")

    session = slash_command("/eval-regression")

    assert "No regressions. Safe to commit." in session.result["result"]
    assert session.denied() == ()
    assert json.loads(release.read(".eval-workspace/release/iteration-1/result.json"))["runner"] == "claude"
