"""Ending a trigger case at the Skill call. Claude Code runs this file as a hook, so it imports nothing of ours."""

import json
import shlex
import sys

UNUSED = "(no skill)"  # where a trial was stopped that had had its chance to load one


def stopping_hook(names: set[str]) -> dict[str, object]:
    """The settings that stop a session once it has loaded a skill so named. Another skill may still lead to it."""
    command = shlex.join([sys.executable, "-I", "-S", __file__, *sorted(names)])
    return {"hooks": {"PostToolUse": [{"matcher": "Skill", "hooks": [{"type": "command", "command": command}]}]}}


if __name__ == "__main__":
    called = str(json.load(sys.stdin.buffer)["tool_input"].get("skill"))
    if called.strip().removeprefix("/").rpartition(":")[2] in sys.argv[1:]:
        sys.stdout.write(json.dumps({"continue": False}))
