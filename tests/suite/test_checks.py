import json
import subprocess
from pathlib import Path

import pytest

from eval_regression.suite.assertions import parse_check
from eval_regression.suite.checks import Contains, NotContains, Regex, Triggered
from eval_regression.suite.fields import Fields
from eval_regression.suite.model import Assertion, Case
from eval_regression.suite.patterns import CheckError
from eval_regression.trial import ToolCall, Transcript

ANSWER = "Tagged v1.2 and v1.3.\nCafé closed\n"
CALLS = (
    ToolCall("Read", {"file_path": "absent é.md"}, failed=True),
    ToolCall("Write", {"file_path": "docs/notes.md", "content": "# Notes"}),
    ToolCall("Write", {"file_path": ".hidden", "content": "x"}),
)
FILES = {"docs/notes.md": b"# Notes", ".hidden": b"x"}
NOTES = {"source": "file", "path": "docs/notes.md"}
GRADERS = [
    ("regex", {"pattern": "tagged"}, False),
    ("regex", {"pattern": "tagged", "flags": "i"}, True),
    ("regex", {"pattern": "^Café"}, False),
    ("regex", {"pattern": "^Café", "flags": "m"}, True),
    ("regex", {"pattern": r"Caf\w"}, False),
    ("regex", {"pattern": "3..Caf"}, False),
    ("regex", {"pattern": "3[^]+Caf"}, True),
    ("regex", {"pattern": r"v1\.\d", "match": "count:2"}, True),
    ("regex", {"pattern": r"v1\.\d", "match": "count:1"}, False),
    ("regex", {"pattern": "sorry", "match": "not_contains"}, True),
    ("regex", {"pattern": "^# Notes", "target": NOTES}, True),
    ("regex", {"pattern": "a", "match": "not_contains", "target": {**NOTES, "path": "absent"}}, False),
    ("regex", {"pattern": "^docs/notes.md$", "flags": "m", "target": "files"}, True),
    ("tool_used", {"tool": "Read"}, True),
    ("tool_used", {"tool": "read"}, False),
    ("tool_used", {"tool": "Read", "input_match": '"file_path":"[^"]*absent é'}, True),
    ("tool_used", {"tool": "Write", "max": 1}, False),
    ("tool_used", {"tool": "Bash", "max": 0}, False),
    ("tool_used", {"tool": "Bash", "min": 0, "max": 0}, True),
    ("tool_order", {"before": "Read", "after": "Write"}, True),
    ("tool_order", {"before": "Write", "after": {"tool": "Write", "input_match": "notes"}}, False),
    ("tool_order", {"before": "Read", "after": "Bash"}, False),
    ("file_exists", {"path": "*.md"}, False),
    ("file_exists", {"path": "**/note?.md"}, True),
    ("file_exists", {"path": "**/*hidden"}, True),
    ("file_exists", {"path": "docs/**"}, True),
    ("file_exists", {"path": "docs"}, False),
    ("file_exists", {"path": "./docs/notes.md"}, False),
    ("file_exists", {"path": "docs/notes.{md,txt}"}, False),
    ("file_exists", {"path": "absent", "exists": False}, True),
]


@pytest.mark.parametrize(("kind", "fields", "passes"), GRADERS)
def test_a_check_decides_from_the_transcript(kind, fields, passes):
    check = parse_check(kind, Fields(fields, ""))
    assert (check.kind, check.grade(Transcript(ANSWER, CALLS, FILES), {}).passed) == (kind, passes)


def test_claude_plugin_eval_decides_the_same(repo, claude):
    graders = [{"name": f"g{n}", "type": kind, **fields} for n, (kind, fields, _) in enumerate(GRADERS)]
    execution = {"prompt": "Ship it", "allowed_tools": ["Read", "Write"]}
    case = {"schema_version": "1.1", "name": "ship", "execution": execution, "graders": graders}
    repo.write({".claude-plugin/plugin.json": {"name": "demo"}, "evals/ship/case.yaml": case})
    steps = [{"tool": call.name, "input": call.input} for call in CALLS]
    claude.rules.append({"user": "Ship it", "steps": [*steps, {"text": ANSWER}]})

    flags = "--trust-plugin --no-publish --ablation none --runs 1 --output-dir out --allow-tools Write --json"
    subprocess.run(["claude", "plugin", "eval", ".", *flags.split()], capture_output=True, timeout=120, check=False)

    [run] = json.loads(Path("out/aggregate-result.json").read_bytes())["cases"][0]["arms"]["with"]
    assert [grader["passed"] for grader in run["graders"]] == [passes for *_, passes in GRADERS]


def test_literal_checks_take_their_value_literally():
    checks = [Contains("v1.2"), Contains("v1.."), NotContains("v1.2"), NotContains("tagged")]
    assert [check.grade(Transcript(ANSWER), {}).passed for check in checks] == [True, False, False, True]


def test_a_fixture_can_be_searched_but_was_not_created():
    search = parse_check("regex", Fields({"pattern": "old", "target": NOTES}, ""))
    created = parse_check("file_exists", Fields({"path": "docs/*"}, ""))
    inputs = {"docs/notes.md": b"old"}
    assert search.grade(Transcript(), inputs).passed
    assert not search.grade(Transcript(files=FILES), inputs).passed
    assert not search.grade(Transcript(deleted=("docs/notes.md",)), inputs).passed
    assert not created.grade(Transcript(files=FILES), inputs).passed


@pytest.mark.parametrize(
    ("call", "loaded"),
    [
        (ToolCall("Skill", {"skill": "release"}), True),
        (ToolCall("Skill", {"skill": "ops:release"}), True),
        (ToolCall("Skill", {"skill": "release"}, failed=True), False),
        (ToolCall("Skill", {"skill": "pre-release", "args": "release"}), False),
    ],
)
def test_a_skill_triggers_by_a_successful_call_anywhere_in_the_trace(call, loaded):
    transcript = Transcript(calls=(*CALLS, call))
    assert Triggered(True, "release").grade(transcript, {}).passed is loaded
    assert Triggered(False, "release").grade(transcript, {}).passed is not loaded


@pytest.mark.parametrize("check", [Triggered(False, "release"), Regex("secret", count=0, target="trace")])
def test_what_the_runner_cannot_see_is_never_a_pass(check):
    assert Case("1", "1", "Go.", (Assertion("a", "a", check=check),)).needs_calls
    with pytest.raises(CheckError, match="this runner"):
        check.grade(Transcript(ANSWER), {})
