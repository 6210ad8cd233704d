"""What a mock makes of one call: whether the input meets its `expect`, and the answer with its blanks filled in."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from eval_regression.suite.fields import as_text, shown
from eval_regression.suite.model import MockTool
from eval_regression.suite.patterns import CheckError, compile_pattern, find

VIOLATION = "The mock "
"""How the evidence starts when a call broke `expect`."""
FILE = re.compile(r"\{\{\s*file:\s*((?:[^{}]|\{input\.[^{}]+\})+?)\s*\}\}")
INPUT_IN_A_PATH = re.compile(r"\{input\.([^{}]+)\}")

_INPUT = re.compile(r"\{\{\s*input\.([^{}\s]+)\s*\}\}")
_BLANK = re.compile(f"{_INPUT.pattern}|{FILE.pattern}")
_PATTERN = re.compile(r"/(.+)/([dgimsuvy]*)", re.DOTALL)
_TYPES = {
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
_ABSENT = object()


class NoSuchFile(Exception):
    """The input chose a file that the mock does not have."""


def check_expectation(expect: object) -> None:
    if not isinstance(expect, dict):
        raise CheckError('write an object such as {"id": "string"}')
    for _, wanted in _rules(expect):
        if isinstance(wanted, str) and (pattern := _PATTERN.fullmatch(wanted)):
            compile_pattern(*pattern.groups())


def violation(mock: MockTool, arguments: Mapping[str, Any]) -> str:
    """How the input breaks `expect`; empty if it does not."""
    for path, wanted in _rules(json.loads(mock.expect)):
        if not _meets(value := _at(arguments, path), wanted):
            return f"expects {shown(wanted)} as {path}, but got {'nothing' if value is _ABSENT else shown(value)}"
    return ""


def answer(mock: MockTool, arguments: Mapping[str, Any]) -> str:
    def given(path: str) -> str:
        value = _at(arguments, path)
        return "" if value is _ABSENT else as_text(value)

    def inserted(name: str) -> str:
        path = posixpath.normpath(INPUT_IN_A_PATH.sub(lambda blank: given(blank[1]), name))
        if (text := dict(mock.files).get(path)) is None:
            raise NoSuchFile(f"Not found: {posixpath.basename(path)}")
        return text

    def filled(blank: re.Match[str]) -> str:
        text = given(blank[1]) if blank[1] else inserted(blank[2])
        return json.dumps(text, ensure_ascii=False)[1:-1] if is_json else text

    is_json = _is_json(mock.answer)  # then every blank is inside a string, and a quote must not end that
    return _BLANK.sub(filled, mock.answer)


def listing(mock: MockTool) -> dict[str, Any]:
    """For `tools/list`. Without the real schema, the agent at least learns the names of the inputs that matter."""
    expect = json.loads(mock.expect)
    paths = [*expect, *INPUT_IN_A_PATH.findall(mock.answer)]
    properties: dict[str, Any] = {path.strip().partition(".")[0]: {} for path in paths}
    properties |= {name: {"type": kind} for name, kind in expect.items() if name in properties and str(kind) in _TYPES}
    schema = {"type": "object", "properties": properties, "additionalProperties": True}
    return {"name": mock.name, "description": mock.name, "inputSchema": schema, **json.loads(mock.listing)}


def _rules(expect: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for name, wanted in expect.items():
        if isinstance(wanted, dict):
            yield from _rules(wanted, f"{above}{name}.")
        else:
            yield f"{above}{name}", wanted


def _at(value: Any, path: str) -> Any:
    for step in path.split("."):
        members = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
        value = members.get(step, _ABSENT) if isinstance(members, Mapping) else _ABSENT
    return value


def _meets(value: Any, wanted: Any) -> bool:
    if value is _ABSENT:
        return False
    if isinstance(wanted, str) and wanted in _TYPES:
        return type(value) in _TYPES[wanted]
    if isinstance(wanted, str) and (pattern := _PATTERN.fullmatch(wanted)):
        return bool(find(pattern[1], pattern[2], as_text(value)))
    return as_text(value) in map(as_text, wanted if isinstance(wanted, list) else [wanted])


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
