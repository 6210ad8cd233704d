"""Scores through the real `claude`, against the mock API."""

import pytest

from tests.support.model import AGENT, CONDUCTOR, JUDGE, slash_command
from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE


def test_the_slash_command_scores_a_flat_skill_with_only_its_own_permissions(repo, claude):
    suite = "homunculus/evolved/evals/release.eval.yaml"
    text = "pass_rate: null\nscenarios:\n  - {id: asks, context: Ship., expected_behavior: says Ask before}\n"
    repo.commit({"homunculus/evolved/skills/release.md": SKILL_TEXT, suite: text})
    claude.rules += [CONDUCTOR, JUDGE, AGENT]

    session = slash_command("/eval-skill release")

    assert "Pass rate: 1/1 (100%)" in session.result["result"]
    assert session.denied() == ()
    assert repo.read(suite) == text.replace("null", "100")


@pytest.mark.slow
def test_a_skill_in_a_plugin_is_scored_on_every_format_and_against_no_skill(repo, claude, cli):
    repo.commit(
        {
            ".claude-plugin/plugin.json": {"name": "kit"},
            SKILL: SKILL_TEXT,
            SUITE: CASES[:1],
            "skills/release/evals/triggers.json": [{"query": "Cut a release.", "should_trigger": True}],
            "skills/release/evals/easy/prompt.md": "Any idea?",
            "skills/release/evals/easy/graders/idea.md": "---\ntype: regex\npattern: idea\n---\n",
        }
    )
    claude.rules += [JUDGE, AGENT]

    result = cli("score", "release", "--discrimination", "--json").json

    assert {case["name"]: (case["status"], case["without_skill"]) for case in result["cases"]} == {
        "asks-first": ("PASS", 0),
        "Cut a release.": ("FAIL", None),
        "easy": ("PASS", 1),
    }
    assert result["discrimination"] == 0.5
    assert cli("score", "release", "--discrimination", "--json").json["runs"]["executed"] == 0
