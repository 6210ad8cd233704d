"""A changed file that no trial used is not vouched for."""

import json

import yaml

from tests.support.model import follow_steps
from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, reword_it

MANIFEST = ".claude-plugin/plugin.json"
CASE = {"id": 1, "prompt": "Go.", "assertions": [{"type": "contains", "value": "Done"}]}


def subjects(ran):
    return {each["subject"] for each in ran.json["untested"]}


def hook(command, matcher="", **more):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}]


def calling(*calls):
    """A step that makes these calls, with the staged skill's folder for `{}`."""

    def step(body):
        staged = json.dumps(body).partition("Base directory for this skill: ")[2].partition("\\n")[0]
        return {"tools": json.loads(json.dumps(calls).replace("{}", staged))}

    return step


def read(name):
    return {"tool": "Read", "input": {"file_path": f"{{}}/{name}"}}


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


def test_a_text_is_listed_exactly_if_it_reached_no_model(release, claude, cli):
    names = ["aws/setup.md", "gcp/setup.md", "latest.md", "test.md", "settings.md", "notes/release.md", "old.md"]
    names += ["listed.md", "shown.md", "with cat.md", "counted.md", "assets/input.md"]
    files = {f"skills/release/{name}": "" for name in names}
    files["output-styles/idle.md"] = "---\ndescription: Short.\n---\n"
    files["output-styles/forced.md"] = "---\ndescription: Short.\nforce-for-plugin: true\n---\n"
    edit_all(
        release, files, {MANIFEST: {"name": "kit"}, SUITE: [{**CASE, "files": [{"path": "input.md", "content": "x"}]}]}
    )
    reword_it(release)
    calls = [
        *(read("aws/setup.md"), read("latest.md"), {"tool": "Skill", "input": {"skill": "kit:release"}}),
        {"tool": "Grep", "input": {"pattern": "listed", "path": "{}"}},
        {"tool": "Grep", "input": {"pattern": "shown", "path": "{}", "output_mode": "content"}},
        {"tool": "Bash", "input": {"command": r"wc -l {}/counted.md; cat {}/with\ cat.md"}},
        {"tool": "Read", "input": {"file_path": "input.md"}},
    ]
    claude.rules += [
        {"user": "# Releasing", "steps": [calling(*calls), {"text": "Done."}]},
        {"steps": [calling(read("old.md")), {"text": "Done."}]},
    ]

    ran = cli("run", "release", "--json", "--allow-tools", "Bash")

    sent = json.dumps([each["body"] for each in claude.requests])
    assert subjects(ran) == {path for path in files if f"New {path}." not in sent}
    assert len(subjects(ran)) == 9


def test_a_program_is_listed_exactly_if_it_did_not_run(release, claude, cli, tmp_path):
    names = ["hooks/lib.sh", "hooks/guard.sh", "hooks/secrets.sh", "hooks/own.sh", "hooks/idle.sh"]
    names += [f"skills/release/{name}" for name in ("read.sh", "shown.sh", "failing.sh", "skipped.sh", "tools/bump.py")]
    start, note = "sh ${CLAUDE_PLUGIN_ROOT}/hooks/", {"sh": "echo {} >>{}", "py": "print('{}', file=open('{}', 'a'))"}
    hooks = {
        "Stop": hook(f"{start}stop.sh"),
        "PreToolUse": hook(f"{start}guard.sh", "Write") + hook("true", "Read"),
        "PostToolUse": hook("true", "Read") + hook(f"{start}secrets.sh", "Read", **{"if": "Read(*.env)"}),
    }
    own = {"PostToolUse": hook(f"{start}own.sh", "Bash") + hook(f"{start}idle.sh", "Edit")}
    skill = SKILL_TEXT.replace("name:", f"{yaml.dump({'hooks': own})}name:")
    plugin = {MANIFEST: {"name": "kit"}, "hooks/hooks.json": {"hooks": hooks}, SKILL: skill, SUITE: [CASE]}
    release.commit(
        {**plugin, **dict.fromkeys(names, ""), "hooks/stop.sh": '. "$(dirname "$0")/lib.sh"  # see hooks/guard.sh'}
    )
    release.write({name: note[name[-2:]].format(name, tmp_path / "ran") for name in names})
    commands = ["cat {}/shown.sh; sh {}/failing.sh; false && sh {}/skipped.sh", "cd {} && python3 -m tools.bump"]
    calls = [read("read.sh"), *({"tool": "Bash", "input": {"command": each}} for each in commands)]
    claude.rules += [{"steps": [calling(*calls), {"text": "Done."}]}]

    ran = cli("run", "release", "--json", "--allow-tools", "Bash")

    assert subjects(ran) == set(names) - set((tmp_path / "ran").read_text().split())
    assert len(subjects(ran)) == 6


