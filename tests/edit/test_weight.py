"""How an edit changes what the model must read."""

import pytest

from tests.support.release import CASES, SKILL, SKILL_TEXT, reword_it

TOKENS_100 = "word " * 79 + "word.\n"


def test_a_shorter_skill_is_said_to_be_in_every_report(release, agent, cli):
    release.commit({SKILL: SKILL_TEXT + TOKENS_100})
    release.write({SKILL: SKILL_TEXT})

    ran = cli("run", "release", "--markdown", "comment.md", *agent.flags())

    line = "Weight: 120 → 20 tokens when used (-83%)."
    assert line in ran.out
    assert "Weight: 120 → 20 tokens when used" in release.read("comment.md")
    assert line in cli("report").out
    assert cli("report", "--json").json["weight"] == {
        "old": {"always": 10, "loaded": 120},
        "new": {"always": 10, "loaded": 20},
    }


def test_less_than_a_tenth_is_only_in_the_json(release, agent, cli):
    reword_it(release)

    assert "Weight" not in cli("run", "release", *agent.flags()).out


@pytest.mark.parametrize(
    ("files", "target", "always", "loaded"),
    [
        ({SKILL: SKILL_TEXT, "CLAUDE.md": TOKENS_100}, "release", 10, 20),
        ({SKILL: SKILL_TEXT.replace("\n", "\r\n")}, "release", 10, 20),
        ({SKILL: SKILL_TEXT + "See [more](more.md).", "skills/release/more.md": TOKENS_100}, "release", 10, 26),
        ({SKILL: SKILL_TEXT.replace("name:", "disable-model-invocation: true\nname:")}, "release", 0, 20),
        ({".claude/skills/release/SKILL.md": SKILL_TEXT, "CLAUDE.md": TOKENS_100}, "release", 10, 20),
        ({".claude/agents/release.md": SKILL_TEXT, "CLAUDE.md": TOKENS_100}, ".claude/agents/release.md", 10, 20),
        (
            {
                "CLAUDE.md": "@style.md",
                "style.md": TOKENS_100,
                ".claude/rules/always.md": TOKENS_100,
                ".claude/rules/python.md": f"---\npaths: '*.py'\n---\n{TOKENS_100}",
                ".claude/skills/release/SKILL.md": SKILL_TEXT,
            },
            "project",
            202,
            100,
        ),
    ],
)
def test_what_is_read_always_and_what_on_use(repo, cli, files, target, always, loaded):
    repo.commit({**files, "cases.json": CASES})

    weight = cli("run", target, "--evals", "cases.json", "--json").json["weight"]

    assert weight["old"] == weight["new"] == {"always": always, "loaded": loaded}
