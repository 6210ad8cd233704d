"""What the agent of a trial may do."""

from collections.abc import Sequence
from pathlib import Path

from eval_regression.runners.base import RunnerOptions
from eval_regression.trial import GRANTABLE

_TOOLS = ("Read", "Glob", "Grep", "Skill", "Write", "Edit", "Agent", "Bash")
"""With no rule for it, Bash runs only commands that read, and only in the trial's folders."""
_WEB = ("WebFetch", "WebSearch")


def permission_arguments(options: RunnerOptions, staged: Path | None, harmless: Sequence[str] = ()) -> list[str]:
    """The `harmless` tools are those that we answer ourselves. Nothing is `staged` for a project's trial."""
    return [
        *(("--restricted", "--add-dir", str(staged)) if staged else ()),  # it would drop the project's configuration
        *("--permission-mode", "dontAsk"),
        *("--tools", ",".join(sorted({*_TOOLS, *_WEB, *harmless, *granted_tools(options)}))),
        *("--allowedTools", "Skill", "Edit(./**)", *harmless, *rules(options)),
    ]


def permission_settings(options: RunnerOptions) -> dict[str, object]:
    # Some sites need no approval unless there is an `ask` rule, and nobody is there to ask. The tool is still
    # offered, so an agent that needs it leaves a denial in the trace instead of a plain failure.
    return {"permissions": {"ask": [tool for tool in _WEB if tool not in granted_tools(options)]}}


def rules(options: RunnerOptions) -> tuple[str, ...]:
    """All that the user allowed, in Claude Code's syntax."""
    return (*options.allow_tools, "Bash") if options.sandbox else options.allow_tools


def granted_tools(options: RunnerOptions) -> set[str]:
    """The tools that the user allowed, in whole or in part."""
    return {rule.partition("(")[0] for rule in rules(options)}


def grantable(denied: tuple[str, ...], options: RunnerOptions) -> tuple[str, ...]:
    """Those of the denied tools that a flag would allow. One that is wholly allowed has met a protected file."""
    return tuple(tool for tool in denied if tool in GRANTABLE and tool not in rules(options))