def test_a_silent_hook_and_a_removed_file_that_no_trial_missed_are_listed(release, claude, cli):
    hooks = {"Stop": hook("true"), "PreToolUse": hook("true", "Bash"), "PostToolUse": hook("true", "Read")}
    gone = dict.fromkeys(["skills/release/read.md", "skills/release/unread.md"], "Text.")
    release.commit({MANIFEST: {"name": "kit"}, "hooks/hooks.json": {"hooks": hooks}, SUITE: [CASE], **gone})
    release.git("rm", "--quiet", *gone)
    hooks = {
        "Stop": hook("exit 0"),
        "PreToolUse": hook("exit 2", "Bash") + hook("exit 2", "Read", **{"if": "Read(*.env)"}),
    }
    release.write({"hooks/hooks.json": {"hooks": hooks}})
    own = "hooks: {PreToolUse: [{matcher: Edit, hooks: [{type: command, command: exit 2, 2026-01-01: added}]}]}"
    release.replace(SKILL, "name:", f"{own}\nname:")
    claude.rules += [{"steps": [calling(read("read.md")), {"text": "Done."}]}]

    assert subjects(cli("run", "release", "--json")) == {
        "skills/release/unread.md",
        "the PreToolUse hook in hooks/hooks.json",
        f"the PreToolUse hook in {SKILL}",
    }


def test_a_moved_skills_lost_file_and_a_script_that_may_no_longer_run_are_listed(release, claude, cli):
    script = release.path / "skills/release/bump.sh"
    release.write({script: "true", "skills/release/read.md": "One.", "skills/release/unread.md": "Two."})
    script.chmod(0o755)
    release.commit({MANIFEST: {"name": "kit"}, SUITE: [CASE]})
    script.chmod(0o644)
    release.git("rm", "--quiet", "skills/release/read.md", "skills/release/unread.md")
    release.git("mv", "skills/release", "skills/ship")
    release.replace("skills/ship/SKILL.md", "name: release", "name: ship")
    claude.rules += [{"steps": [calling(read("read.md")), {"text": "Done."}]}]

    ran = cli("run", "ship", "--json", "--allow-tools", "Bash")

    assert subjects(ran) == {"skills/release/unread.md", "skills/ship/bump.sh"}


def test_subagents_test_no_hook(release, cli):
    hooks = {"Stop": hook("sh ${CLAUDE_PLUGIN_ROOT}/hooks/stop.sh")}
    plugin = {MANIFEST: {"name": "kit"}, "hooks/hooks.json": {"hooks": hooks}, SUITE: CASES[1:]}
    edit_all(release, {"hooks/stop.sh": "# "}, plugin)
    release.write({"hooks/hooks.json": {"hooks": hooks | {"PreToolUse": hook("exit 2")}}})

    ran, _ = follow_steps(cli, "start", "release", "--runner", "subagents")

    assert subjects(ran) == {"hooks/stop.sh", "the PreToolUse hook in hooks/hooks.json"}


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
