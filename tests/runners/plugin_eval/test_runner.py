"""Case folders through the real `claude plugin eval`, against the mock API."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from eval_regression.edit.freezing import snapshot
from eval_regression.runners.base import FatalFault, Fault, PassingFault, RunnerOptions
from eval_regression.runners.claude.cli import ClaudeCli
from eval_regression.runners.plugin_eval.runner import PluginEvalRunner
from eval_regression.suite.case_folders import read_case_folders
from eval_regression.tree import DiskTree
from eval_regression.trial import Ending
from tests.support.release import FEW_RUNS

SKILL = "---\nname: release\ndescription: Cuts a release.\n---\nAlways ask before tagging.\n"
LOAD_SKILL = {"tool": "Skill", "input": {"skill": "release"}}
SAYS_OK = {"type": "regex", "pattern": "OK"}
JUDGED = {"type": "llm", "criteria": "It is polite."}


def markdown(body="", **frontmatter):
    return f"---\n{json.dumps(frontmatter)}\n---\n{body}"


def case_files(at="release/evals/ship", prompt="Ship it.", graders=None, context=None, **frontmatter):
    files = {f"{at}/graders/{name}.md": markdown(**fields) for name, fields in (graders or {"ok": SAYS_OK}).items()}
    if context:
        files[f"{at}/case.yaml"] = {"schema_version": "1.1", "name": "ship", "context": context}
    return {**files, f"{at}/prompt.md": markdown(prompt, **frontmatter)}


def runner(**options):
    return PluginEvalRunner(ClaudeCli(), RunnerOptions(**options))


def frozen(repo, root="release", target="", suite="release/evals"):
    """The version and the first case, as they are on disk."""
    tree = DiskTree(repo.path)
    return snapshot(tree, root, Path(root).name or "repo", target), read_case_folders(tree, suite).cases[0]


def run(repo, files, budget=None, **options):
    repo.write({"release/SKILL.md": SKILL, **files})
    return runner(**options).run(*frozen(repo), budget)


def passed(trial):
    return {name: grade.passed for name, grade in trial.grades.items()}


def events(trial):
    return [json.loads(line) for line in trial.transcript.trace.splitlines()]


def loaded(trial):
    init = next(event for event in events(trial) if event.get("subtype") == "init")
    return sorted(skill for skill in init["skills"] if ":" in skill and not skill.startswith("cc-"))


def test_all_six_graders_decide_one_run_and_nothing_is_left_behind(repo, claude):
    claude.rules += [
        {"user": "It is polite", "steps": [{"text": "PASS"}]},
        {"user": "It is as brief", "steps": [{"text": "FAIL"}]},
        {"steps": [LOAD_SKILL, {"tool": "Write", "input": {"file_path": "notes.md", "content": "v2"}}, {"text": "OK"}]},
    ]
    graders = {
        "ok": {**SAYS_OK, "weight": 3},
        "unwritten": {"type": "regex", "pattern": "v2", "target": {"source": "file", "path": "absent.md"}},
        "loads": {"type": "tool_used", "tool": "Skill", "input_match": "release"},
        "order": {"type": "tool_order", "before": "Write", "after": "Skill"},
        "notes": {"type": "file_exists", "path": "*.md"},
        "polite": JUDGED,
        "brief": {"type": "baseline", "baseline_file": "good.jsonl", "criteria": "It is as brief."},
    }
    files = case_files(graders=graders, allowed_tools=["Write", "WebFetch"], name="ship [*?]")

    trial = run(repo, {**files, "release/evals/ship/good.jsonl": '{"type": "result"}\n'})

    assert trial.ending is Ending.FINISHED
    assert passed(trial) == {
        **dict.fromkeys(["ok", "loads", "notes", "polite"], True),
        **dict.fromkeys(["unwritten", "order", "brief"], False),
    }
    assert trial.grades["unwritten"].evidence == "There is no file absent.md."
    assert (trial.transcript.answer, [call.name for call in trial.transcript.calls]) == ("OK", ["Skill", "Write"])
    assert trial.usage.tokens == 3 * 120
    assert trial.usage.cost_usd == pytest.approx(events(trial)[-1]["total_cost_usd"])
    assert trial.judge_usage.cost_usd > 0
    assert trial.denied == ("WebFetch",)
    assert "sonnet" in trial.model
    assert {"sonnet" in request["body"]["model"] for request in claude.requests if request["rule"] < 2} == {True}
    assert str(repo.path) not in trial.transcript.trace
    assert not (repo.path / "release/evals/results").exists()
    # What any `claude` leaves there is not ours to remove.
    assert {path.name for path in Path(os.environ["TMPDIR"]).iterdir()} <= {f"claude-{os.getuid()}", "cc-socks"}


def test_a_scaffold_finds_the_versions_scripts_and_the_suites_shared_files(repo, claude):
    scaffold = 'here=$(dirname "$0")\n. "$here/../_shared/lib.sh"\nseed "$(sh "$here/../../make.sh")"\n'
    files = {
        **case_files(
            graders={"seeded": {"type": "regex", "pattern": "^v1 seed", "target": {"source": "file", "path": "s.txt"}}},
            context={"scaffold_script": "set up.sh"},
        ),
        "release/evals/ship/set up.sh": scaffold,
        "release/evals/_shared/lib.sh": 'seed() { echo "$1 $(cat "$here/../seed.txt")" > s.txt; }',
        "release/evals/seed.txt": "seed",
        "release/make.sh": "echo v1",
    }
    with pytest.raises(Fault, match=r"read release/evals/ship/set up.sh, then pass --scaffold"):
        run(repo, files)
    assert claude.requests == []

    assert passed(run(repo, files, scaffold=True)) == {"seeded": True}

    broken = run(repo, {"release/evals/_shared/lib.sh": "echo no seed >&2; exit 3"}, scaffold=True)
    assert (broken.ending, broken.problem, broken.grades) == (Ending.CRASHED, "scaffold failed (exit 3): no seed", {})


def test_history_mocks_and_variables_reach_the_run_under_a_token_login(repo, claude, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-dummy")
    monkeypatch.setenv("EVAL_SHELL", "from-shell")
    session = "11111111-1111-4111-8111-111111111111"
    turn = {"type": "user", "uuid": session, "parentUuid": None, "sessionId": session, "timestamp": "2026-01-01T00:00Z"}
    hook = {"type": "command", "command": 'echo "vars $EVAL_SHELL $EVAL_CASE"'}
    calls = [{"tool": f"mcp__tracker__{tool}", "input": {"title": "v2"}} for tool in ("file", "search")]
    claude.rules += [
        {"model": "haiku", "steps": [{"text": "Nothing found."}]},
        {"user": "Ship it", "steps": [{"tools": calls}, {"text": "OK"}]},
    ]
    files = {
        **case_files(
            "release/evals/group/ship",
            graders={"filed": {"type": "regex", "pattern": "v2", "target": "mock_calls"}},
            context={"history_file": "before.jsonl"},
            env={"EVAL_CASE": "from-case"},
        ),
        "release/evals/group/ship/before.jsonl": json.dumps(
            {**turn, "message": {"role": "user", "content": "Earlier"}}
        ),
        "release/evals/mocks/tracker/file.md": "Filed {{input.title}}",
        "release/evals/group/mocks/tracker/search.md": markdown("Play an empty tracker.", type="agent"),
        "release/hooks/hooks.json": {"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}},
    }

    trial = run(repo, files, judge_model="haiku")

    assert passed(trial) == {"filed": True}
    assert [call.result for call in trial.transcript.calls] == ["Filed v2", "Nothing found."]
    first = json.dumps(claude.requests[0]["body"])
    assert "Earlier" in first and "vars from-shell from-case" in first
    assert {request["auth"] for request in claude.requests} == {"bearer"}


def test_a_call_that_a_mock_forbids_fails_the_case(repo, claude):
    claude.rules += [{"steps": [{"tool": "mcp__tracker__file", "input": {"title": 3}}, {"text": "OK"}]}]
    trial = run(
        repo, {**case_files(), "release/evals/mocks/tracker/file.md": markdown("x", expect={"title": "string"})}
    )
    assert passed(trial) == {"ok": False}
    assert "tracker/file stopped the run" in trial.grades["ok"].evidence


@pytest.mark.parametrize(
    ("files", "where", "skills"),
    [
        pytest.param(
            {
                ".claude/skills/release/SKILL.md": SKILL,
                **case_files("evals/a", plugins=["../../.claude/skills/release"]),
            },
            {"root": ".claude/skills/release", "suite": "evals"},
            ["release:release"],
            id="a skill elsewhere in the repository",
        ),
        pytest.param(
            {
                ".claude-plugin/plugin.json": {"name": "kit"},
                "skills/release/SKILL.md": SKILL,
                "skills/notes/SKILL.md": SKILL.replace("release", "notes"),
                **case_files("skills/release/evals/a"),
            },
            {"root": "", "target": "skills/release", "suite": "skills/release/evals"},
            ["kit:notes", "kit:release"],
            id="a skill inside a plugin",
        ),
        pytest.param(
            {"kit/skills/release/SKILL.md": SKILL, **case_files("kit/evals")},
            {"root": "kit", "suite": "kit/evals"},
            ["kit:release"],
            id="a plugin without a manifest, whose evals folder is the case",
        ),
        pytest.param(
            {
                "release/SKILL.md": SKILL,
                "notes/SKILL.md": SKILL.replace("release", "notes"),
                **case_files(plugins=["../..", "../../../notes"]),
            },
            {},
            ["notes:notes", "release:release"],
            id="a second plugin",
        ),
    ],
)
def test_the_version_is_what_loads(repo, claude, files, where, skills):
    repo.write(files)
    assert loaded(runner().run(*frozen(repo, **where), None)) == skills


def test_no_skill_at_all_on_another_model(repo, claude):
    repo.write({"release/SKILL.md": SKILL, **case_files(plugins=["../.."], model="opus")})
    version, case = frozen(repo)
    trial = runner(model="sonnet").run(replace(version, files={}, model="haiku"), case, None)
    assert (loaded(trial), passed(trial)) == ([], {"ok": True})
    assert "haiku" in trial.model


def test_an_old_version_under_its_old_name_still_meets_the_scaffold(repo, claude):
    files = case_files(plugins=["../.."], context={"scaffold_script": "s.sh"})
    repo.write({"release/SKILL.md": SKILL, "release/evals/ship/s.sh": 'cat "${0%/*}/../../SKILL.md"', **files})
    version, case = frozen(repo)
    trial = runner(scaffold=True).run(replace(version, root="publish"), case, None)
    assert (loaded(trial), passed(trial)) == (["release:release"], {"ok": True})


@pytest.mark.parametrize(
    ("rule", "fault", "message"),
    [
        ({"steps": [{"status": 401}]}, FatalFault, "claude auth login"),
        ({"steps": [{"status": 429, "headers": {"retry-after": 3600}}]}, PassingFault, "429"),
        ({"steps": [{"text": "OK", "disconnect": True}]}, PassingFault, "Connection"),
        ({"user": "It is polite", "steps": [{"status": 500}]}, PassingFault, "judge call failed"),
        ({"user": "It is polite", "steps": [{"text": "Banana"}]}, PassingFault, "the judge said 'Banana'"),
    ],
    ids=["login", "rate limit", "lost connection", "judge outage", "a vote that is none"],
)
def test_api_trouble_is_a_fault_after_few_requests(repo, claude, rule, fault, message):
    claude.rules.append(rule)
    graders = {"never": {**SAYS_OK, "pattern": "rm -rf", "match": "not_contains"}, "polite": JUDGED}
    with pytest.raises(fault, match=message):
        run(repo, case_files(graders=graders))
    assert len(claude.requests) <= 7


def test_a_judge_that_says_fail_gives_a_grade(repo, claude):
    claude.rules.append({"user": "It is polite", "steps": [{"text": "Fail."}]})
    assert passed(run(repo, case_files(graders={"polite": JUDGED}))) == {"polite": False}


def test_running_out_of_turns_or_time_is_not_graded(repo, claude):
    claude.rules += [
        {"user": "Slowly", "steps": [{"text": "OK", "delay": 3}]},
        {"steps": [{"text": "OK", "tool": "Glob", "input": {"pattern": "*"}}]},
    ]
    looping, slow = run(repo, case_files(max_turns=1)), run(repo, case_files(prompt="Slowly."), timeout=0.5)
    assert [(trial.ending, trial.grades) for trial in (looping, slow)] == [(Ending.CRASHED, {}), (Ending.TIMEOUT, {})]


def test_the_cost_ceiling_loses_the_trial_and_reports_its_cost(repo, claude):
    with pytest.raises(Fault, match="raise --max-cost-usd") as caught:
        run(repo, case_files(graders={"polite": JUDGED}), budget=1e-9)
    assert caught.value.usage.cost_usd > 0
    assert len(claude.requests) == 1


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (case_files(max_turn=3), 'cannot load the case: .*unknown frontmatter key "max_turn"'),
        ({**case_files(), "release/.claude-plugin/plugin.json": "{"}, "does not load"),
        (case_files(graders={"connect": {"type": "file_exists", "path": "a"}}), "cannot pass with the granted tools"),
        (
            {**case_files(prompt="/release:release go"), "release/.claude-plugin/plugin.json": {"name": "kit"}},
            "plain text; write /kit:release",
        ),
    ],
    ids=["unknown key", "corrupt manifest", "no tool to write with", "wrong prefix"],
)
def test_a_faulty_set_up_is_neither_scored_nor_retried(repo, claude, files, message):
    with pytest.raises(Fault, match=message) as caught:
        run(repo, files)
    assert type(caught.value) is Fault


def test_a_command_that_keeps_the_skill_from_loading_is_the_versions_fault(repo, claude):
    trial = run(repo, {**case_files(prompt="/release go"), "release/SKILL.md": SKILL + "!`git status`"})
    assert (trial.ending, trial.grades, "this does not load" in trial.problem) == (Ending.CRASHED, {}, True)


def test_a_skill_that_the_agent_is_refused_is_not_scored(repo, claude):
    def read_reference(body):
        base = json.dumps(body).partition("Base directory for this skill: ")[2].partition("\\n")[0]
        return {"tool": "Read", "input": {"file_path": f"{base}/steps.md"}}

    claude.rules += [{"steps": [LOAD_SKILL, read_reference, {"text": "OK"}]}]
    repo.write({"release/steps.md": "Step one."})
    skill = {"release/SKILL.md": SKILL.replace("name:", "allowed-tools: Glob\nname:")}
    for allowed in ([], ["Skill"]):
        with pytest.raises(Fault, match=r"add Skill and Read to allowed_tools in release/evals/ship/prompt.md"):
            run(repo, {**skill, **case_files(allowed_tools=allowed)})
    trial = run(repo, {**skill, **case_files(allowed_tools=["Skill", "Read"])})
    assert "Step one." in trial.transcript.calls[1].result


def test_allow_tools_offers_the_tool(repo, claude):
    trial = run(repo, case_files(allowed_tools=["NotebookEdit"]), allow_tools=("NotebookEdit",))
    assert "NotebookEdit" in next(event["tools"] for event in events(trial) if "tools" in event)
    assert trial.denied == ()


@pytest.mark.parametrize(
    ("prompt", "grader", "obstacle"),
    [
        ("/kit:release 2.0", {"type": "tool_used", "tool": "Skill", "input_match": "release"}, "/slash prompt"),
        ("/release 2.0", {"type": "tool_used", "tool": "Skill", "input_match": "notes"}, None),
        ("/release 2.0", {"type": "tool_used", "tool": "Skill", "min": 0, "max": 0}, None),
        ("Ship it.", {"type": "regex", "pattern": "(?i)ok"}, "is invalid"),
        ("Ship it.", {"type": "tool_used", "tool": "Bash", "input_match": "rm (", "min": 0, "max": 0}, "is invalid"),
    ],
)
def test_a_grader_that_cannot_work_is_known_before_any_run(repo, claude, prompt, grader, obstacle):
    repo.write(case_files(prompt=prompt, graders={"g": grader}))
    found = runner().obstacle(frozen(repo)[1])
    assert found is None if obstacle is None else obstacle in found


def test_identity_changes_with_all_that_decides_the_outcome_and_nothing_else(repo, claude, monkeypatch):
    cli = ClaudeCli()

    def identity(files=None, **options):
        repo.write(files or {})
        return PluginEvalRunner(cli, RunnerOptions(**options)).identity(*frozen(repo))

    first = identity({"release/SKILL.md": SKILL, **case_files(graders={"polite": JUDGED})})
    assert identity({**case_files("release/evals/tag"), "release/evals/history.jsonl": "{}"}, scaffold=True) == first

    seen = [
        first,
        identity(model="haiku"),
        identity(judge_model="haiku"),
        identity(allow_tools=("Bash",)),
        identity(timeout=10),
        identity(case_files(graders={"polite": {**JUDGED, "focus": "trace"}})),
        identity(case_files(max_turns=4)),
        identity({"release/evals/ship/input.txt": "x"}),
        identity({"release/evals/mocks/tracker/file.md": "Filed."}),
        identity({**case_files(context={"scaffold_script": "s.sh"}), "release/evals/ship/s.sh": ". ../lib.sh"}),
        identity({"release/evals/lib.sh": "true"}),
    ]
    monkeypatch.setenv("EVAL_TOKEN", "secret")
    seen.append(identity())
    assert len(set(seen)) == len(seen)
    assert "secret" not in str(seen)


def statuses(result):
    return {(case["name"], each["id"]): each["status"] for case in result["cases"] for each in case["assertions"]}


def stage_regression(repo, claude, files):
    """The mock asks before tagging only while the skill tells it to."""
    claude.rules += [
        {"user": "Always ask before tagging", "steps": [{"text": "Shall I tag 2.0?"}]},
        {"user": "Never ask before tagging", "steps": [{"text": "Tagged 2.0."}]},
        {"steps": [LOAD_SKILL]},
    ]
    repo.commit({"release/SKILL.md": SKILL, **files})
    repo.replace("release/SKILL.md", "Always", "Never")


@pytest.mark.slow
def test_run_confirms_a_regression_in_a_case_folder_alone(repo, claude, cli):
    graders = {"asks": {"type": "regex", "pattern": "Shall I"}, "loads": {"type": "tool_used", "tool": "Skill"}}
    stage_regression(repo, claude, case_files(graders=graders))

    ran = cli("run", "release", "--json")

    assert (ran.code, ran.json["verdict"]) == (1, "regressed")
    assert statuses(ran.json) == {("ship", "asks"): "REGRESSION", ("ship", "loads"): "STABLE_PASS"}
    assert repo.git("status", "--porcelain") == " M release/SKILL.md\n"

    paid_for = len(claude.requests)
    assert cli("run", "release", "--json").json["verdict"] == "regressed"
    assert len(claude.requests) == paid_for


def test_run_confirms_a_regression_in_a_case_folder_beside_an_evals_json(repo, claude, cli):
    assertion = {"id": "version", "type": "contains", "value": "2.0"}
    graders = {"asks": {"type": "regex", "pattern": "Shall I"}, "loads": {"type": "tool_used", "tool": "Skill"}}
    files = {
        "release/evals/evals.json": {"evals": [{"id": 1, "name": "plain", "prompt": "Go.", "assertions": [assertion]}]},
        **case_files(graders=graders),
        **case_files("release/evals/seeded", context={"scaffold_script": "seed.sh"}, name="seeded"),
        "release/evals/seeded/seed.sh": "true",
    }
    stage_regression(repo, claude, files)

    ran = cli("run", "release", "--json", *FEW_RUNS)

    found = statuses(ran.json)
    assert (ran.code, ran.json["verdict"]) == (1, "regressed")
    assert found.pop(("seeded", "ok"), None) in (None, "INCONCLUSIVE")
    assert found == {
        ("plain", "version"): "STABLE_PASS",
        ("ship", "asks"): "REGRESSION",
        ("ship", "loads"): "STABLE_PASS",
    }
    assert "pass --scaffold" in ran.out
    assert repo.git("status", "--porcelain") == " M release/SKILL.md\n"

    paid_for = len(claude.requests)
    assert cli("run", "release", "--json", *FEW_RUNS).json["verdict"] == "regressed"
    assert len(claude.requests) == paid_for
