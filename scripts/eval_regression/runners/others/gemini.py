"""Gemini CLI. Its telemetry, written to a file and sent nowhere, holds every request."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from eval_regression.files import write_file
from eval_regression.runners.claude.stream import Event, Stream
from eval_regression.runners.others.agent import INSTALLED, Agent, Launch, Session, read_settings, user_folder
from eval_regression.runners.process import Finished
from eval_regression.trial import ToolCall

_MAX_TURNS = 100
_NOT_LOGGED_IN, _OUT_OF_TURNS = 41, 53
_LOGINS = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json", ".env")


class Gemini(Agent):
    name, title, package = "gemini", "Gemini CLI", "@google/gemini-cli@0.72.0"
    login_remedy = "set GEMINI_API_KEY, or start `gemini` and sign in"
    instructions, reads = ".gemini/GEMINI.md", ("GEMINI.md",)
    project_settings = (".gemini",)
    login_variables = r"GEMINI_(API_KEY\w*|MODEL|DEFAULT_AUTH_TYPE|CLI_CUSTOM_HEADERS|CLI_USE_COMPUTE_ADC|FORCE_\w+)"
    call_event = "tool_result"
    tools: Mapping[str, str] = {
        "activate_skill": "Skill",
        "read_file": "Read",
        "write_file": "Write",
        "replace": "Edit",
        "glob": "Glob",
        "list_directory": "Glob",
        "grep_search": "Grep",
        "run_shell_command": "Bash",
        "web_fetch": "WebFetch",
        "google_web_search": "WebSearch",
        "invoke_agent": "Agent",
    }

    def __init__(self) -> None:
        self._folder = user_folder("GEMINI_CLI_HOME", "") / ".gemini"

    @cached_property
    def endpoint(self) -> Mapping[str, Any]:
        return read_settings(self._folder / "settings.json", _carried)

    def logins(self) -> Mapping[str, Path]:
        return {f".gemini/{name}": self._folder / name for name in _LOGINS} | {".env": self._folder.with_name(".env")}

    def configure(self, launch: Launch) -> Mapping[str, str]:
        import tomlkit

        installed = launch.home / INSTALLED
        shared = [str(path) for path in installed.glob("*") if path.name != "skills"]
        settings = {
            "security": {"auth": self.endpoint["auth"]},
            "context": self.endpoint["context"] | {"includeDirectories": [str(installed)] if shared else []},
            "model": {"maxSessionTurns": _MAX_TURNS},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": True, "target": "local", "outfile": str(launch.log), "logPrompts": True},
            "general": {"enableAutoUpdate": False, "maxAttempts": 2, "plan": {"enabled": False}},
            "advanced": {"ignoreLocalEnv": True},
            "mcpServers": {name: {**server, "trust": True} for name, server in launch.servers.items()},
        }
        write_file(launch.home / ".gemini/settings.json", json.dumps(settings))
        write_file(launch.home / ".gemini/policies/trial.toml", tomlkit.dumps({"rule": list(self._policy(launch))}))
        return {"GEMINI_CLI_HOME": str(launch.home), "GEMINI_CLI_NO_RELAUNCH": "true", "GEMINI_SYSTEM_MD": "false"}

    def _policy(self, launch: Launch) -> Iterator[dict[str, Any]]:
        def rule(tools: str | list[str], allowed: bool, priority: int = 100, **more: object) -> dict[str, Any]:
            return {"toolName": tools, "decision": "allow" if allowed else "deny", "priority": priority, **more}

        if launch.rules is None:
            yield rule("*", allowed=False)
            yield rule("read_file", allowed=True, priority=200)  # `@file` skips pictures, so it must read them
            return
        yield rule("activate_skill", allowed=True)
        yield rule(["write_file", "replace"], allowed=False, argsPattern=rf'"file_path":"[^"]*home/\{INSTALLED}/')
        for tool in ("run_shell_command", "web_fetch", "google_web_search"):
            yield rule(tool, launch.allows(self.tools[tool]), allowRedirection=True)
        if launch.commands:
            yield rule("run_shell_command", allowed=True, priority=200, commandPrefix=launch.commands)

    def arguments(self, launch: Launch) -> list[str]:
        model, images = launch.model or self.endpoint["model"], ", ".join(image.name for image in launch.images)
        return [
            *("--output-format", "stream-json", "--skip-trust", "--approval-mode", "auto_edit"),
            *([f"--model={model}"] if model else []),
            *(["--resume", "latest"] if launch.resume else []),
            *(["--prompt", f"First look at {images} with read_file."] if images else []),
        ]

    def skill_in(self, event: Event) -> str:
        return str(event["parameters"].get("name")) if event.get("tool_name") == "activate_skill" else ""

    def read(self, finished: Finished, launch: Launch) -> Session:
        session, text = Session(), ""
        for event in Stream.parse(finished.stdout).events:
            if event["type"] == "message" and event["role"] == "assistant":
                text += event["content"]
            elif event["type"] == "tool_use" and text:
                session.said, text = [*session.said, text], ""
            elif event.get("status") == "error" and event["type"] == "result" and finished.code != _OUT_OF_TURNS:
                # The message lacks the HTTP status. The exit code is that status, modulo 256.
                status = f"status {finished.code + 256}: " if finished.code >= 400 % 256 else ""
                session.error = status + event.get("error", {}).get("message", "it failed")
        session.said += [text] if text else []
        if finished.code == _NOT_LOGGED_IN:
            session.error = "not logged in: " + finished.stderr.strip().rpartition("\n")[2]
        self._read_log(session, launch.log.read_text("utf-8", "replace") if launch.log.exists() else "")
        if sum(call.name == "Read" and not call.failed for call in session.calls) < len(launch.images):
            session.error = session.error or "the model did not look at the pictures; try another --judge-model"
        return session

    def _read_log(self, session: Session, log: str) -> None:
        parts: list[Event] = []
        for entry in log_entries(log):
            if entry["event.name"] == "gemini_cli.api_response":
                session.tokens += entry["total_token_count"]
                session.model = entry["model"] if entry.get("role") == "main" else session.model
            session.given += (each["content"] for each in json.loads(entry.get("gen_ai.system_instructions", "[]")))
            for content in json.loads(entry.get("request_text", "[]")):
                parts += (part for part in content.get("parts", ()) if content["role"] == "user" or "text" not in part)
        # Each request repeats those before it.
        session.given = list(dict.fromkeys([*session.given, *(part["text"] for part in parts if "text" in part)]))
        asked = {part["functionCall"].get("id"): part["functionCall"] for part in parts if "functionCall" in part}
        answers = {it["functionResponse"].get("id"): it["functionResponse"] for it in parts if "functionResponse" in it}
        for key, call in asked.items():
            response, name = answers.get(key, {}).get("response", {}), self.tools.get(call["name"], call["name"])
            arguments = {"skill": call["args"].get("name")} if name == "Skill" else call.get("args", {})
            result = str(response.get("output") or response.get("error", ""))
            session.calls.append(ToolCall(name, arguments, result, failed="output" not in response))
        session.returned = list(session.calls)


def log_entries(log: str) -> Iterator[Event]:
    """The log is a run of indented JSON objects, the last of which may be torn."""
    for text in re.split(r"^(?=\{$)", log, flags=re.MULTILINE):
        with suppress(ValueError):
            if "event.name" in (attributes := json.loads(text).get("attributes", {})):
                yield attributes


def _carried(text: str) -> dict[str, Any]:
    import json5

    own = json5.loads(text or "{}")
    model, names = own.get("model", {}), own.get("context", {}).get("fileName")
    by_key = {"selectedType": "gemini-api-key"} if os.environ.get("GEMINI_API_KEY") else {}
    return {
        "auth": own.get("security", {}).get("auth", by_key),
        "model": model if isinstance(model, str) else model.get("name"),
        "context": {"fileName": ["GEMINI.md", *([names] if isinstance(names, str) else names or ())]},
    }
