"""Conversations, mocks, documents and a case's own commands, from the suite to the verdict."""

import asyncio
import json
import sys

import pytest

from eval_regression.runners.headless import MockServers
from eval_regression.suite.model import Case, MockTool
from eval_regression.versions.version import Version
from tests.support.documents import document
from tests.support.model import prompt_of, tool_results
from tests.support.release import SUITE, reword_it


def contains(value, **more):
    return {"type": "contains", "value": value, **more}


@pytest.fixture
def compare(release, cli):
    def run(case, *flags):
        release.commit({SUITE: {"evals": [{"id": 1, "prompt": "Ship it.", **case}]}})
        reword_it(release)
        return cli("run", "release", "--no-confirm", "--json", *flags).json

    return run


def passes(result):
    return [each["new"]["passed"] for each in result["cases"][0]["assertions"]]


def test_a_command_gets_each_turn_with_the_history(compare, agent):
    checks = [
        contains("1 Ship it.", turn=1),
        contains("2.0", turn=1),
        contains("2 Version 2.0."),
        contains('"assistant"'),
    ]
    script = 'echo "$EVAL_TURN $(cat)"; cat "$EVAL_HISTORY_FILE"'

    assert passes(compare({"follow_ups": ["Version 2.0."], "assertions": checks}, *agent.flags(script))) == [1, 0, 1, 1]


def test_a_played_user_answers_a_question_tool_and_never_sees_the_assertions(compare, claude):
    options = [{"label": name, "description": name} for name in ("main", "dev")]
    question = {"question": "Which branch?", "header": "Branch", "options": options, "multiSelect": False}

    def person(body):
        return {"tool": "StructuredOutput", "input": {"message": "" if "Done" in prompt_of(body) else "Take dev."}}

    claude.rules += [
        {"has_tool": "StructuredOutput", "steps": [person, {"text": "Said."}]},
        {
            "steps": [
                {"tool": "AskUserQuestion", "input": {"questions": [question]}},
                lambda body: {"text": f"Done: {tool_results(body)[0][1]}"},
            ]
        },
    ]
    checks = [
        contains("Which branch?", turn=1),
        contains("Take dev.", turn=2),
        {"type": "not_contains", "value": "SECRET"},
    ]

    assert passes(compare({"user": "Works on dev.", "assertions": checks})) == [1, 1, 1]
    assert not any("SECRET" in json.dumps(each["body"]) for each in claude.requests)


def test_claude_calls_a_mock_and_follow_ups_share_its_session(compare, claude):
    call = {"tool": "mcp__tracker__issues_get", "input": {"id": 7}}
    claude.rules += [{"steps": [call, {"text": "Found."}, lambda body: {"text": tool_results(body)[0][1]}]}]
    checks = [contains("Issue 7 is open", turn=2), {"type": "tool_used", "tool": call["tool"]}]
    mocks = {"tracker": {"issues.get": "Issue {{input.id}} is open"}}

    assert passes(compare({"mocks": mocks, "follow_ups": ["And?"], "assertions": checks})) == [1, 1]


def test_a_case_that_a_mock_voids_on_both_versions_is_not_tested(compare, claude):
    claude.rules += [{"steps": [{"tool": "mcp__tracker__get_issue", "input": {"id": 7}}, {"text": "Found."}]}]
    mocks = {"tracker": {"get_issue": {"answer": "Open", "expect": {"id": "string"}}}}

    untested = compare({"mocks": mocks, "assertions": [contains("Found")]})["untested"]

    assert "`expect`. The mock tracker/get_issue expects" in str(untested)


def test_the_official_client_talks_to_the_mock_server(tmp_path):
    from mcp import ClientSession, StdioServerParameters  # it takes over a second to load
    from mcp.client.stdio import stdio_client

    tools = (
        MockTool("tracker", "get", "Issue {{input.id}}", expect='{"id": "number"}'),
        MockTool("tracker", "close", "No.", error=True),
    )
    servers = MockServers(Version("", "", {}), Case("1", "1", "Go.", (), mocks=tools), tmp_path / "mocks")
    entry = json.loads(servers.config.read_text())["mcpServers"]["tracker"]

    async def talk():
        server = StdioServerParameters(command=entry["command"], args=entry["args"])
        async with stdio_client(server, errlog=sys.__stderr__) as streams, ClientSession(*streams) as session:
            await session.initialize()
            names = [tool.name for tool in (await session.list_tools()).tools]
            return names, [
                await session.call_tool(name, {"id": id_}) for name, id_ in [("get", 7), ("get", "x"), ("close", 7)]
            ]

    names, results = asyncio.run(talk())

    assert (names, [each.is_error for each in results]) == (["get", "close"], [False, True, True])
    assert results[0].content[0].text == "Issue 7"


@pytest.mark.parametrize("scaffold", [False, True])
def test_commands_run_only_with_scaffold_and_are_otherwise_untested(compare, agent, scaffold):
    checks = [contains("Hello"), {"type": "command_succeeds", "command": "test -f made"}]

    result = compare({"assertions": checks}, *["--scaffold"] * scaffold, *agent.flags("touch made; echo Hello"))

    assert (passes(result), len(result["untested"]), agent.judged) == ([1] * (1 + scaffold), 1 - scaffold, [])


def test_set_up_commands_prepare_the_folder(compare, agent):
    case = {"setup": ["echo ready >state"], "assertions": [contains("ready")]}

    assert passes(compare(case, "--scaffold", *agent.flags("cat state"))) == [1]


def test_checks_and_the_judge_read_documents_and_the_judge_sees_images(compare, agent, tmp_path):
    suffixes = ("docx", "xlsx", "pptx", "pdf")
    for suffix in suffixes:
        (tmp_path / f"out.{suffix}").write_bytes(document(suffix, f"Total in {suffix}"))
    (tmp_path / "out.png").write_bytes(b"\x89PNG\r\n\x1a\n\0")
    checks = [{"type": "file_contains", "path": f"out.{each}", "value": f"Total in {each}"} for each in suffixes]

    result = compare({"assertions": [*checks, "says Total in pdf"]}, *agent.flags(f"cp {tmp_path}/out.* .; echo Done"))

    assert passes(result) == [1] * 5
    assert [image["path"] for image in json.loads(agent.judged[0])["images"]] == ["out.png"]
