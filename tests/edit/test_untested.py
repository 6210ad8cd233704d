"""What no trial exercised is named, and then nothing says "safe to commit"."""

import json

import pytest

from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, reword_it
from tests.support.repo import Repo

MANIFEST = ".claude-plugin/plugin.json"
OTHER, JSON_LINES = "skills/other/SKILL.md", "skills/release/evals/more.jsonl"
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n"
SERVER = {"mcpServers": {"db": {"command": "${CLAUDE_PLUGIN_ROOT}/server/db.js"}}}


def subjects(ran):
    return [each["subject"] for each in ran.json["untested"]]


def setting(line):
    return {SKILL: SKILL_TEXT.replace("name: release", f"name: release\n{line}")}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({}, {SKILL: f"{SKILL_TEXT}More.\n"}, []),
        ({}, {SKILL: SKILL_TEXT.replace("Use when", ">\n  Use when")}, []),
        ({}, {SKILL: SKILL_TEXT.replace("cut a", "ship a")}, [f"the description in {SKILL}"]),
        ({}, setting("allowed-tools: Bash"), [f"allowed-tools in {SKILL}"]),
        ({}, setting("disable-model-invocation: true"), [f"disable-model-invocation in {SKILL}"]),
        ({}, {".mcp.json": SERVER}, [".mcp.json"]),
        ({MANIFEST: {"name": "kit"}}, {".mcp.json": SERVER}, [".mcp.json"]),
        ({MANIFEST: {"name": "kit"}}, {MANIFEST: {"name": "kit", **SERVER}}, [f"mcpServers in {MANIFEST}"]),
        ({MANIFEST: {"name": "kit"}, ".mcp.json": SERVER}, {"server/db.js": "serve()"}, ["server/db.js"]),
        (
            {"skills/release/a.bin": POINTER.format(1)},
            {"skills/release/a.bin": POINTER.format(2)},
            ["skills/release/a.bin"],
        ),
        ({}, {"skills/other/SKILL.md": SKILL_TEXT}, ["skills/other"]),
        ({MANIFEST: {"name": "kit"}}, {"skills/other/SKILL.md": SKILL_TEXT}, ["skills/other"]),
        (
            {MANIFEST: {"name": "kit", **SERVER}, "server/db.js": 'require("../lib/sql")'},
            {"lib/sql.js": "query()"},
            ["lib/sql.js"],
        ),
        ({MANIFEST: {"name": "kit", "mcpServers": "./a.json"}, "a.json": SERVER}, {"a.json": {}}, ["a.json"]),
        ({MANIFEST: {"name": "kit"}, OTHER: f"{SKILL_TEXT}Read ../../t.md."}, {"t.md": "New."}, ["skills/other"]),
        ({MANIFEST: {"name": "kit"}}, {"commands/ship.md": "Ship."}, ["commands/ship.md"]),
        (
            {SKILL: f"{SKILL_TEXT}Read evals/a.md."},
            {"skills/release/evals/a.md": "New."},
            ["skills/release/evals/a.md"],
        ),
        ({JSON_LINES: '{"prompt": "Go.", "assertions": ["Goes"]}\n'}, {SKILL: f"{SKILL_TEXT}More.\n"}, [JSON_LINES]),
    ],
)
def test_each_part_of_the_edit_is_tested_or_named(release, agent, cli, before, after, expected):
    release.commit(before)
    release.write(after)

    ran = cli("run", "release", "--json", *agent.flags())

    assert (ran.code, subjects(ran)) == (0, expected)


def test_a_submodule_that_is_edited_or_moved_on_is_named(release, agent, cli):
    inner = Repo(release.path / "skills/release/vendor")
    inner.commit({"rules.md": "One."})
    release.commit()
    assert subjects(cli("run", "release", "--json")) == []

    inner.write({"rules.md": "Two."})
    assert subjects(cli("run", "release", "--json")) == ["skills/release/vendor"]

    inner.commit()
    ran = cli("run", "release", "--fail-on", "untested")
    assert (ran.code, ran.out.splitlines()[0]) == (1, "Nothing ran")


def test_a_plugin_names_its_edited_skill_that_has_no_evals(release, agent, cli):
    release.commit({MANIFEST: {"name": "kit"}, "skills/bare/SKILL.md": SKILL_TEXT})
    reword_it(release)
    release.write({"skills/bare/SKILL.md": f"{SKILL_TEXT}More.\n"})

    loaded = json.dumps({"loaded": [SKILL]})

    assert subjects(cli("run", "kit", "--json", *agent.flags(f"echo '{loaded}' >$EVAL_TRACE_FILE"))) == ["skills/bare"]


def test_a_script_that_the_agent_may_not_run_is_named(release, claude, cli):
    release.commit({SUITE: CASES[1:]})
    scripts = {"skills/release/run": "#!/bin/sh", "skills/release/scripts/tag.rb": "tag", "tools/x.py": "pass"}
    release.write({**scripts, SKILL: f"{SKILL_TEXT}See ../../tools/x.py."})
    claude.rules.append({"steps": [{"text": "Run the tests"}]})

    assert sorted(subjects(cli("run", "release", "--json"))) == list(scripts)


