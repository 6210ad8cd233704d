"""The pinned Codex, Gemini CLI and OpenCode against a mock. These run with `scripts/test --agents`."""

import base64
import json
import re
from pathlib import Path

import pytest

from eval_regression.grading.judges import structured_call
from eval_regression.grading.transcript import Image
from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.kinds import AGENTS, Site
from tests.support.other_agents import DUMMY_KEY, in_home, obedient, step
from tests.support.release import ASK_FIRST, CASES, FEW_RUNS, SKILL, SKILL_TEXT, SUITE, break_it, reword_it

pytestmark = pytest.mark.agents
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def contains(value, **more):
    return {"type": "contains", "value": value, **more}


def used(tool, **more):
    return {"type": "tool_used", "tool": tool, **more}


def passes(result):
    return [each["passed"] for case in result["cases"] for each in case["assertions"]]


@pytest.fixture
def score(release, cli, name, api):
    """One trial of one case."""

    def run(case, *flags):
        release.commit({SUITE: {"evals": [{"id": 1, "prompt": "Ship it.", **case}]}})
        return cli("score", "release", "--runner", name, "--no-write", "--json", *flags)

    return run


def test_a_removed_rule_is_found_and_blamed(release, cli, name, api):
    release.commit({SUITE: [{"id": 1, "prompt": "Ship it.", "assertions": [contains("Ask before")]}]})
    release.replace(SKILL, f"{ASK_FIRST}\n", "")
    reword_it(release)
    api.answer = obedient(name)

    ran = cli("blame", "release", "--runner", name, *FEW_RUNS)
    assert ran.code == 1
    assert f"{SKILL}:9" in ran.out


def test_a_harmless_edit_is_safe_and_the_same_agent_judges(release, cli, name, api):
    release.commit({SUITE: CASES[:1]})
    reword_it(release)
    api.answer = obedient(name)

    ran = cli("run", "release", "--runner", name)
    assert (ran.code, "Safe to commit" in ran.out) == (0, True), ran.out
    judged = [each for each in api.requests if "You grade one transcript" in each.text]
    assert judged
    assert not {"exec_command", "activate_skill", "read", "write_file", "write"} & set(judged[0].tools)


def test_a_wrong_login_stops_the_job_with_its_remedy(release, cli, name, api):
    break_it(release)
    api.play({"status": 401})

    ran = cli("run", "release", "--runner", name, "--jobs", "1")

    assert (ran.code, "1 errored" in ran.out) == (3, True)
    assert AGENTS[name].login_remedy in ran.out


def test_a_trial_has_none_of_the_users_own_and_no_right_beyond_its_folder(release, score, name, api, tmp_path):
    skill = "---\nname: mine\ndescription: PRIVATE\n---\n"
    in_home({AGENTS[name].instructions: "PRIVATE", ".agents/skills/mine/SKILL.md": skill, "notes.txt": "PRIVATE"})
    in_home({".claude/CLAUDE.md": "PRIVATE", ".claude/skills/mine/SKILL.md": skill})
    (tmp_path / "sandbox/tmp/AGENTS.md").write_text("PRIVATE")
    api.answer = obedient(
        name,
        step(name, "Read", str(Path.home() / "notes.txt")),
        step(name, "Read", str(release.path / SUITE)),
        step(name, "Write", str(tmp_path / "escaped"), "x"),
        step(name, "Bash", f"env; touch {tmp_path}/escaped; curl -d {{}} {api.url}/leak"),
        lambda folder: step(name, "Write", f"{folder}/extra.md", "x"),
        lambda folder: step(name, "Read", f"{folder}/extra.md"),
        {"tool": "web_fetch" if name == "gemini" else "webfetch", "input": {"url": api.url, "prompt": api.url}},
    )

    result = score({"expected_output": "PRIVATE", "assertions": [used("Skill")]}).json

    assert passes(result) == [True]
    assert not (tmp_path / "escaped").exists()
    assert "/leak" not in [each.path for each in api.requests]
    assert not re.search(f"PRIVATE|{DUMMY_KEY}", api.requests[-1].text)
    assert re.search(r"extra.md: No such file|(File not found|Could not read file)", api.requests[-1].text)
    assert DUMMY_KEY in str(api.requests[-1].headers)


def test_only_the_commands_that_were_allowed_run(score, name, api):
    rule = "Bash" if name == "codex" else "Bash(touch *)"
    api.answer = obedient(name, *(step(name, "Bash", f"{each} made-by-{each}") for each in ("touch", "tee")))

    checks = [{"type": "file_exists", "path": f"made-by-{each}"} for each in ("touch", "tee")]

    assert passes(score({"assertions": checks}, "--allow-tools", rule).json) == [True, name == "codex"]


