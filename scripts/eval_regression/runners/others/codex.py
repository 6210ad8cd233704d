"""Codex. It reads and searches with a shell, so its own sandbox is what confines it."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from eval_regression.credentials import credential_names
from eval_regression.files import write_file
from eval_regression.messages import InputError, one_line
from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.claude.sandbox import denied_and_shown
from eval_regression.runners.claude.stream import Event, Stream, events_in
from eval_regression.runners.others.agent import INSTALLED, Agent, Launch, Session, read_settings, user_folder
from eval_regression.runners.process import Finished, scratch
from eval_regression.trial import ToolCall

_CARRIED = re.compile(r"model(_providers?)?|\w+_base_url|forced_\w+")
_OFF = ("plugins", "apps", "hooks", "image_generation", "shell_snapshot", "unbounded_connection_retries")
_ONE_RETRY = {"request_max_retries": 1, "stream_max_retries": 1}
_SKILL_FILE = re.compile(r"\.\w+[/\\]+skills[/\\]+([^/\\\s]+)[/\\]+SKILL\.md")
_TOLD_IN_FULL = ("CommandExecution", "FileChange", "McpToolCall")
_INJECTED = re.compile(r"<skill>\n<name>(.*)</name>")


class Codex(Agent):
    name, title, package = "codex", "Codex", "@openai/codex@0.177.3"
    login_remedy = "set CODEX_API_KEY, or run `codex login` with its credentials stored in a file"
    instructions, reads = ".codex/AGENTS.md", ("AGENTS.md",)
    project_settings = (".codex",)
    login_variables = r"CODEX_(\w*(KEY|TOKEN)|CA_CERTIFICATE)"
    call_event, has_sandbox = "item.completed", True
    tools: Mapping[str, str] = {
        "exec_command": "Bash",
        "spawn_agent": "Agent",
        "web_search": "WebSearch",
        "apply_patch": "Edit",
        **{name: name for name in ("Skill", "Write")},  # told from its commands and patches
    }

    def __init__(self) -> None:
        self._folder = user_folder("CODEX_HOME", ".codex")

    @cached_property
    def endpoint(self) -> Mapping[str, Any]:
        return read_settings(self._folder / "config.toml", _carried)

    def logins(self) -> Mapping[str, Path]:
        return {f".codex/{name}": self._folder / name for name in ("auth.json", ".env")}

    @property
    def lists_descriptions(self) -> bool:
        return self.endpoint["features"].get("omit_skill_descriptions") is False

    def check(self, options: RunnerOptions) -> None:
        if "Bash" not in options.allow_tools:
            _ = self._installation
        super().check(options)

    @cached_property
    def _installation(self) -> list[str]:
        """On Linux the sandbox must be able to read Codex itself. Only its complaint tells where that is."""
        readable: list[str] = []
        with scratch() as work:
            launch = Launch(work, None)
            while True:
                write_file(launch.home / ".codex/probe.config.toml", _toml(_confined(dict.fromkeys(readable, "read"))))
                probe = self.run(["sandbox", "-p", "probe", "-P", "trial", "--", "true"], launch)
                if readable or not (program := re.search(r"execvp (.+): No such file", probe.stderr)):
                    break
                readable = [str(Path(program[1]).parents[1])]
        if "bwrap" in probe.stderr and probe.code:
            problem = one_line(probe.stderr[-200:])
            raise InputError(f"Codex's sandbox did not start ({problem}); install bubblewrap and allow user namespaces")
        return readable

    def configure(self, launch: Launch) -> Mapping[str, str]:
        paths = {} if launch.rules is None or launch.allows("Bash") else self._access(launch)
        providers = self.endpoint.get("model_providers", {})
        keys = [each["env_key"] for each in providers.values() if "env_key" in each]
        settings = {
            **self.endpoint,
            **({"model": launch.model} if launch.model else {}),
            "model_providers": {
                name: _ONE_RETRY | each if "base_url" in each else each for name, each in providers.items()
            },
            "allow_login_shell": False,  # it would reset PATH
            "approval_policy": "never",
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "skills": {"bundled": {"enabled": False}},
            "features": dict.fromkeys(_OFF, False)
            | self.endpoint["features"]
            | {"shell_tool": launch.rules is not None},
            "web_search": "live" if launch.allows("WebSearch") else "disabled",
            "shell_environment_policy": {"exclude": [] if launch.allows("Bash") else [*credential_names(), *keys]},
            "mcp_servers": {
                name: {**server, "required": True, "default_tools_approval_mode": "approve"}
                for name, server in launch.servers.items()
            },
            **({"sandbox_mode": "danger-full-access"} if launch.allows("Bash") else _confined(paths)),
        }
        write_file(launch.home / ".codex/config.toml", _toml(settings))
        return {"CODEX_HOME": str(launch.home / ".codex"), "CODEX_ROLLOUT_TRACE_ROOT": str(launch.log)}

    def _access(self, launch: Launch) -> dict[str, str]:
        """What a command gets in Claude Code's sandbox, as a list of what is allowed. The deepest rule holds."""
        denied, shown = denied_and_shown(launch.hidden, launch.lent)
        system = [path.resolve() for path in map(Path, ("/usr", "/opt", *os.get_exec_path())) if path.is_absolute()]
        system = [path for path in system if path != path.parent and not any(map(path.is_relative_to, denied))]
        access = {
            "read": [*system, *shown, *map(Path, self._installation), launch.home / INSTALLED],
            "deny": [path for path in denied if any(map(path.is_relative_to, system))],
            "write": [launch.work, launch.work.with_name("tmp")],
        }
        return {str(path): right for right, paths in access.items() for path in paths if path.exists()}

    def arguments(self, launch: Launch) -> list[str]:
        images = [f"--image={image}" for image in launch.images]
        return ["exec", *images, "--json", "--skip-git-repo-check", *(["resume", "--last"] * launch.resume), "-"]

    def invoke(self, name: str, file: Path, prompt: str) -> str:
        """A link, since a bare `$name` cannot hold a space."""
        return f"[${file.parent.name}]({file}) {prompt}"

    def skill_in(self, event: Event) -> str:
        item = event.get("item", {})
        return _skill_read(item.get("command", ""), item.get("aggregated_output", ""))

    def read(self, finished: Finished, launch: Launch) -> Session:
        session = Session()
        for event in Stream.parse(finished.stdout).events:
            item = event.get("item", {})
            if item.get("type") == "agent_message":
                session.said.append(item["text"])
            if event["type"] != "item.completed" or item["type"] != "error":  # such an item is only a warning
                session.error = event.get("error", event).get("message", "")
        # Its output leaves out subagents, and each command that the sandbox refused. The trace has every call.
        traced = sorted(events_in(*launch.log.glob("*/trace.jsonl")), key=lambda each: each["wall_time_unix_ms"])
        started = [each["payload"] for each in traced if each["payload"]["type"] == "tool_call_started"]
        items, asked = _read_rollouts(session, launch.home / ".codex/sessions")
        written = ""
        for call in started:
            written = asked.get(call["tool_call_id"], written)
            item = items.get(call["tool_call_id"])
            session.calls += _ended(item) if item and item["type"] in _TOLD_IN_FULL else self._begun(call, written)
        session.calls += (ToolCall("WebSearch", item) for item in items.values() if item["type"] == "WebSearch")
        return session

    def _begun(self, call: Event, written: str) -> Iterator[ToolCall]:
        """The trace cuts a long input short. What the model had `written`, perhaps a script, then stands for it."""
        label, preview = call["summary"].get("label", "").rpartition(".")[2], call["summary"].get("input_preview") or ""
        given = next(iter(Stream.parse(f"{preview}\n{written}").events), {"input": written})
        name = self.tools.get(label, label)
        if label not in ("exec", "wait"):  # these only wrap other calls
            given = {"command": given.get("cmd", written)} if name == "Bash" else given
            yield ToolCall(name, given, failed=name in ("Bash", "Edit"))


