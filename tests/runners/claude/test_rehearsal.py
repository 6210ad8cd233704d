"""What works on the old version and not on the new is a regression, with its line."""

import pytest

from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.claude.loading import why_unused
from eval_regression.runners.claude.stream import Stream
from tests.support.model import AGENT
from tests.support.release import ASK_FIRST, CASES, FEW_RUNS, SKILL, SKILL_TEXT, SUITE

MANIFEST, HOOKS = ".claude-plugin/plugin.json", "hooks/hooks.json"
CRITIC = "---\nname: critic\ndescription: Reviews.\n{}---\nBe harsh.\n"


def on_each_prompt(command):
    return {"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": command}]}]}}


@pytest.mark.parametrize("has_suite", [True, False])
@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        (SKILL, SKILL_TEXT.replace(ASK_FIRST, "Flag a block like !`gh pr view $ARGUMENTS` at once."), 9),
        (HOOKS, '{"hooks": {\n"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "exit 2"}]}]}}', 2),
    ],
    ids=["command", "hook"],
)
def test_what_stops_before_the_first_request_is_found_free(repo, claude, cli, path, text, line, has_suite):
    repo.commit({MANIFEST: {"name": "kit"}, SKILL: SKILL_TEXT, **({SUITE: CASES} if has_suite else {})})
    repo.write({path: text})

    ran = cli("run", "release", "--json", *([] if has_suite else ["--draft"]))

    assert (ran.code, claude.requests) == (1, [])
    assert [(each["file"], each["line"]) for each in ran.json["breaks"]] == [(path, line)]


@pytest.mark.slow
def test_a_hook_that_turns_away_only_some_prompts_is_no_break(edited, claude, run):
    edited.commit({MANIFEST: {"name": "kit"}})
    edited.write({HOOKS: on_each_prompt("grep -q 'Please look' && exit 2; exit 0")})
    claude.rules += [AGENT]

    assert run().json["verdict"] == "safe"


def test_a_command_that_the_skill_allows_itself_needs_a_flag_and_is_no_regression(edited, claude, run):
    edited.write({SKILL: SKILL_TEXT.replace("name:", "allowed-tools: Bash(touch *)\nname:") + "!`touch notes`\n"})
    claude.rules += [AGENT]

    ran = run()

    assert (ran.code, "--allow-tools Bash" in ran.json["cases"][0]["explanation"]) == (3, True)


def test_a_flag_that_was_given_is_not_the_remedy():
    refused = Stream(
        "", ({"type": "result", "result": 'Shell command permission check failed for pattern "!`x`": no'},)
    )

    def remedy(**options):
        return why_unused(refused, "/release", True, RunnerOptions(**options)).rpartition("); ")[2]

    assert "--allow-tools Bash" in remedy(allow_tools=("Bash(git *)",))
    assert remedy(allow_tools=("Bash",)) == remedy(sandbox=True) == "correct that command"


def test_an_agent_that_claude_code_would_drop_is_found_free(repo, cli):
    repo.commit({".claude/agents/critic.md": CRITIC.format("")})
    repo.write({".claude/agents/critic.md": CRITIC.format("hooks: []\n")})

    ran = cli("run", ".claude/agents/critic.md", "--json")

    assert (ran.code, ran.json["breaks"][0]["line"]) == (1, 4)


def test_plain_claude_is_not_graded_in_place_of_a_dropped_agent(repo, claude, cli):
    repo.commit(
        {".claude/agents/critic.md": CRITIC.format("hooks: []\n"), ".claude/evals/critic/evals.json": CASES[1:]}
    )

    [case] = cli("score", ".claude/agents/critic.md", "--scaffold", "--no-write", "--json").json["cases"]

    assert (case["status"], "dropped this agent" in case["note"]) == ("INCONCLUSIVE", True)


@pytest.mark.parametrize("path", [SKILL, pytest.param("agents/critic.md", marks=pytest.mark.slow)])
def test_a_model_that_only_the_api_can_refuse_is_a_regression(release, claude, cli, path):
    release.commit({MANIFEST: {"name": "kit"}, "agents/critic.md": CRITIC.format(""), SUITE: CASES[1:]})
    release.replace(path, "name:", "model: claude-opus-9\nname:")
    delegate = {"tool": "Agent", "input": {"description": "Review", "prompt": "Go.", "subagent_type": "kit:critic"}}
    claude.rules += [
        {"model": "opus-9", "steps": [{"status": 404}]},
        {"system": "Be harsh", "steps": [{"text": "Bad."}]},
    ]
    claude.rules += [{"steps": [delegate, *AGENT["steps"]]}]

    ran = cli("run", "release", *FEW_RUNS)

    assert (ran.code, f"{path}:2: the API has no model claude-opus-9" in ran.out) == (1, True)
