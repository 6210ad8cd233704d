"""OpenCode. A small plugin of ours logs its requests, and ends the retries that it would make in silence."""

import json
import os
import re
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from eval_regression.files import write_file
from eval_regression.messages import InputError, one_line
from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.claude.stream import Event, Stream, events_in
from eval_regression.runners.others.agent import INSTALLED, Agent, Launch, Session, read_settings, user_folder
from eval_regression.runners.process import Finished, scratch
from eval_regression.trial import ToolCall
from eval_regression.versions.git import run_git

_CARRIED = ("model", "enabled_providers", "disabled_providers")
_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")
_FIELDS = {"filePath": "file_path", "oldString": "old_string", "newString": "new_string"}
_NOTHING_TO_INSTALL = json.dumps({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}})
"""Without this lock file, it downloads that package into every new home."""


class OpenCode(Agent):
    name, title, package = "opencode", "OpenCode", "opencode-ai@1.19.5"
    login_remedy = "run `opencode auth login`, or set the provider's API key"
    instructions, reads = ".config/opencode/AGENTS.md", ("AGENTS.md", "CLAUDE.md")
    project_settings = (".opencode", "opencode.json", "opencode.jsonc")
    login_variables = r"OPENCODE_(\w*(KEY|TOKEN)|AUTH_CONTENT|MODELS_PATH|GIT_BASH_PATH|DISABLE_DEFAULT_PLUGINS)"
    call_event = "tool_use"
    tools: Mapping[str, str] = {
        **{name.lower(): name for name in ("Skill", "Read", "Write", "Edit", "Glob", "Grep", "Bash")},
        "apply_patch": "Edit",
        "webfetch": "WebFetch",
        "websearch": "WebSearch",
        "task": "Agent",
    }

    @cached_property
    def endpoint(self) -> Mapping[str, Any]:
        folder = user_folder("XDG_CONFIG_HOME", ".config") / "opencode"
        files = [folder / name for name in ("config.json", "opencode.json", "opencode.jsonc")]
        files += map(Path, filter(None, [os.environ.get("OPENCODE_CONFIG")]))
        layers = [read_settings(file, partial(_carried, file.parent)) for file in files]
        try:
            layers.append(_carried(Path(), os.environ.get("OPENCODE_CONFIG_CONTENT", "")))
        except ValueError as error:
            raise InputError(f"OPENCODE_CONFIG_CONTENT: {error}; mend it, or unset it") from None
        providers = {name: each for layer in layers for name, each in layer["provider"].items()}
        return {key: value for layer in layers for key, value in layer.items()} | {"provider": providers}

    def logins(self) -> Mapping[str, Path]:
        """Its cache holds the list of models, the providers' packages and ripgrep."""
        data, cache = user_folder("XDG_DATA_HOME", ".local/share"), user_folder("XDG_CACHE_HOME", ".cache")
        return {".local/share/opencode/auth.json": data / "opencode/auth.json", ".cache/opencode": cache / "opencode"}

    def check(self, options: RunnerOptions) -> None:
        super().check(options)
        self._details(options.model)

    def budget_problem(self, model: str | None) -> str:
        return "" if self._details(model).get("cost", {}).get("output") else super().budget_problem(model)

    def _details(self, model: str | None) -> Event:
        """With no model named, it would pick a provider by itself, perhaps one that the user never chose."""
        if not (model := model or self.endpoint.get("model")):
            raise InputError("OpenCode has no model set; pass --model PROVIDER/MODEL, as `opencode models` lists them")
        if not (found := re.search(rf"^{re.escape(model)}\r?\n(.*?^\}})", self._models, re.MULTILINE | re.DOTALL)):
            raise InputError(f"OpenCode has no model {model}; see `opencode models`, or {self.login_remedy}")
        return dict(json.loads(found[1]))

    @cached_property
    def _models(self) -> str:
        with scratch() as work:
            finished = self.run(["models", "--verbose"], Launch(work, None))
        if finished.code:
            raise InputError(f"`opencode models` failed ({one_line(finished.stderr[-300:])}); check its config file")
        return finished.stdout

    def configure(self, launch: Launch) -> Mapping[str, str]:
        folder = launch.home / ".config/opencode"
        settings = {
            **self.endpoint,
            **({"model": launch.model} if launch.model else {}),
            **dict.fromkeys(("snapshot", "formatter", "lsp"), False),
            "share": "disabled",
            "plugin": [Path(__file__).with_name("opencode_log.js").as_uri()],
            "permission": self._permissions(launch),
            "mcp": {
                name: {"type": "local", "command": [server["command"], *server["args"]]}
                for name, server in launch.servers.items()
            },
        }
        write_file(folder / "opencode.json", json.dumps(settings))
        write_file(folder / "package-lock.json", _NOTHING_TO_INSTALL)
        (folder / "node_modules").mkdir(exist_ok=True)
        if not (launch.work / ".git").exists():  # outside a repository, it loads from every folder above
            run_git(launch.work, "init", "--template=")
        return {"EVAL_OPENCODE_LOG": str(launch.log), **{f"OPENCODE_DISABLE_{name}": "1" for name in _OFF}}

    def _permissions(self, launch: Launch) -> dict[str, Any]:
        """The last rule that matches decides. Nothing is left to ask about, since a refusal ends its turn."""
        if launch.rules is None:
            return {"*": "deny"}
        granted = [own for own, ours in self.tools.items() if launch.allows(ours)]
        mocks = [f"{name}_*" for name in launch.servers]
        return {
            "*": "deny",
            "edit": {"*": "allow", "../*": "deny"},
            "bash": {"*": "deny", **{f"{prefix} *": "allow" for prefix in launch.commands}},
            "external_directory": {
                "*": "allow" if launch.allows("Bash") else "deny",
                **{str(path / "*"): "allow" for path in (launch.home / INSTALLED, *launch.lent)},
            },
            **dict.fromkeys(("read", "glob", "grep", "skill", "task", "todowrite", *mocks), "allow"),
            **{tool: "allow" for tool in granted if tool in ("bash", "webfetch", "websearch")},
        }

    def arguments(self, launch: Launch) -> list[str]:
        images = [f"--file={image}" for image in launch.images]
        return ["run", "--format", "json", *images, "--continue" if launch.resume else "--title=trial"]

    def skill_in(self, event: Event) -> str:
        part = event.get("part", {})
        loaded = part.get("tool") == "skill" and part["state"]["status"] == "completed"
        return str(part["state"]["input"].get("name")) if loaded else ""

    def read(self, finished: Finished, launch: Launch) -> Session:
        session = Session()
        for event in Stream.parse(finished.stdout).events:
            if event["type"] == "text":
                session.said.append(event["part"]["text"])
            elif event["type"] == "error":
                details = event["error"].get("data", {})
                session.error = f"{details.get('statusCode', event['error']['name'])}: {details.get('message')}"
        for entry in events_in(launch.log):
            session.model = session.model or entry.get("model")
            session.error = entry.get("error", session.error)
            session.given += [entry["given"]] if "given" in entry else []
            if (part := entry.get("ended", {})).get("type") == "step-finish":
                session.tokens += part["tokens"].get("total", 0)
                session.cost_usd += part["cost"]
            elif part:
                session.calls.append(self._call(part))
            session.returned += [self._call(entry["returned"])] if "returned" in entry else []
        if any(call.failed and "ripgrep execution failed" in call.result for call in session.calls):
            session.error = "it cannot load a skill or search without ripgrep; install `rg`"
        return session

    def _call(self, part: Event) -> ToolCall:
        state, name = part["state"], self.tools.get(part["tool"], part["tool"])
        fields = {"name": "skill"} if name == "Skill" else _FIELDS
        given = {fields.get(key, key): value for key, value in state["input"].items()}
        return ToolCall(name, given, state.get("output") or state.get("error", ""), state["status"] != "completed")


def _carried(folder: Path, text: str) -> dict[str, Any]:
    """A `{file:PATH}` must mean the same from a trial's home."""
    import json5

    def absolute(found: re.Match[str]) -> str:
        return f"{{file:{(folder / Path(found[1]).expanduser()).absolute().as_posix()}}}"

    own = json5.loads(re.sub(r"\{file:([^}]+)\}", absolute, text or "{}"))
    return {key: own[key] for key in _CARRIED if key in own} | {"provider": dict(own.get("provider", {}))}