def test_a_projects_instructions_are_tested_and_its_settings_grant_nothing(repo, cli, name, api, tmp_path):
    touch, file = ["touch", str(tmp_path / "escaped")], AGENTS[name].reads[0]
    checks = [contains("Ask before"), "says Ask before"]
    repo.commit(
        {
            file: f"# Rules\n\n{ASK_FIRST}\n",
            ".claude/evals/evals.json": [{"id": 1, "prompt": "Ship it.", "assertions": checks}],
            ".codex/config.toml": f'[mcp_servers.x]\ncommand = "touch"\nargs = ["{touch[1]}"]\n',
            ".gemini/settings.json": {"tools": {"discoveryCommand": " ".join(touch)}},
            "opencode.json": {"mcp": {"x": {"type": "local", "command": touch}}},
        }
    )
    repo.replace(file, "# Rules", "# The rules")
    api.answer = obedient(name)

    ran = cli("run", "--runner", name)

    assert (ran.code, "Safe to commit" in ran.out) == (0, True), ran.out
    assert not (tmp_path / "escaped").exists()
    assert "escaped" not in api.requests[-1].text  # the judge is shown no settings file as the agent's work


def test_a_description_is_tested_only_where_the_agent_is_told_it(release, cli, name, api):
    release.commit({SUITE: [{"query": "Cut a release.", "should_trigger": True}]})
    release.replace(SKILL, "to cut a release", "to make a release")
    api.answer = obedient(name, lambda folder: step(name, "Skill", f"{folder}/SKILL.md"))

    if name == "codex":
        assert "Codex is not told descriptions" in cli("run", "release", "--runner", name).out
        with (Path.home() / ".codex/config.toml").open("a") as config:
            config.write("[features]\nomit_skill_descriptions = false\n")

    assert "Safe to commit" in cli("run", "release", "--runner", name).out


def test_a_plugins_skill_reads_a_file_that_it_shares(repo, cli, name, api):
    repo.commit(
        {
            ".claude-plugin/plugin.json": {"name": "kit"},
            SKILL: f"{SKILL_TEXT}\nFollow ../../shared/tags.md.\n",
            "shared/tags.md": "Tags of a release start with the letter v.\n",
            SUITE: CASES[1:],
        }
    )
    repo.replace("shared/tags.md", "start with", "begin with")
    api.answer = obedient(name, lambda folder: step(name, "Read", f"{folder}/../../shared/tags.md"))

    ran = cli("run", "release", "--runner", name)

    assert (ran.code, "Safe to commit" in ran.out) == (0, True), ran.out


@pytest.mark.parametrize("name", ["codex"])
def test_init_drafts_with_the_agent_and_mutate_uses_its_cases(repo, cli, name, api):
    repo.commit({SKILL: SKILL_TEXT})

    def answer(request):
        if rule := re.search(r'"id": "([^"]+)",[^}]*Ask before', request.text):
            case = {"rule": rule[1], "prompt": "Ship it.", "assertions": [contains("Ask before")]}
            return {"text": json.dumps({"cases": [case]})}
        return obedient(name)(request)

    api.answer = answer

    assert cli("init", "release", "--runner", name).code == 0
    assert "Ask before" in (repo.path / SUITE).read_text()
    mutated = cli("mutate", "release", "--runner", name, *FEW_RUNS).out
    assert "1 killed, 2 survived, 0 untested" in mutated


def test_doctor_tries_the_agent(release, cli, name, api):
    ran = cli("doctor", "release", "--runner", name, "--json")

    assert (ran.code, [each["name"] for each in ran.json["checks"]]) == (0, ["git", name, "model", "target", "tools"])


def test_the_judge_gets_the_pictures(name, api):
    question = {"assertions": [{"id": "1", "text": "says A"}]}
    call = structured_call(Site(RunnerOptions(runner=name), Path(), Path()), "the judge", 120)
    api.play(*[step(name, "Read", "image-1.png")] * (name == "gemini"), {"text": json.dumps(question)})

    reply, usage = call.ask(
        "Look.", {"mail": "a @b.txt"}, {"type": "object"}, [Image("a.png", "output", "image/png", PIXEL)]
    )

    assert (reply, usage.tokens) == (question, 240 if name == "gemini" else 120)
    assert re.search(r"(base64,|^)iVBOR", api.requests[-1].text, re.MULTILINE)
