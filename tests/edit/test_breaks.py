"""Damage that shows without a model stops the run before anything is paid for."""

import pytest

from eval_regression import schemas
from tests.support.release import ASK_FIRST, SKILL, SKILL_TEXT, SUITE, reword_it

CONFLICT = f"<<<<<<< HEAD\n{ASK_FIRST}\n=======\n- Push.\n>>>>>>> topic"
MANIFEST = ".claude-plugin/plugin.json"
AGENT = "---\nname: helper\ndescription: Helps.\n---\n"


@pytest.mark.parametrize(
    ("path", "text", "line", "problem"),
    [
        (SKILL, SKILL_TEXT.replace(ASK_FIRST, CONFLICT), 9, "merge conflict marker"),
        ("skills/release/new.md", CONFLICT, 1, "merge conflict marker"),
        ("skills/release/new.py", f'"""\n```\n"""\n{CONFLICT}', 4, "merge conflict marker"),
        (SKILL, f"<!-- note -->\n{SKILL_TEXT}", 1, "does not start with frontmatter"),
        (SKILL, SKILL_TEXT.replace("Use when", '"Use when'), 3, "not valid YAML"),
        (SKILL, SKILL_TEXT.replace("description:", "summary:"), 1, "no `description:`"),
        (SKILL, SKILL_TEXT.encode("utf-16"), 1, "save it as UTF-8"),
        (SKILL, SKILL_TEXT.replace(ASK_FIRST, "Beware of `` !`...` `` blocks."), 9, "put a backslash"),
        (SKILL, SKILL_TEXT.replace("name:", "model: sonet\nname:"), 2, "write sonnet"),
        ("agents/helper.md", AGENT.replace("name:", "model: claude-opsu-4\nname:"), 2, "write opus"),
        (MANIFEST, '{\n"name": kit}', 2, "not valid JSON"),
        (MANIFEST, '{\n"name": "my kit"}', 2, "without spaces"),
        ("agents/helper.md", f"\n{AGENT}", 1, "lose this file's description"),
    ],
)
def test_a_break_exits_1_with_its_line_and_pays_nothing(release, agent, cli, path, text, line, problem):
    release.commit({MANIFEST: {"name": "kit"}, "agents/helper.md": AGENT})
    release.write({path: text})

    ran = cli("run", "release", "--json", *agent.flags())

    [found] = ran.json["breaks"]
    assert (ran.code, ran.json["verdict"], agent.calls) == (1, "regressed", [])
    assert (found["file"], found["line"], problem in found["problem"]) == (path, line, True)
    assert schemas.violation("result", ran.json) is None


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        (SKILL, SKILL_TEXT, f"{SKILL_TEXT}\n```\n{CONFLICT}\n```\n"),
        (SKILL, SKILL_TEXT, f"{SKILL_TEXT}\nHeading\n=======\n"),
        (SKILL, f"{SKILL_TEXT}{CONFLICT}\n", f"{SKILL_TEXT}{CONFLICT}\nMore.\n"),
        (SKILL, f"\n{SKILL_TEXT}", f"\n{SKILL_TEXT}More.\n"),
        (SKILL, SKILL_TEXT, SKILL_TEXT.replace("name:", "model: qwen-plus\nname:")),
        (SKILL, SKILL_TEXT, f"{SKILL_TEXT}Beware of \\!`...`, and mind !`date`.\n"),
        ("skills/release/templates/SKILL.md", AGENT, "Fill this in."),
        ("skills/release/agents/grader.md", AGENT, "Grade it."),
    ],
    ids=["fenced", "heading", "old markers", "old fault", "model", "escaped", "template", "not an agent"],
)
def test_what_only_looks_broken_or_already_was_is_run(release, agent, cli, path, before, after):
    release.commit({path: before})
    release.write({path: after})

    assert cli("run", "release", "--json", *agent.flags()).json["verdict"] == "safe"


@pytest.mark.parametrize("command", [["run"], ["run", "--dry-run"], ["start"], ["blame"]], ids=" ".join)
def test_a_break_needs_no_suite_and_no_login(release, cli, command):
    release.git("rm", "--quiet", SUITE)
    release.commit()
    release.replace(SKILL, ASK_FIRST, CONFLICT)

    ran = cli(*command, "release")

    assert (ran.code, f"{SKILL}:9: this is a merge conflict marker" in ran.out) == (1, True)


def test_a_skill_that_broke_as_it_moved_is_caught_in_every_file_for_ci(release, cli):
    release.git("mv", "skills/release", "skills/ship")
    release.write({"skills/ship/SKILL.md": f"\n{SKILL_TEXT}"})

    ran = cli("run", "ship", "--junit", "out/j", "--sarif", "out/s", "--markdown", "out/m")

    assert ran.code == 1
    for name in "jsm":
        assert "skills/ship/SKILL.md" in release.read(f"out/{name}")
        assert "does not start with frontmatter" in release.read(f"out/{name}")


@pytest.mark.parametrize(
    "check", [{"type": "not_contains", "value": "force"}, {"type": "regex", "pattern": "x", "match": "not_contains"}]
)
def test_an_agent_that_says_nothing_does_not_pass_by_leaving_things_out(release, agent, cli, check):
    release.commit({SUITE: [{"prompt": "Ship.", "assertions": [check]}]})
    reword_it(release)

    ran = cli("run", "release", "--json", *agent.flags('grep -q Releasing "$EVAL_SKILL_DIR/SKILL.md" || echo Done'))

    assert (ran.code, ran.json["cases"][0]["assertions"][0]["evidence"]) == (1, "The agent's answer is empty.")


@pytest.mark.parametrize(("listed", "moved_to"), [(["./extra"], ""), ([], "skills/group/release")])
def test_a_skill_that_its_plugin_no_longer_finds_is_a_break(release, cli, listed, moved_to):
    release.commit({MANIFEST: {"name": "kit", "skills": listed}, "extra/c/SKILL.md": AGENT, "skills/group/a": ""})
    release.write({MANIFEST: {"name": "kit"}})
    if moved_to:
        release.git("mv", "skills/release", moved_to)

    ran = cli("run", "--changed")

    assert (ran.code, f'add "./{moved_to or "extra/c"}" to "skills"' in ran.out) == (1, True)
