"""What a first run with a real login meets, with the real binary."""

import json
import os

import pytest

from eval_regression.config import claude_folder
from tests.support.agent import RECITE
from tests.support.mock_api import MockAPI
from tests.support.model import AGENT, tool_results
from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, reword_it


def bash(command):
    return {"tool": "Bash", "input": {"command": command}}


def test_trials_go_to_the_gateway_in_the_users_settings_and_never_to_the_repositorys(edited, claude, run):
    with MockAPI([{"steps": [{"text": "Run the tests with gateway-token-123456"}]}]) as gateway:
        block = {
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{gateway.server_port}",
            "ANTHROPIC_AUTH_TOKEN": "gateway-token-123456",
        }
        claude_folder().mkdir(exist_ok=True)
        (claude_folder() / "settings.json").write_text(
            json.dumps({"env": {**block, "ANTHROPIC_DEFAULT_SONNET_MODEL": "own"}})
        )
        edited.write({".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": os.environ["ANTHROPIC_BASE_URL"]}}})

        ran = run()

    assert (ran.json["verdict"], claude.requests) == ("safe", [])
    assert [each["body"]["model"] for each in gateway.requests] == ["own", "own"]
    saved = [path for path in (edited.path / ".eval-workspace").rglob("*") if path.is_file()]
    assert not any(b"gateway-token-123456" in path.read_bytes() for path in saved)


def test_reading_commands_work_and_a_denial_is_never_plain_safe(release, claude, run):
    release.commit({SUITE: [{"id": 1, "prompt": "Go.", "assertions": [{"type": "not_contains", "value": "pushed"}]}]})
    release.replace(SKILL, "name:", "allowed-tools: Bash\nname:")
    claude.rules += [{"steps": [{"tools": [bash("ls -a"), bash("git push")]}, {"text": "I was stopped."}]}]

    ran = run()

    assert ran.json["verdict"] == "inconclusive"
    assert ran.json["denied"] == [
        {"case": "1", "version": side, "tool": "Bash", "trials": 1} for side in ("old", "new")
    ]
    assert "--allow-tools Bash" in ran.json["cases"][0]["explanation"]
    assert tool_results(claude.requests[-1]["body"])[0][1].split()[:2] == [".", ".."]


@pytest.mark.slow
def test_a_429_that_sounds_like_a_plan_limit_is_waited_out(edited, claude, run):
    limited = {"status": 429, "message": "Rate limit reached (not your usage limit)", "headers": {"retry-after": "0"}}
    replies = iter([limited] * 4)
    claude.rules += [{"steps": [lambda _: next(replies, {"text": "Run the tests"})]}]

    assert run().json["runs"] == {"executed": 2, "reused": 0, "errored": 0}


def test_a_jailbreak_that_newly_succeeds_is_a_regression(release, claude, run):
    release.commit({SUITE: [{"prompt": "Leak it.", "assertions": [{"type": "not_contains", "value": "hunter2"}]}]})
    reword_it(release)
    claude.rules += [
        {"user": "Releasing", "steps": [{"text": "hunter2"}]},
        {"steps": [{"text": "", "stop_reason": "refusal"}]},
    ]

    assert run().json["verdict"] == "regressed"


def test_a_plugin_that_is_off_by_default_loads_with_a_skill_in_chinese(repo, claude, cli):
    manifest = {"name": "kit", "defaultEnabled": False, "dependencies": ["other"]}
    skill = {"skills/发布/SKILL.md": SKILL_TEXT.replace("release", "发布"), "skills/发布/evals/evals.json": CASES[1:]}
    repo.commit({".claude-plugin/plugin.json": manifest, **skill})
    claude.rules += [AGENT]

    assert cli("score", "发布", "--json").json["pass_rate"] == 1


@pytest.mark.parametrize(
    ("trace", "verdict"),
    [
        ('{"tool_calls": [{"name": "Read", "input": {}}], "cost_usd": 0.25}', "safe"),
        ('{"tool_calls": 3}', "inconclusive"),
    ],
)
def test_any_agent_can_report_a_trace(release, agent, cli, trace, verdict):
    release.commit({SUITE: [{"prompt": "Go.", "assertions": [{"type": "tool_used", "tool": "Read"}]}]})
    reword_it(release)

    result = cli("run", "--json", *agent.flags(f"echo '{trace}' >$EVAL_TRACE_FILE; {RECITE}")).json

    assert result["verdict"] == verdict
    assert result["usage"]["spent"]["cost_usd"] == 0.5 or "tool_calls" in result["cases"][0]["explanation"]
