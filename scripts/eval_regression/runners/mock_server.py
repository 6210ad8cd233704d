"""An MCP server on stdin and stdout that gives a suite's canned answers, and logs each call."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from eval_regression.codec import decode
from eval_regression.suite import mocks
from eval_regression.suite.checks import as_tool_name
from eval_regression.suite.model import MockTool
from eval_regression.suite.patterns import CheckError

_PROTOCOLS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_NO_SUCH_METHOD, _BAD_PARAMETERS, _NOT_JSON = -32601, -32602, -32700


def serve(definition: str, log_file: str, prefix: str) -> None:
    """`definition` is a file of MockTools. In the log, their names start with `prefix`."""
    tools = [decode(MockTool, each) for each in json.loads(Path(definition).read_bytes())]
    with Path(log_file).open("ab", buffering=0) as log:  # all the servers of a trial share it, a write to a line
        server = _Server({tool.name: tool for tool in tools}, log, prefix)
        for line in sys.stdin.buffer:
            if line.strip() and (response := server.respond(line)):
                sys.stdout.write(json.dumps({"jsonrpc": "2.0", **response}) + "\n")
                sys.stdout.flush()


class _Server:
    def __init__(self, tools: Mapping[str, MockTool], log: IO[bytes], prefix: str) -> None:
        self._tools = tools
        self._log = log
        self._prefix = prefix

    def respond(self, line: bytes) -> dict[str, Any] | None:
        try:
            request = dict(json.loads(line))
        except (TypeError, ValueError):
            return {"id": None, **_error(_NOT_JSON, "Each line must be one JSON object.")}
        if "id" not in request:  # a notification
            return None
        return {"id": request["id"], **self._outcome(request.get("method"), request.get("params") or {})}

    def _outcome(self, method: object, parameters: Mapping[str, Any]) -> dict[str, Any]:
        match method:
            case "initialize":
                wanted = parameters.get("protocolVersion")
                protocol = wanted if wanted in _PROTOCOLS else _PROTOCOLS[-1]
                about = {"name": next(iter(self._tools.values())).server, "version": "1"}
                return {"result": {"protocolVersion": protocol, "capabilities": {"tools": {}}, "serverInfo": about}}
            case "ping":
                return {"result": {}}
            case "tools/list":
                return {"result": {"tools": [mocks.listing(tool) for tool in self._tools.values()]}}
            case "tools/call" if parameters.get("name") in self._tools:
                return {"result": self._call(self._tools[parameters["name"]], parameters.get("arguments") or {})}
            case "tools/call":
                return _error(_BAD_PARAMETERS, f"Unknown tool: {parameters.get('name')}")
        return _error(_NO_SUCH_METHOD, f"Method not found: {method}")

    def _call(self, tool: MockTool, arguments: Mapping[str, Any]) -> dict[str, Any]:
        entry: dict[str, Any] = {"name": self._prefix + as_tool_name(tool.name), "input": arguments, "failed": True}
        mock = f"{tool.server}/{tool.name}"
        try:
            if broken := mocks.violation(tool, arguments):
                entry["result"] = f"Invalid input: {tool.name} {broken}."
                entry["violation"] = f"{mocks.VIOLATION}{mock} {broken}."
            else:
                entry |= {"result": mocks.answer(tool, arguments), "failed": tool.error}
        except mocks.NoSuchFile as error:
            entry |= {"result": str(error)}
        except CheckError as error:
            entry |= {"result": "Internal error.", "fault": f"in the mock {mock}, {error}"}
        self._log.write(json.dumps(entry).encode() + b"\n")
        return {"content": [{"type": "text", "text": entry["result"]}], "isError": entry["failed"]}


def _error(code: int, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}
