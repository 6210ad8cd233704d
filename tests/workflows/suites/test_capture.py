"""Each conversation is held with the real Claude Code, so the files are in the format that it really saves."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.release import SKILL_TEXT
from tests.support.repo import Repo

SUITE = ".claude/skills/release/evals/evals.json"
TOKEN = "ghp_" + "Zq81xLm0Pw47RtYb2Nc9VkA3"
SERVER = """\
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "tracker", "version": "1"}},
        "tools/list": {"tools": [{"name": "get_issue", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "Issue 7 blocks the release."}]},
    }
    if "id" in request:
        result = results.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


@pytest.fixture
def project(repo):
    repo.commit({".claude/skills/release/SKILL.md": SKILL_TEXT, "VERSION": "1.9.0\n", "notes.md": "Ship Friday.\n"})
    return repo


def say(message, *flags):
    command = ["claude", "-p", *flags, "--allowedTools", "Read", "Write", "Skill", "mcp__tracker"]
    subprocess.run(command, input=message, text=True, capture_output=True, check=True, timeout=60)


def test_a_conversation_becomes_a_case_that_runs(project, claude, cli, tmp_path, agent):
    (tmp_path / "server.py").write_text(SERVER)
    servers = {"mcpServers": {"tracker": {"command": sys.executable, "args": [str(tmp_path / "server.py")]}}}
    project.write({".env": f"GITHUB_TOKEN={TOKEN}\n"})

    def read(name):
        return {"tool": "Read", "input": {"file_path": str(project.path / name)}}

    def write(name):
        return {"tool": "Write", "input": {"file_path": str(project.path / name), "content": "2.0.0\n"}}

    looks = [read("VERSION"), read(".env"), read(".claude/skills/release/SKILL.md")]
    work = [{"tools": [*looks, {"tool": "mcp__tracker__get_issue", "input": {}}]}, write("VERSION"), write("made.txt")]
    claude.rules += [
        {"user": "make it an eval", "steps": [{"tool": "Skill", "input": {"skill": "eval-regression"}}, {"text": "."}]},
        {"user": "Yes, go", "steps": [{"text": "Pushed."}]},
        {"user": "Ship 2.0", "steps": [*work, read("made.txt"), {"text": "Shall I?"}]},
    ]
    say("/release Ship 2.0 as in @notes.md", "--mcp-config", json.dumps(servers))
    say(f"Yes, go. Use {TOKEN}", "--continue")
    say("That answer was wrong, make it an eval", "--continue")

    ran = cli("capture", "--last", "--expect", "says Ask before")

    assert ran.code == 0 and f"Added the case says-ask-before to {SUITE}" in ran.out
    assert "tracker/get_issue: Issue 7" in ran.out and "[masked]" in ran.out and TOKEN not in ran.out
    assert "Left out .env: git does not track it" in ran.out
    [case] = json.loads(project.read(SUITE))["evals"]
    assert {file["path"]: file["content"] for file in case.pop("files")} == {
        "notes.md": "Ship Friday.\n",
        "VERSION": "1.9.0\n",
    }
    assert case == {
        "id": 1,
        "name": "says-ask-before",
        "prompt": "Ship 2.0 as in @notes.md",
        "follow_ups": ["Yes, go. Use [masked]"],
        "mocks": {"tracker": {"get_issue": "Issue 7 blocks the release."}},
        "assertions": ["says Ask before"],
    }
    assert cli("validate", "release", "--json").json["cases"][0]["skipped"] is None


def saved(tmp_path, *rows, tail=""):
    path = tmp_path / "session.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows) + tail)
    return path


def user(text, parent=None, **fields):
    return {"type": "user", "parentUuid": parent, "message": {"content": text}, **fields}


def test_only_what_the_user_typed_and_did_not_take_back_counts(project, cli, tmp_path):
    session = saved(
        tmp_path,
        user("<command-name>/clear</command-name>"),
        user("Caveat", isMeta=True),
        user([{"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>Ship it"}], "a"),
        user("A subagent's task", isSidechain=True),
        user("Tag it 3.0", "b"),
        user("[Request interrupted by user]", "c"),
        user("Tag it 2.0", "b"),
        tail='{"type": "assis',
    )

    ran = cli("capture", session, "--target", "release", "--expect", "Asks", "--expect", "Tags", "--json", "--dry-run")

    wanted = {"name": "asks", "prompt": "Ship it", "follow_ups": ["Tag it 2.0"], "assertions": ["Asks", "Tags"]}
    assert ran.json["case"] == wanted and not (project.path / SUITE).exists()


def test_a_suite_in_another_format_gets_a_file_beside_it(project, cli, tmp_path):
    triggers = [{"query": "Ship", "should_trigger": True}]
    project.write({SUITE: triggers})

    assert cli("capture", saved(tmp_path, user("Ship it")), "--expect", "Asks").code == 0

    assert json.loads(project.read(SUITE)) == triggers
    assert [case["prompt"] for case in cli("validate", "release", "--json").json["cases"]] == ["Ship", "Ship it"]


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"type": "mode"}\n', "holds no message of the user's"), ("{}\nhello\n{}\n", "line 2 is not JSON")],
)
def test_a_file_that_is_no_conversation_is_refused(project, cli, tmp_path, content, message):
    ran = cli("capture", saved(tmp_path, tail=content), "--expect", "Asks")

    assert ran.code == 2 and f"session.jsonl: {message}" in ran.err


