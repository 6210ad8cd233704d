"""Stand-ins for MCP tools: files in `mocks/SERVER/TOOL.md` beside the suite, then the suite's `mocks`, then a case's.

The files are those of `claude plugin eval`. A later source replaces an earlier one, tool by tool.
"""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from eval_regression.errors import InputError
from eval_regression.files import parse_json, parse_text
from eval_regression.suite.case_folders.yaml12 import read_markdown
from eval_regression.suite.fields import Fields, as_text
from eval_regression.suite.ignored import ignored_keys
from eval_regression.suite.mock_calls import FILE, INPUT_IN_A_PATH, check_expectation
from eval_regression.suite.model import Case, MockTool
from eval_regression.suite.patterns import CheckError, matches_glob
from eval_regression.tree import Tree, relative

_NAME = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9_.-]*")
_SETTINGS = {"error", "expect", "description"}

_Mocks = dict[tuple[str, str], MockTool | str]
"""By server and tool. Text says why that one cannot be served."""


class MockReader:
    def __init__(self, tree: Tree, suite: str, top: Fields) -> None:
        self._tree = tree
        self._folder = posixpath.join(posixpath.dirname(suite), "mocks")
        self._shared = dict(self._in_files()) | self._inline(top)

    @property
    def shared(self) -> tuple[MockTool, ...]:
        """Those that every case of the suite gets."""
        return tuple(mock for _, mock in sorted(self._shared.items()) if isinstance(mock, MockTool))

    def add_to(self, case: Case, fields: Fields) -> Case:
        mocks = [mock for _, mock in sorted((self._shared | self._inline(fields)).items())]
        return replace(
            case,
            mocks=tuple(mock for mock in mocks if isinstance(mock, MockTool)),
            unhonoured=(*case.unhonoured, *(mock for mock in mocks if isinstance(mock, str))),
        )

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
        if not owner.key("mocks"):
            return {}
        servers = owner.values["mocks"]
        if not isinstance(servers, dict) or not all(map(_lists_tools, servers.values())):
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
        try:
            check_expectation(expect)
        except CheckError as error:
            raise settings.error(f'has a bad "expect": {error}') from None
        listing = self._listing(server, tool)
        if description := settings.text("description"):
            listing["description"] = description
        files = self._inserted(posixpath.join(self._folder, server), answer, settings)
        return MockTool(server, tool, answer, bool(settings.flag("error")), as_text(expect), json.dumps(listing), files)

    def _listing(self, server: str, tool: str) -> dict[str, Any]:
        """The tool's entry in a saved reply to `tools/list`."""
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
        for name in FILE.findall(answer):
            glob = posixpath.normpath(INPUT_IN_A_PATH.sub("*", name))
            paths = [path for path in self._tree.walk(folder) if matches_glob(glob, relative(path, folder))]
            if not paths:
                raise settings.error(f"inserts {name}, which is not in {folder}; add the file or correct the path")
            files |= {relative(path, folder): parse_text(self._tree.read(path), path) for path in paths}
        return tuple(files.items())


def _lists_tools(value: object) -> bool:
    return isinstance(value, dict) and not _has_settings(value)


def _has_settings(given: object) -> bool:
    return isinstance(given, dict) and {"answer"} < given.keys() <= {"answer", *_SETTINGS}
