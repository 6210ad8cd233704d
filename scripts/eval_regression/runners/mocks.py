"""The mock MCP servers of one trial. The agent's client starts them, from the configuration that we write."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

from eval_regression.codec import encode
from eval_regression.edit.programs import declared_servers
from eval_regression.runners.base import Fault, PassingFault
from eval_regression.runners.claude.stream import Stream, events_in
from eval_regression.suite.checks import as_tool_name
from eval_regression.suite.layout import PLUGIN_FILE
from eval_regression.suite.model import Case, MockTool
from eval_regression.trial import ToolCall, Transcript, Usage
from eval_regression.versions.manifests import plugin_settings
from eval_regression.versions.version import Version

# With -I, no file in the trial's folder can shadow a module. The launcher may have added to our path, so pass it on.
_START = (
    "import sys; sys.path[:0] = sys.argv[4:]; import eval_regression.runners.mock_server as m; m.serve(*sys.argv[1:4])"
)


class MockServers:
    def __init__(self, version: Version, case: Case, folder: Path) -> None:
        """`folder` is new, and outside the agent's own."""
        self.config = folder / "mcp.json"
        self._log = folder / "calls.jsonl"
        self._servers: dict[str, list[MockTool]] = {}
        for mock in case.mocks:
            self._servers.setdefault(_real_name(version, mock.server), []).append(mock)
        self.tools = [f"mcp__{name}__{as_tool_name(each.name)}" for name, own in self._servers.items() for each in own]
        """As the agent calls them."""
        self.commands = {name: self._entry(name) for name in self._servers}
        if case.mocks:
            servers = {name: {"type": "stdio", **entry} for name, entry in self.commands.items()}
            self.config.write_text(json.dumps({"mcpServers": servers}))

    def require_offered(self, stream: Stream, usage: Usage) -> None:
        """Claude Code goes on without a server that did not start, and the version would get the blame."""
        if stream.init and (missing := set(self.tools) - set(stream.init.get("tools", ()))):
            remedy = "check its inputSchema, and that no managed policy blocks MCP servers"
            raise PassingFault(f"Claude Code did not load the mock {min(missing)}; {remedy}", usage)

    def add_calls(self, transcript: Transcript, usage: Usage) -> Transcript:
        if not self._log.is_file():  # no server was started
            return transcript
        entries = list(events_in(self._log))
        if fault := next((each["fault"] for each in entries if "fault" in each), None):
            raise Fault(fault, usage)
        calls = tuple(ToolCall(each["name"], each["input"], each["result"], each["failed"]) for each in entries)
        violation = next((each["violation"] for each in entries if "violation" in each), "")
        return replace(transcript, mock_calls=calls, violation=violation)

    def _entry(self, name: str) -> dict[str, object]:
        definition = self.config.with_name(f"server-{name}.json")
        definition.parent.mkdir(exist_ok=True)
        definition.write_text(json.dumps(encode(self._servers[name])))
        path = [str(Path(__file__).parents[2]), *(each for each in sys.path if each.endswith("-packages"))]
        arguments = ["-I", "-c", _START, str(definition), str(self._log), f"mcp__{name}__", *path]
        return {"command": sys.executable, "args": arguments}


def _real_name(version: Version, server: str) -> str:
    """Claude Code puts a plugin's name before that of each server that the plugin declares."""
    if PLUGIN_FILE not in version.files or server not in map(_in_a_tool_name, declared_servers(version)):
        return server
    plugin = plugin_settings(version.files[PLUGIN_FILE].content).get("name") or version.name
    return _in_a_tool_name(f"plugin_{plugin}_{server}")


def _in_a_tool_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)