def test_last_never_takes_the_conversation_of_a_project_with_a_similar_name(project, cli):
    other = f"{project.path}-other"
    folder = Path(os.environ["CLAUDE_CONFIG_DIR"], "projects", other.replace("/", "-").replace("_", "-"))
    folder.mkdir(parents=True)
    saved(folder, user("Private", cwd=other))

    ran = cli("capture", "--last", "--expect", "Asks")

    assert ran.code == 2 and "has no conversation of" in ran.err


def test_a_session_goes_to_its_agent_or_to_the_project_and_leaves_ignored_files_out(project, cli, tmp_path):
    project.commit(
        {"CLAUDE.md": "Be brief.", ".claude/agents/rev.md": "Review.", ".gitignore": ".env", "api/x.py": "x"}
    )
    project.write({".env": "A=b"})
    reads = [
        {"type": "tool_use", "id": name, "name": "Read", "input": {"file_path": str(project.path / name)}}
        for name in (".env", "api/x.py")
    ]
    rows = [user("Go", cwd=str(project.path / "api")), {"type": "assistant", "message": {"content": reads}}]

    def captured(*more):
        return cli("capture", saved(tmp_path, *rows, *more), "--expect", "Asks", "--json", "--dry-run").json

    assert (captured()["target"], captured()["case"]["files"]) == ("project", [{"path": "api/x.py", "content": "x"}])
    assert captured({"type": "agent-setting", "agentSetting": "rev"})["target"] == "rev"


def exchange(id_, tool, given, result="", **fields):
    use = {"type": "tool_use", "id": id_, "name": tool, "input": given}
    reply = {"type": "tool_result", "tool_use_id": id_, "content": result}
    return [{"type": "assistant", "message": {"content": [use]}}, user([reply], **fields)]


def test_what_a_case_cannot_keep_is_named_and_the_rest_is_kept(project, cli, tmp_path):
    project.commit({"docs/a b.md": "A\n"})
    project.write({"draft.txt": "private", "VERSION": "2.0.0\n"})
    (tmp_path / "session/subagents").mkdir(parents=True)
    (tmp_path / "session/tool-results").mkdir()
    (tmp_path / "session/tool-results/big.txt").write_text("Issue 7")
    read = exchange("s", "Read", {"file_path": str(project.path / "VERSION")}, "1\t1.9.0\n2\t")
    saved(tmp_path, user("A subagent's task"), *read).rename(tmp_path / "session/subagents/agent-a1.jsonl")
    too_large = "Error: result (760,000 characters) exceeds maximum allowed tokens. Output has been saved to /home/me"
    session = saved(
        tmp_path,
        user([{"type": "text", "text": "Ship it"}, {"type": "image"}], cwd=str(project.path)),
        *exchange("1", "Agent", {}, toolUseResult={"agentId": "a1"}),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Tag it", "commandMode": "prompt"}},
        *exchange("2", "Bash", {"command": "cat draft.txt > notes.md; cd docs && cat 'a b.md' | head"}),
        *exchange("3", "mcp__tracker__list", {}, f"{too_large}/tool-results/big.txt.\nFormat: Plain text"),
        *exchange("4", "mcp__tracker__search", {}, f"{too_large}/tool-results/gone.txt.\nFormat: Plain text"),
    )

    ran = cli("capture", session, "--target", "release", "--expect", "Asks", "--json").json

    assert ran["case"]["follow_ups"] == ["Tag it"] and ran["case"]["mocks"] == {"tracker": {"list": "Issue 7"}}
    assert {each["path"]: each["content"] for each in ran["case"]["files"]} == {
        "VERSION": "1.9.0\n",
        "docs/a b.md": "A\n",
    }
    for thing in ("draft.txt", "1 pasted image", "a call of mcp__tracker__search"):
        assert any(note.startswith(f"Left out {thing}") for note in ran["notes"])


def test_another_project_gives_only_its_tracked_files_and_no_token_of_its_settings(project, cli, tmp_path):
    app = Repo(tmp_path / "app")
    app.commit({".gitignore": ".env", "a.txt": "A"})
    app.write({".env": "B=horse", ".claude/settings.local.json": {"env": {"JIRA_TOKEN": "Zq81LmXw0pRt"}}})
    reads = [row for name in (".env", "a.txt") for row in exchange(name, "Read", {"file_path": f"{app.path}/{name}"})]
    session = saved(tmp_path, user("Use Zq81LmXw0pRt", cwd=str(app.path)), *reads)

    case = cli("capture", session, "--target", "release", "--expect", "Asks", "--json").json["case"]

    assert (case["prompt"], case["files"]) == ("Use [masked JIRA_TOKEN]", [{"path": "a.txt", "content": "A"}])
