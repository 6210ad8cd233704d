"""Which of Claude Code's own variables a trial inherits. Any of the rest could change it without changing its key."""

import re
from collections.abc import Mapping

_OWN = re.compile(
    r"""CLAUDE\w* | OTEL_\w+ | (BASH|MCP|TASK)_\w*(TIMEOUT|OUTPUT)\w* | MAX_(MCP_OUTPUT|STRUCTURED_OUTPUT)_\w+
    | DISABLE_(\w*COMPACT|INTERLEAVED_THINKING) | ENABLE_TOOL_SEARCH | SLASH_COMMAND_\w+""",
    re.VERBOSE,
)
_CONNECTS = re.compile(
    r"""CLAUDE_CODE_(USE_(ANTHROPIC_\w+|BEDROCK|FOUNDRY|GATEWAY\w*|MANTLE|VERTEX) | \w*(AUTH|API_KEY|CERT|PROXY)\w*
    | CLIENT_KEY\w* | \w*(GATEWAY|CRED)\w* | DISABLE_NONESSENTIAL_TRAFFIC | GIT_BASH_PATH | TMPDIR)
    | CLAUDE_\w*CONFIG_DIR""",
    re.VERBOSE,
)
"""They say where prompts go, how to log in, and where things are on this machine."""
_TUNES_THE_MODEL = re.compile(
    r"""CLAUDE_CODE_(EFFORT_LEVEL|SUBAGENT_MODEL|EXTRA_BODY|MAX_OUTPUT_TOKENS|DISABLE_EXPERIMENTAL_BETAS)
    | MAX_THINKING_TOKENS | ANTHROPIC_(BETAS|DEFAULT_\w+_MODEL(_SUPPORTED_CAPABILITIES)?|SMALL_FAST_MODEL)""",
    re.VERBOSE,
)
_HIDES_INSTRUCTIONS = (
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",
    "CLAUDE_CODE_SIMPLE",
    "CLAUDE_CODE_SAFE_MODE",
)


def inherited(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in variables.items()
        if not _OWN.fullmatch(name) or _CONNECTS.fullmatch(name) or _TUNES_THE_MODEL.fullmatch(name)
    }


def tuning(variables: Mapping[str, str]) -> list[str]:
    """Those that belong in a trial's key."""
    return sorted(f"{name}={value}" for name, value in variables.items() if value and _TUNES_THE_MODEL.fullmatch(name))


def hide_instructions(variables: Mapping[str, str]) -> bool:
    return any(variables.get(name, "0").lower() not in ("", "0", "false") for name in _HIDES_INSTRUCTIONS)
