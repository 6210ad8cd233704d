"""Ending a trigger case at the Skill call. Claude Code runs this file as a hook, so it imports nothing of ours."""

import json
import shlex
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from eval_regression.suite.model import Case

UNUSED = "(no skill)"
"""Where a trial was stopped that had had its chance to load one."""


def deciding_skill(case: "Case") -> str:
    """The skill whose loading settles every assertion of the case; empty if the rest of the trial matters too."""
    skills = {getattr(each.check, "skill", None) if each.kind == "trigger" else None for each in case.assertions}
    return (skills.pop() or "") if len(skills) == 1 and not case.is_conversation else ""


def must_not_load(case: "Case") -> bool:
    unwanted = (each.kind == "trigger" and not getattr(each.check, "expected", True) for each in case.assertions)
    return bool(case.assertions) and all(unwanted) and not case.is_conversation


def stopping_hook(names: set[str]) -> dict[str, object]:
    """The settings that stop a session once it has loaded a skill so named. Another skill may still lead to it."""
    command = shlex.join([sys.executable, "-I", "-S", __file__, *sorted(names)])
    return {"hooks": {"PostToolUse": [{"matcher": "Skill", "hooks": [{"type": "command", "command": command}]}]}}


if __name__ == "__main__":
    called = str(json.load(sys.stdin.buffer)["tool_input"].get("skill"))
    if called.strip().removeprefix("/").rpartition(":")[2] in sys.argv[1:]:
        sys.stdout.write(json.dumps({"continue": False}))
