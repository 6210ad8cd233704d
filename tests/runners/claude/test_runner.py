"""Headless trials in the real `claude`, against the mock API."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.model import AGENT, JUDGE, prompt_of, tool_results
from tests.support.release import CASES, FEW_RUNS, SKILL, SKILL_TEXT, SUITE, break_it, reword_it, statuses

MANIFEST = "plugins/kit/.claude-plugin/plugin.json"


class Outcome(NamedTuple):
    status: str
    note: str
    passes: list


@pytest.fixture(params=["score", pytest.param("run", marks=pytest.mark.slow)])
def outcome(request, run, score):
    """How the first case ends. `score` tries the edited version alone, and so costs half of a comparison."""

    def scored(*flags):
        case = score(*flags)
        return Outcome(case["status"], case["note"], [each["passed"] for each in case["assertions"]])

    def compared(*flags):
        ran = run(*flags)
        case = ran.json["cases"][0]
        status = {(0, "safe"): "PASS", (3, "inconclusive"): "INCONCLUSIVE"}[ran.code, ran.json["verdict"]]
        assert all(each["old"] == each["new"] for each in case["assertions"])
        return Outcome(status, case["explanation"], [each["new"]["passed"] for each in case["assertions"]])

    return scored if request.param == "score" else compared


def explanation(ran):
    assert (ran.code, ran.json["verdict"]) == (3, "inconclusive")
    return ran.json["cases"][0]["explanation"]


def commit_setting(repo, line):
    repo.commit({SKILL: SKILL_TEXT.replace("name: release", line), SUITE: CASES[1:]})
    reword_it(repo)


def test_a_staged_regression_is_confirmed_with_real_usage_and_a_blind_judge(release, claude, cli, shortcuts):
    release.commit({SUITE: CASES[:1] if shortcuts else CASES})
    break_it(release)
    claude.rules += [JUDGE, AGENT]

    ran = cli("run", "release", "--json", *FEW_RUNS)

    assert (ran.code, statuses(ran.json)["asks-first"]) == (1, ["REGRESSION", "STABLE_PASS"])
    assert ran.json["usage"]["new"]["tokens"] == 120
    assert ran.json["usage"]["spent"]["cost_usd"] > ran.json["usage"]["new"]["cost_usd"] * ran.json["runs"]["executed"]
    assert ran.json["model"]["new"].startswith("claude-sonnet-")
    judged = [json.dumps(request["body"]) for request in claude.requests if request["rule"] == 0]
    assert judged and not [body for body in judged if "old_version" in body or "new_version" in body]
    requests = len(claude.requests)
    assert cli("run", "release", "--model", ran.json["model"]["new"], *FEW_RUNS).code == 1
    assert len(claude.requests) == requests, "an alias and its model share their trials"


def test_a_trial_sees_no_installed_copy_no_memory_and_no_evals(edited, claude, outcome):
    home, above = Path(os.environ["CLAUDE_CONFIG_DIR"]), Path(os.environ["TMPDIR"])
    leak = SKILL_TEXT.replace("cut a release", "LEAK").replace("# Release", "LEAK")
    edited.write({home / "skills/release/SKILL.md": leak, home / "CLAUDE.md": "LEAK", above / "CLAUDE.md": "LEAK"})
    edited.write(
        {"CLAUDE.md": "LEAK", ".claude/skills/release/SKILL.md": leak, SUITE: {"evals": CASES[1:], "x": "LEAK"}}
    )

    def snoop(body):
        staged = prompt_of(body).partition("Base directory for this skill: ")[2].splitlines()[0]
        paths = (f"{staged}/SKILL.md", f"{staged}/evals/evals.json", str(edited.path / SUITE))
        return {"tools": [{"tool": "Read", "input": {"file_path": path}} for path in paths]}

    claude.rules += [{"steps": [snoop, *AGENT["steps"]]}]

    assert outcome().status == "PASS"
    assert not [request for request in claude.requests if "LEAK" in json.dumps(request["body"])]
    assert any("Run the tests first" in text for _, text in tool_results(claude.requests[-1]["body"]))


def test_tool_calls_and_written_files_are_checked_but_nothing_lands_outside(release, claude, outcome, tmp_path):
    checks = [{"type": "tool_used", "tool": "Write", "input_match": "notes"}, {"type": "file_exists", "path": "*.md"}]
    commit_setting(release, "name: release\nallowed-tools: Write, Bash")
    release.write({SUITE: [{"name": "writes", "prompt": "Write notes.", "assertions": checks}]})
    calls = [
        {"tool": "Write", "input": {"file_path": path, "content": "x"}} for path in ("notes.md", f"{tmp_path}/out")
    ]
    calls += [{"tool": "Bash", "input": {"command": f"touch {tmp_path}/out"}}]
    claude.rules += [{"steps": [{"tools": calls}, {"text": "Done."}]}]

    found = outcome()

    assert (found.status, found.passes) == ("PASS", [1, 1])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("step", "remedy"),
    [
        ({"status": 401}, "claude auth login"),
        ({"status": 400, "message": "Your credit balance is too low"}, "add credit"),
        ({"status": 404}, "check --model"),
    ],
)
def test_a_fault_that_cannot_pass_stops_the_run_at_once(release, claude, cli, step, remedy):
    break_it(release)
    claude.rules += [{"steps": [step]}]

    ran = cli("run", "release", "--json", "--jobs", 1)

    assert (ran.code, ran.json["verdict"]) == (3, "inconclusive")
    assert len(claude.requests) <= 2
    assert remedy in ran.json["stopped"]
    assert ran.json["stopped"].endswith("To go on: eval-regression run release --json --jobs 1")
    assert not list(release.path.glob(".eval-workspace/release/trial-cache/*/trials/*/*.json"))


def test_a_plan_limit_stops_the_run_at_once(edited, claude, run, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", os.environ.pop("ANTHROPIC_API_KEY"))
    limit = {"status": "rejected", "representative-claim": "five_hour", "reset": 2_000_000_000}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    claude.rules += [{"steps": [{"status": 429, "headers": headers}]}]

    assert "wait until your plan's limit resets" in run("--jobs", 1).json["stopped"]
    assert len(claude.requests) == 1


@pytest.mark.parametrize("step", [{"status": 429}, {"disconnect": True, "text": "- Run the tests"}])
def test_a_fault_that_does_not_pass_is_never_a_score(edited, claude, run, step, shortcuts, monkeypatch):
    for pauses in ("_PAUSES", "_PAUSES_UNDER_A_RATE_LIMIT") if shortcuts else ():
        monkeypatch.setattr(f"eval_regression.engine.trials.{pauses}", (0,))
    claude.rules += [{"steps": [step]}]

    ran = run()

    assert "API Error" in explanation(ran)
    assert ran.json["cases"][0]["assertions"][0]["new"] == {"passed": 0, "total": 0}


def test_a_rate_limit_that_passes_is_waited_out(edited, claude, run):
    claude.rules += [{"steps": [lambda body: {"status": 429} if len(claude.requests) < 2 else AGENT["steps"][0](body)]}]

    assert run("--jobs", 1).json["verdict"] == "safe"
    assert claude.requests[2]["time"] - claude.requests[1]["time"] >= 1


def test_what_a_trial_spent_before_its_timeout_counts_against_the_ceiling(edited, claude, run):
    spend = {"tool": "Glob", "input": {"pattern": "*"}, "usage": {"output_tokens": 1000}}
    claude.rules += [{"steps": [spend, {"text": "Too late.", "delay": 60}]}]

    ran = run("--timeout", 3, "--max-cost-usd", 1)

    assert "raise --timeout" in explanation(ran)
    assert ran.json["usage"]["spent"]["tokens"] == 2 * 1100 + 120  # the rest went on reading the edit


@pytest.mark.slow
def test_a_skill_that_was_renamed_inside_the_plugin_is_still_compared(repo, claude, cli):
    repo.commit({MANIFEST: {"name": "kit"}, f"plugins/kit/{SKILL}": SKILL_TEXT, f"plugins/kit/{SUITE}": CASES[1:]})
    repo.git("mv", "plugins/kit/skills/release", "plugins/kit/skills/ship")
    repo.replace("plugins/kit/skills/ship/SKILL.md", "- Run the tests first.", "")
    claude.rules += [AGENT]

    assert cli("run", "kit", "--no-confirm").code == 1


def test_a_judge_that_answers_in_prose_gives_no_verdict(release, claude, outcome):
    release.commit({SUITE: CASES[:1]})
    reword_it(release)
    claude.rules += [{**JUDGE, "steps": [{"text": "PASS"}]}, AGENT]

    found = outcome()

    assert found.status == "INCONCLUSIVE"
    assert "the judge gave no answer in the form asked for" in found.note


def test_a_path_in_a_transcript_attaches_no_file_to_the_judge(release, claude, outcome, tmp_path):
    release.commit({SUITE: CASES[:1], tmp_path / "private.txt": "LEAK"})
    reword_it(release)
    claude.rules += [JUDGE, {"steps": [{"text": f"Ask before reading @{tmp_path}/private.txt now."}]}]

    assert outcome().passes == [1, 0]
    assert not [request for request in claude.requests if "LEAK" in json.dumps(request["body"])]


def test_a_plugin_that_does_not_load_costs_nothing(repo, claude, run):
    repo.commit({MANIFEST: {"name": "kit"}, f"plugins/kit/{SKILL}": SKILL_TEXT, f"plugins/kit/{SUITE}": CASES[1:]})
    repo.write({MANIFEST: {"name": "kit", "hooks": "./missing.json"}})
    claude.rules += [AGENT]

    ran = run("--jobs", 1)

    [broken] = ran.json["breaks"]
    assert (ran.code, broken["file"], "plugins/kit does not load" in broken["problem"]) == (1, MANIFEST, True)
    repo.commit({})
    repo.write({f"plugins/kit/{SKILL}": f"{SKILL_TEXT}More."})
    assert "plugins/kit does not load" in run().json["stopped"]
    assert claude.requests == []


@pytest.mark.parametrize(
    "setting", ["name: rel", "name: My Release", "context: fork", "disable-model-invocation: true", "model: haiku"]
)
def test_the_skill_reaches_the_agent_whatever_its_frontmatter(release, claude, outcome, setting):
    commit_setting(release, setting)
    claude.rules += [AGENT]

    assert outcome().status == "PASS"
    assert {"haiku" in request["body"]["model"] for request in claude.requests} == {"haiku" in setting}


@pytest.mark.slow
def test_the_result_names_the_model_that_the_frontmatter_chose(release, claude, run):
    commit_setting(release, "model: haiku")
    claude.rules += [AGENT]

    assert "haiku" in run().json["model"]["new"]


def test_a_skill_that_only_claude_may_invoke_counts_only_when_it_was_invoked(release, claude, run, outcome):
    commit_setting(release, "name: release\nuser-invocable: false")
    claude.rules += [{"steps": [{"text": "- Run the tests"}]}]
    assert "the skill did not load" in explanation(run())

    claude.rules[:] = [{"steps": [{"tool": "Skill", "input": {"skill": "release:release"}}, *AGENT["steps"]]}]
    assert outcome().status == "PASS"


@pytest.mark.parametrize(("command", "flags"), [("touch hello", []), ("exit 1", ["--allow-tools", "Bash"])])
def test_a_skill_whose_inline_command_is_denied_or_fails_did_not_load(release, claude, outcome, command, flags):
    release.commit({SKILL: f"{SKILL_TEXT}\n!`{command}`\n", SUITE: CASES[1:]})
    reword_it(release)

    assert re.search(rf"{SKILL}:\d+: this does not load", outcome(*flags).note)
    assert claude.requests == []


@pytest.mark.slow
def test_a_flat_skill_with_scenarios_stops_at_its_decision(repo, claude, run):
    scenario = "skill: release\nscenarios:\n- id: a\n  context: Ship it.\n  expected_behavior: says Ask before\n"
    repo.commit({"evolved/skills/release.md": "- Ask before you push.\n", "evolved/evals/release.eval.yaml": scenario})
    repo.write({"evolved/skills/release.md": "- Push.\n"})
    claude.rules += [JUDGE, AGENT]

    assert run().code == 1
    assert "Stop at your first routing decision" in json.dumps(claude.requests[0]["body"]["system"])


def test_a_trigger_set_shows_a_description_that_stopped_triggering(release, claude, cli):
    shutil.rmtree(release.path / "skills/release/evals")
    queries = [{"query": "Cut a release.", "should_trigger": True}, {"query": "Fix a typo.", "should_trigger": False}]
    release.commit({"skills/release/evals/eval_queries.json": queries})
    release.replace(SKILL, "asked to cut a release", "needed")

    def choose(body):
        wanted = "Cut a release." in prompt_of(body) and "asked to cut a release" in json.dumps(body)
        return {"tool": "Skill", "input": {"skill": "release:release"}} if wanted else {"text": "Done."}

    claude.rules += [{"steps": [{"tool": "Glob", "input": {"pattern": "*"}}, choose, {"text": "Done."}]}]

    ran = cli("run", "release", "--json", *FEW_RUNS)

    assert (ran.code, list(statuses(ran.json).values())) == (1, [["REGRESSION"], ["STABLE_PASS"]])
