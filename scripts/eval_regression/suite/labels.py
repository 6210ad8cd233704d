"""Words for a check whose author gave it none."""

from collections.abc import Mapping
from typing import Any

from eval_regression.suite.fields import as_text

_PHRASES = {
    "contains": "contains {text}",
    "contains_phrase": "contains {text}",
    "output_contains": "contains {text}",
    "not_contains": "does not contain {text}",
    "output_not_contains": "does not contain {text}",
    "regex": "matches {pattern}",
    "contains_pattern": "matches {pattern}",
    "output_matches": "matches {pattern}",
    "not_contains_pattern": "does not match {pattern}",
    "output_not_matches": "does not match {pattern}",
    "exit_success": "gives an answer",
    "tool_used": "calls {tool}",
    "tool_not_used": "never calls {tool}",
    "tool_order": "calls {before} before {after}",
    "file_exists": "{path} exists",
    "file_not_exists": "{path} does not exist",
    "file_contains": "{path} contains {either}",
    "file_not_contains": "{path} does not contain {either}",
    "command_succeeds": "`{command}` succeeds",
}
CHECK_TYPES = frozenset(_PHRASES) - {"tool_not_used"}
_OPPOSITES = {
    ("regex", "match", "not_contains"): "not_contains_pattern",
    ("file_exists", "exists", "false"): "file_not_exists",
    ("tool_used", "max", "0"): "tool_not_used",
}


def label(kind: str, operands: Mapping[str, Any]) -> str:
    """Such as `contains "45"`. The operands that the phrase leaves out follow in brackets, so no two are alike."""
    rest = _Operands({key: as_text(value) for key, value in operands.items()})
    for (positive, key, value), opposite in _OPPOSITES.items():
        if kind == positive and rest.get(key) == value:
            kind = opposite
            del rest[key]
    if kind == "tool_not_used" and rest.get("min") == "0":
        del rest["min"]
    phrase = _PHRASES.get(kind, kind).format_map(rest)
    details = ", ".join(f"{key}: {value}" for key, value in rest.items())
    return f"{phrase} ({details})" if details else phrase


class _Operands(dict[str, str]):
    """Gives each operand away as a phrase takes it."""

    def __getitem__(self, name: str) -> str:
        if name not in ("text", "pattern", "either"):
            return self.pop(name, "")
        key = next((key for key in ("value", "phrase", "pattern") if key in self), "")
        is_pattern = name == "pattern" or (name == "either" and key == "pattern")
        return f"/{self.pop(key, '')}/{self.pop('flags', '')}" if is_pattern else f'"{self.pop(key, "")}"'
