"""What a broken sandbox leaves in the trace. The real one needs bubblewrap and socat, so these are its words."""

import json
from pathlib import Path

import pytest

from eval_regression.runners.base import Fault
from eval_regression.runners.claude.stream import Stream
from eval_regression.runners.plugin_eval.runner import raise_if_lost
from eval_regression.suite.model import Case
from eval_regression.trial import Ending, Trial


def fault_after_bash_printed(output):
    call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {}}
    reply = {"type": "tool_result", "tool_use_id": "1", "content": output, "is_error": True}
    events = [
        {"type": "system", "subtype": "init", "cwd": "/trial/cwd"},
        {"type": "assistant", "message": {"content": [call]}},
        {"type": "user", "message": {"content": [reply]}},
    ]
    stream = Stream.parse("\n".join(map(json.dumps, events)))
    try:
        raise_if_lost(Trial(Ending.FINISHED), stream, Case("a", "a", "Ship it.", ()), Path("/staged"))
    except Fault as fault:
        return str(fault)
    return None


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("Sandbox is required but failed to initialize: Failed to create bridge sockets", "did not start"),
        ("Exit code 1\nbwrap: No permissions to create new namespace", "did not start"),
        ("Exit code 1\n/bin/bash: line 1: a.txt: Read-only file system", "read-only (a.txt)"),
        ("mkdir: cannot create directory \u2018/trial/cwd/out\u2019: Read-only file system", "(/trial/cwd/out)"),
    ],
)
def test_a_broken_sandbox_loses_the_trial(output, message):
    assert message in fault_after_bash_printed(output)


@pytest.mark.parametrize("output", ["2 tests failed", "touch: cannot touch '/etc/a': Read-only file system"])
def test_the_agents_own_failed_command_does_not(output):
    assert fault_after_bash_printed(output) is None