def test_after_part_of_the_suite_no_report_calls_the_edit_safe(release, agent, cli):
    reword_it(release)
    flags = [*agent.flags(), "--case", "tests"]

    ran = cli("run", "release", *flags, "--markdown", ".git/comment.md", "--junit", ".git/junit.xml")

    assert ran.code == 0
    assert ran.out.startswith("No regression in what ran\n\nNot tested:\n  case asks-first: left out by --case")
    saved = ".eval-workspace/release/iteration-1/regression-report.md"
    for text in (ran.out, *map(release.read, [saved, ".git/comment.md", ".git/junit.xml"])):
        assert "safe to commit" not in text.lower()
        assert "asks-first" in text
    assert cli("report", ".eval-workspace/release", "--fail-on", "suspect,untested").code == 1
    assert subjects(cli("run", "release", "--json", *agent.flags(), "--case", "*")) == []


def test_a_removed_skill_is_named_and_a_moved_one_is_not(release, cli):
    release.commit({OTHER: "---\ndescription: Does another thing.\n---\n"})
    release.git("rm", "--quiet", OTHER)
    release.git("mv", "skills/release", "skills/ship")

    assert subjects(cli("run", "--changed", "--json")) == ["skills/other"]


def test_settings_that_a_trial_of_an_agent_or_a_command_does_not_apply(repo, agent, cli):
    suite, header = [{"prompt": "Go.", "assertions": ["says Go"]}], "---\nname: a\ndescription: Old.\n{}---\nGo."
    files = {".claude/agents/a.md": header.format("model: opus\n"), ".claude/commands/b.md": header.format("")}
    repo.commit({**files, ".claude/evals/a/evals.json": suite, ".claude/evals/b/evals.json": suite})
    repo.replace(".claude/agents/a.md", "opus", "haiku")
    repo.replace(".claude/commands/b.md", "Old", "New")
    repo.write({"api/.claude/settings.json": {"permissions": {}}})

    assert set(subjects(cli("run", "--changed", "--json", *agent.flags("echo Go")))) >= {
        "model in .claude/agents/a.md",
        "the description in .claude/commands/b.md",
        "permissions in api/.claude/settings.json",
    }


PROJECT_SKILL = ".claude/skills/other/SKILL.md"
SHOP = ".claude-plugin/marketplace.json"


@pytest.mark.parametrize(
    ("before", "command", "subject"),
    [
        ({MANIFEST: {"name": "kit"}, "commands/go.md": "Go."}, "rm commands/go.md", "commands/go.md"),
        ({".claude/commands/a.md": "Go."}, "mv .claude/commands/a.md .claude/commands/b.md", ".claude/commands/a.md"),
        ({f"p/{MANIFEST}": {"name": "p"}, "p/skills/a/SKILL.md": "Act."}, "mv p/skills/a attic", "p/skills/a"),
        ({".claude/agents/a.md": "Go."}, "rm .claude/agents/a.md", ".claude/agents/a.md"),
        ({"CLAUDE.md": "Go."}, "rm CLAUDE.md", "project (CLAUDE.md and what it loads)"),
        ({PROJECT_SKILL: "Another thing."}, "mv .claude/skills/other attic", ".claude/skills/other"),
        ({SHOP: {"plugins": [{"name": "kit", "skills": ["./skills/release"]}]}}, f"rm {SHOP}", f"kit in {SHOP}"),
    ],
)
def test_what_the_agent_no_longer_gets_is_named_though_nothing_is_selected(release, cli, before, command, subject):
    release.commit({**before, OTHER: "---\ndescription: Does a third thing.\n---\n"})
    release.git(*command.split())

    assert subjects(cli("run", "--changed", "--json")) == [subject]


def test_a_bare_run_that_selects_nothing_says_so(release, cli):
    release.commit({OTHER: SKILL_TEXT})
    release.write({"README.md": "New."})

    ran = cli("run")

    assert (ran.code, "No instructions point at README.md" in ran.out) == (0, True)


def test_a_rename_that_leaves_a_reference_dangling_is_not_safe(release, agent, cli):
    release.commit({SKILL: f"{SKILL_TEXT}Read a.md.", "skills/release/a.md": "Be kind."})
    release.git("mv", "skills/release/a.md", "skills/release/b.md")
    loading = """echo '{"loaded": ["SKILL.md", "a.md", "b.md"]}' >$EVAL_TRACE_FILE"""

    assert subjects(cli("run", "--json", *agent.flags(loading))) == [f"{SKILL}:11"]


@pytest.mark.parametrize("target", ["project", "release"])
def test_our_own_reports_are_no_part_of_the_next_run(release, agent, cli, target):
    release.commit({"CLAUDE.md": "Go.", ".claude/evals/evals.json": CASES})
    release.write({"CLAUDE.md": "Go on."})
    reword_it(release)
    reports = [f"--{flag}=skills/release/out.{flag}" for flag in ("markdown", "junit", "sarif")]
    first = cli("run", target, "--json", *agent.flags(), *reports)
    paid = len(agent.calls)

    again = cli("run", target, "--json", *agent.flags())

    assert paid and (len(agent.calls), subjects(again)) == (paid, subjects(first))


def test_a_case_that_fails_on_both_versions_vouches_for_nothing(release, agent, cli):
    cases = [
        {"id": word, "prompt": "Go.", "assertions": [{"type": "contains", "value": word}]} for word in ("yes", "no")
    ]
    release.commit({SUITE: cases, "skills/release/a.md": "One."})
    release.write({"skills/release/a.md": "Two."})
    script = """echo yes; [ $EVAL_CASE_ID = yes ] || echo '{"loaded": ["a.md"]}' >$EVAL_TRACE_FILE"""

    (untested,) = cli("run", "--json", *agent.flags(script)).json["untested"]

    assert (untested["subject"], "fail on both versions" in untested["reason"]) == ("skills/release/a.md", True)
