"""Other tools' checks, as ours. Each keeps the meaning that it has in its own tool."""

import re
from collections.abc import Iterator
from dataclasses import replace

from eval_regression.suite.checks import (
    CallPattern,
    Check,
    Contains,
    FileExists,
    NotContains,
    Regex,
    ToolUsed,
    parse_check,
)
from eval_regression.suite.fields import Fields, as_text
from eval_regression.suite.model import Assertion

_PREFIXES = {"response_contains": Contains, "response_not_contains": NotContains, "artifact_exists": FileExists}
_LITERAL_TYPES = {"contains": "contains", "contains_phrase": "contains", "not_contains": "not_contains"}
_REGEX_TYPES = {"contains_pattern": "contains", "not_contains_pattern": "not_contains"}
_FOREIGN_OPERANDS = {"file", "glob", "content_pattern", "case_sensitive", "case_insensitive", "ignore_case", "negate"}
"""Other tools' fields that change what a check means, so that ours would check the wrong thing."""
_DOTNET_ANCHORS = {r"\A": r"(?<![\s\S])", r"\z": r"(?![\s\S])", r"\Z": r"(?=\n?(?![\s\S]))"}
_COPILOT_TOOLS = {"view": "Read", "create": "Write", "powershell": "Bash", "task": "Agent", "web_fetch": "WebFetch"} | {
    name.lower(): name for name in ("Bash", "Edit", "Glob", "Grep", "Read", "Skill", "Write")
}


def prefixed_check(text: str) -> Check | None:
    prefix, _, operand = text.partition(":")
    return _PREFIXES[prefix](operand.strip()) if prefix in _PREFIXES and operand.strip() else None


def typed_check(kind: str, entry: Fields) -> Check | None:
    """None unless both the type and its operands are recognised."""
    values = entry.values
    if values.keys() & _FOREIGN_OPERANDS or ("path" in values and not kind.startswith("file_")):
        return None
    if kind in _LITERAL_TYPES:
        plain = entry.get("target", "last_message") == "last_message" and "flags" not in values
        return parse_check({"type": _LITERAL_TYPES[kind], "value": _operand(entry)}) if plain else None
    if kind in _REGEX_TYPES and isinstance(operand := _operand(entry), str):
        return parse_check(entry.watched(**_lifted(operand), type="regex", match=_REGEX_TYPES[kind]))
    return _dotnet_check(kind, entry) or parse_check(entry.watched())


def tool_assertions(case: Fields) -> Iterator[Assertion]:
    """`expect_tools` and `reject_tools`, whose names may be Copilot's."""
    for key, words, least, most in (("expect_tools", "calls", 1, None), ("reject_tools", "never calls", 0, 0)):
        for name in case.texts(key):
            if name in _COPILOT_TOOLS or not name.islower() or name.startswith("mcp__"):
                call = CallPattern(_COPILOT_TOOLS.get(name, name))
            else:  # no tool of Claude Code's, so a program
                call = CallPattern("Bash", rf"\b{re.escape(name)}\b")
            yield Assertion("", f"{words} {name}", check=ToolUsed(call, least, most))


def counting_fixtures(assertion: Assertion) -> Assertion:
    """In an eval.yaml, a file exists whoever made it."""
    check = assertion.check
    return replace(assertion, check=replace(check, with_fixtures=True)) if isinstance(check, FileExists) else assertion


def _operand(entry: Fields) -> object:
    return next((entry.get(key) for key in ("value", "phrase", "pattern") if key in entry.values), None)


def _lifted(pattern: str) -> dict[str, str]:
    """In Python and .NET, flags lead the pattern."""
    inline = re.match(r"\(\?([ims]+)\)", pattern)
    return {"pattern": pattern[inline.end() :], "flags": inline[1]} if inline else {"pattern": pattern}


def _dotnet_check(kind: str, entry: Fields) -> Check | None:
    """The types of dotnet/skills, whose checks of the answer ignore case."""
    count = 0 if "_not_" in kind else None
    match kind, entry.values:
        case "output_contains" | "output_not_contains", {"value": str() | int() | float()}:
            return Regex(re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", as_text(entry.get("value"))), "i", count)
        case "output_matches" | "output_not_matches", {"pattern": str()}:
            lifted = _lifted(entry.get("pattern"))
            pattern = re.sub(r"\\.", lambda escape: _DOTNET_ANCHORS.get(escape[0], escape[0]), lifted["pattern"])
            flags = {"i", *lifted.get("flags", ""), *("u" if r"\p{" in pattern.lower() else "")}
            return Regex(pattern, "".join(sorted(flags)), count)
        case "file_not_exists", {"path": str()}:
            return FileExists(entry.get("path"), exists=False, with_fixtures=True)
        case "exit_success", _:
            return Regex(r"\S")
    return None