def _ended(item: Event) -> Iterator[ToolCall]:
    failed = item.get("status") != "completed"
    if item["type"] == "CommandExecution":
        command, output = item["command"][-1], item.get("aggregated_output", "")
        yield ToolCall("Bash", {"command": command}, output, failed)
        if "SKILL.md" in command and (skill := _skill_read(f"{command} {item['cwd']}/SKILL.md", output)):
            yield ToolCall("Skill", {"skill": skill})
    elif item["type"] == "FileChange":
        for path, change in item["changes"].items():
            yield ToolCall("Write" if change["type"] == "add" else "Edit", {"file_path": path, **change}, failed=failed)
    else:
        name = f"mcp__{item['server']}__{item['tool']}"
        yield ToolCall(name, item["arguments"] or {}, json.dumps(item.get("result")), failed)


def _read_rollouts(session: Session, folder: Path) -> tuple[dict[str, Event], dict[str, str]]:
    """Add what reached the model. Returns the items that ended and the calls as the model wrote them, by their id."""
    items: dict[str, Event] = {}
    asked: dict[str, str] = {}
    commands: list[str] = []
    for line in events_in(*sorted(folder.rglob("*.jsonl"))):
        entry, kind = line["payload"], line["payload"].get("type", "")
        if line["type"] == "token_usage_record":
            session.tokens += entry["usage"]["total_tokens"]
            session.model = session.model or entry["model"]
        elif kind == "item_completed":
            items[entry["item"]["id"]] = entry["item"]
            commands += entry["item"].get("command", [])[-1:]
        elif kind == "message" and entry["role"] != "assistant":
            for text in _texts(entry["content"]):
                if injected := _INJECTED.match(text):
                    session.calls.append(ToolCall("Skill", {"skill": injected[1]}, text))
                    session.returned.append(session.calls[-1])
                else:
                    session.given.append(text)
        elif kind in ("function_call", "custom_tool_call"):
            asked[entry["call_id"]] = entry.get("arguments") or entry.get("input", "")
        elif kind.endswith("_call_output"):
            # A model may run several commands from one script, and gets only what that script prints.
            result = "\n".join(_texts(entry["output"]))
            session.returned.append(ToolCall("Bash", {"command": "\n".join(commands)}, result))
            commands = []
    return items, asked


def _texts(content: str | list[Event]) -> list[str]:
    return [content] if isinstance(content, str) else [block["text"] for block in content if "text" in block]


def _skill_read(command: str, output: str) -> str:
    """Codex has no tool for skills. The model loads one by printing its file."""
    found = _SKILL_FILE.search(command)
    return found[1] if found and "description:" in output else ""


def _confined(paths: Mapping[str, str]) -> dict[str, Any]:
    """No network, and no files but these and the system's own."""
    return {"default_permissions": "trial", "permissions": {"trial": {"filesystem": {":minimal": "read", **paths}}}}


def _toml(settings: Mapping[str, Any]) -> str:
    import tomlkit

    return tomlkit.dumps(settings)


def _carried(text: str) -> dict[str, Any]:
    import tomlkit

    own = tomlkit.parse(text).unwrap()
    listing = {key: value for key, value in own.get("features", {}).items() if key == "omit_skill_descriptions"}
    return {**{key: value for key, value in own.items() if _CARRIED.fullmatch(key)}, "features": listing}
