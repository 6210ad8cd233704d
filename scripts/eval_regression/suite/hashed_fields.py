"""Which fields of a case go into the hashes and ids that users have stored.

The first release's fields always count. A field added since counts only when it is set, so older hashes stay valid.
"""

from dataclasses import fields, is_dataclass
from typing import Any

CASE_INPUTS = ("prompt", "fixtures", "depth", "skill", "tests_triggering")
"""These can change what the agent does, so they are in a trial's cache key."""
LATER_CASE_INPUTS: tuple[str, ...] = ("follow_ups", "user", "max_turns", "mocks", "setup")
"""Likewise, but only when they are set. A new input goes here."""

FIRST_FIELDS = {
    "Assertion": ("id", "text", "criteria", "check", "grader", "weight", "anti_pattern"),
    "Contains": ("value",),
    "NotContains": ("value",),
    "Regex": ("pattern", "flags", "count", "target", "path"),
    "CallPattern": ("tool", "input_match"),
    "ToolUsed": ("call", "min", "max"),
    "ToolOrder": ("before", "after"),
    "FileExists": ("path", "exists"),
    "Triggered": ("expected", "skill"),
    "File": ("content", "executable"),
}
"""By class. Never add to these."""


def set_fields(value: Any, always: tuple[str, ...] = ()) -> dict[str, Any]:
    """The fields of a dataclass that are not at their default, and those that `always` count."""
    return {
        each.name: getattr(value, each.name)
        for each in fields(value)
        if each.name in always or getattr(value, each.name) != each.default
    }


def hashed(value: Any) -> Any:
    """An assertion, a check or a file, reduced to what its hash covers."""
    return {name: hashed(item) for name, item in _counted(value).items()} if is_dataclass(value) else value


def spelled(value: Any) -> str:
    """The text from which an assertion gets its id when its own text does not tell it from another."""
    if not is_dataclass(value):
        return repr(value)
    return f"{type(value).__name__}({', '.join(f'{name}={spelled(item)}' for name, item in _counted(value).items())})"


def _counted(value: Any) -> dict[str, Any]:
    counted = set_fields(value, FIRST_FIELDS.get(type(value).__name__, ()))
    if "hashed_text" in counted:
        counted["text"] = counted.pop("hashed_text")
    return counted
