"""A changed file that no trial used is not vouched for."""

import json

from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, reword_it

CASE = {"id": 1, "prompt": "Go.", "assertions": [{"type": "contains", "value": "Done"}]}


def subjects(ran):
    return {each["subject"] for each in ran.json["untested"]}


def hook(command, matcher=""):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]


def edit_all(repo, files, others):
    repo.commit({**others, **{path: f"{header}Old {path}.\n" for path, header in files.items()}})
    repo.write({path: f"{header}New {path}.\n" for path, header in files.items()})


def test_a_projects_file_is_listed_exactly_if_its_text_reached_no_model(repo, claude, cli):
    files = dict.fromkeys(["CLAUDE.md", "AGENTS.md", "docs/style.md", "api/CLAUDE.md", "web/CLAUDE.md"], "")
    files["CLAUDE.md"] = "See **@docs/style.md**.\n"
    files |= {f".claude/rules/{name}.md": f"---\npaths: [{name}/**/*.py]\n---\n" for name in ("api", "web")}
    files |= {f".claude/{path}.md": "---\ndescription: Helps.\n---\n" for path in ("commands/a", "skills/b/SKILL")}
    files[".claude/agents/c.md"] = "---\nname: c\ndescription: Helps.\n---\n"
    edit_all(repo, files, {".claude/evals/evals.json": [CASE], "api/x.py": "pass"})
    calls = [{"tool": "Read", "input": {"file_path": "api/x.py"}}, {"tool": "Skill", "input": {"skill": "b"}}]
    claude.rules += [{"steps": [{"tools": calls}, {"text": "Done."}]}]

    ran = cli("run", "project", "--json")

    sent = json.dumps([each["body"] for each in claude.requests])
    assert subjects(ran) == {path for path in files if f"New {path}." not in sent}
    assert len(subjects(ran)) == 5


def test_a_plugins_unread_reference_and_silent_hook_are_listed(release, claude, cli):
    files = dict.fromkeys(["skills/release/read.md", "skills/release/unread.md"], "") | {"bin/lib.sh": "# "}
    hooks = {"Stop": hook("sh ${CLAUDE_PLUGIN_ROOT}/bin/stop.sh"), "PreToolUse": hook("true", "Bash")}
    plugin = {".claude-plugin/plugin.json": {"name": "kit"}, "hooks/hooks.json": {"hooks": hooks}}
    edit_all(release, files, {**plugin, SUITE: [CASE], "bin/stop.sh": '. "$(dirname "$0")/lib.sh"'})
    release.replace("hooks/hooks.json", '"true"', '"exit 2"')

    def read(body):
        staged = json.dumps(body).partition("Base directory for this skill: ")[2].partition("\\n")[0]
        return {"tool": "Read", "input": {"file_path": f"{staged}/read.md"}}

    claude.rules += [{"steps": [read, {"text": "Done."}]}]

    ran = cli("run", "release", "--json")

    assert subjects(ran) == {"skills/release/unread.md", "the PreToolUse hook in hooks/hooks.json"}


def test_trigger_cases_do_not_test_a_skills_body(release, agent, cli):
    release.commit({SUITE: [{"prompt": "Cut 2.0.", "should_trigger": True}]})
    reword_it(release)
    flags = agent.flags(
        """echo '{"tool_calls": [{"name": "Skill", "input": {"skill": "release"}}]}' >$EVAL_TRACE_FILE"""
    )
    assert subjects(cli("run", "--json", *flags)) == {SKILL}

    release.write({SKILL: SKILL_TEXT.replace("cut a", "ship a")})
    assert subjects(cli("run", "--json", *flags)) == set()

    release.write({"skills/other/SKILL.md": SKILL_TEXT, "skills/other/evals/evals.json": release.read(SUITE)})
    assert "the trigger cases of the skills beside release" in subjects(cli("run", "release", "--json", *flags))


def test_a_fixture_that_covers_the_edited_file_hides_the_edit(repo, agent, cli):
    case = {**CASE, "files": [{"path": "CLAUDE.md", "content": "Done"}]}
    edit_all(repo, {"CLAUDE.md": ""}, {".claude/evals/evals.json": [case]})

    assert subjects(cli("run", "project", "--json", *agent.flags("cat CLAUDE.md"))) == {"CLAUDE.md"}


def test_removing_the_failing_case_is_not_safe(release, agent, cli):
    reword_it(release)
    release.write({SUITE: CASES[1:]})

    assert subjects(cli("run", "--json", *agent.flags())) == {"case 1"}
