"""What the agent of a trial may do."""

from pathlib import Path

from eval_regression.runners.base import RunnerOptions

_TOOLS = ("Read", "Glob", "Grep", "Skill", "Write", "Edit", "Agent")
_ONLY_ON_REQUEST = ("Bash", "WebFetch", "WebSearch")


def permission_arguments(options: RunnerOptions, staged: Path) -> list[str]:
    return [
        *("--restricted", "--add-dir", str(staged), "--permission-mode", "dontAsk"),
        *("--tools", ",".join(sorted({*_TOOLS, *_ONLY_ON_REQUEST, *_granted(options)}))),
        *("--allowedTools", "Skill", "Edit(./**)", *options.allow_tools),
    ]


def permission_settings(options: RunnerOptions) -> dict[str, object]:
    # An `ask` rule beats the skill's own `allowed-tools`, and nobody is there to ask. The tool is still
    # offered, so an agent that needs it leaves a denial in the trace instead of a plain failure.
    return {"permissions": {"ask": [tool for tool in _ONLY_ON_REQUEST if tool not in _granted(options)]}}


def _granted(options: RunnerOptions) -> set[str]:
    return {rule.partition("(")[0] for rule in options.allow_tools}
