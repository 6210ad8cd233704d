"""Stand-ins for MCP tools: `mocks/SERVER/TOOL.md`, then the suite's `mocks`, then a case's. The last one wins."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from eval_regression.files import parse_json, parse_text
from eval_regression.messages import InputError
from eval_regression.suite.fields import Fields, Remark, as_text, ignored_keys, read_markdown, shown
from eval_regression.suite.model import MockTool
from eval_regression.suite.patterns import CheckError, compile_pattern, find, matches_glob
from eval_regression.tree import Tree, relative

_NAME = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9_.-]*")
_SETTINGS = {"error", "expect", "description"}

_Mocks = dict[tuple[str, str], MockTool | str]  # By server and tool. Text says why that one cannot be served.


class MockReader:
    def __init__(self, tree: Tree, suite: str, top: Fields) -> None:
        self._tree = tree
        self._folder = posixpath.join(posixpath.dirname(suite), "mocks")
        self._shared = dict(self._in_files()) | self._inline(top)

    def of_case(self, case: Fields) -> tuple[MockTool, ...]:
        mocks = [mock for _, mock in sorted((self._shared | self._inline(case)).items())]
        case.remarks.extend(Remark(mock, matters=True) for mock in mocks if isinstance(mock, str))
        return tuple(mock for mock in mocks if isinstance(mock, MockTool))

    def _in_files(self) -> Iterator[tuple[tuple[str, str], MockTool | str]]:
        for path in self._tree.walk(self._folder):
            *folders, name = relative(path, self._folder).split("/")
            tool, suffix = posixpath.splitext(name)
            is_hidden = any(part.startswith(".") for part in (*folders, name))
            if suffix.lower() != ".md" or tool.upper() == "README" or is_hidden or len(folders) > 1:
                continue
            if not folders or tool == "_server":
                yield ("", path), f"{path} is not served; give each tool a file mocks/SERVER/TOOL.md"
                continue
            settings, body = read_markdown(self._tree, path)
            if body.startswith("---\n") and not settings.values and "\n---" not in body:
                raise InputError(f"{path}: its frontmatter never ends; close it with a line of ---")
            if settings.text("type") not in ("", "fixed"):
                yield (folders[0], tool), f"{path} asks for a model to play the tool; give it a fixed answer"
                continue
            yield (folders[0], tool), self._mock(folders[0], tool, body, settings)
            yield from ((("", each.sentence), each.sentence) for each in ignored_keys(settings, f" in {path}"))

    def _inline(self, owner: Fields) -> _Mocks:
        servers = owner.get("mocks") if owner.key("mocks") else {}
        listed = isinstance(servers, dict) and all(isinstance(tools, dict) for tools in servers.values())
        if not listed or any(map(_has_settings, servers.values())):
            return {("", ""): 'its "mocks" are not understood; write {"SERVER": {"TOOL": ANSWER}}'}
        mocks: _Mocks = {}
        for server, tools in servers.items():
            for tool, given in tools.items():
                has_settings = _has_settings(given)
                answer = as_text(given["answer"] if has_settings else given)
                settings = Fields(given if has_settings else {}, f"{owner.place}, mock {server}/{tool}")
                mocks[str(server), str(tool)] = self._mock(str(server), str(tool), answer, settings)
        return mocks

    def _mock(self, server: str, tool: str, answer: str, settings: Fields) -> MockTool:
        for name in (server, tool):
            if not _NAME.fullmatch(name) or name.startswith("mcp__"):
                raise settings.error(f"uses the name {name!r}; for mcp__tracker__get_issue write tracker and get_issue")
        expect = settings.values["expect"] if settings.key("expect") else {}
        if not isinstance(expect, dict):
            raise settings.error('has a bad "expect": write an object such as {"id": "string"}')
        try:
            for _, wanted in _rules(expect):
                if isinstance(wanted, str) and (pattern := _PATTERN.fullmatch(wanted)):
                    compile_pattern(*pattern.groups())
        except CheckError as error:
            raise settings.error(f'has a bad "expect": {error}') from None
        listing = self._listing(server, tool)
        if description := settings.text("description"):
            listing["description"] = description
        files = self._inserted(posixpath.join(self._folder, server), answer, settings)
        return MockTool(server, tool, answer, bool(settings.flag("error")), as_text(expect), json.dumps(listing), files)

    def _listing(self, server: str, tool: str) -> dict[str, Any]:
        path = posixpath.join(self._folder, server, "_tools.json")
        if not self._tree.is_file(path):
            return {}
        saved = parse_json(self._tree.read(path), path)
        tools = saved.get("tools") if isinstance(saved, dict) else None
        if not isinstance(tools, list) or not all(isinstance(each, dict) for each in tools):
            raise InputError(f'{path}: is no reply to tools/list; write {{"tools": [{{"name", "inputSchema"}}]}}')
        entry: dict[str, Any] = next((each for each in tools if each.get("name") == tool), {})
        return {key: entry[key] for key in ("description", "inputSchema") if entry.get(key)}

    def _inserted(self, folder: str, answer: str, settings: Fields) -> tuple[tuple[str, str], ...]:
        files: dict[str, str] = {}
        for name in _FILE.findall(answer):
            glob = posixpath.normpath(_INPUT_IN_A_PATH.sub("*", name))
            paths = [path for path in self._tree.walk(folder) if matches_glob(glob, relative(path, folder))]
            if not paths:
                raise settings.error(f"inserts {name}, which is not in {folder}; add the file or correct the path")
            files |= {relative(path, folder): parse_text(self._tree.read(path), path) for path in paths}
        return tuple(files.items())


def _has_settings(given: object) -> bool:
    return isinstance(given, dict) and {"answer"} < given.keys() <= {"answer", *_SETTINGS}


VIOLATION = "The mock "  # how the evidence starts when a call broke `expect`
_FILE = re.compile(r"\{\{\s*file:\s*((?:[^{}]|\{input\.[^{}]+\})+?)\s*\}\}")
_INPUT_IN_A_PATH = re.compile(r"\{input\.([^{}]+)\}")

_INPUT = re.compile(r"\{\{\s*input\.([^{}\s]+)\s*\}\}")
_BLANK = re.compile(f"{_INPUT.pattern}|{_FILE.pattern}")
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
        path = posixpath.normpath(_INPUT_IN_A_PATH.sub(lambda blank: given(blank[1]), name))
        if (text := dict(mock.files).get(path)) is None:
            raise NoSuchFile(f"Not found: {posixpath.basename(path)}")
        return text

    def filled(blank: re.Match[str]) -> str:
        text = given(blank[1]) if blank[1] else inserted(blank[2])
        return json.dumps(text, ensure_ascii=False)[1:-1] if is_json else text

    is_json = False
    with suppress(ValueError, RecursionError):  # in JSON every blank is inside a string, and a quote must not end that
        is_json = json.loads(mock.answer) is not None
    return _BLANK.sub(filled, mock.answer)


def listing(mock: MockTool) -> dict[str, Any]:
    """For `tools/list`. Without the real schema, the agent at least learns the names of the inputs that matter."""
    expect = json.loads(mock.expect)
    paths = [*expect, *_INPUT_IN_A_PATH.findall(mock.answer)]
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
