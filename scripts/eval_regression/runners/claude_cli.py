"""The `claude` program: finding it, and starting it isolated."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from eval_regression.config import claude_folder
from eval_regression.errors import InputError
from eval_regression.runners.faults import LOGIN_REMEDY
from eval_regression.runners.process import Finished, run_process
from eval_regression.runners.stream import Event, Stream
from eval_regression.text import one_line

DEFAULT_MODEL = "sonnet"
DEFAULT_JUDGE_MODEL = "sonnet"

_PROBE_SECONDS = 60
_ISOLATED = (
    *("-p", "--output-format", "stream-json", "--verbose", "--input-format", "stream-json"),
    *("--setting-sources", "", "--strict-mcp-config", "--no-session-persistence"),
)
_SETTINGS = {
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_MAX_RETRIES": "1",  # its own ten retries take three minutes, even on a wrong key
}
_OUTER_SESSION = re.compile(
    r"CLAUDECODE|CLAUDE_(PID|EFFORT|PROJECT_DIR|CODE_(CHILD_\w+|SESSION_ID|ENTRYPOINT|MESSAGING_\w+))"
)


class NotLoggedIn(InputError):
    """`claude` has no credentials. A session that logged in by token does not hand it to its Bash tool."""


class ClaudeCli:
    def __init__(self, path: str | None = None) -> None:
        found = shutil.which(path or os.environ.get("CLAUDE_CODE_EXECPATH") or "claude")
        if found is None:
            raise InputError(
                f"{path or 'claude'} was not found; install Claude Code, name it with --claude PATH, "
                "or run another agent with --command"
            )
        self.path = str(Path(found).absolute())
        self._models: dict[str, str] = {}

    @cached_property
    def version(self) -> str:
        return self._ask("--version").stdout.partition(" ")[0]

    def require_login(self) -> None:
        """Fail early when there are no credentials at all. Only a model call can tell whether they are good."""
        if self._ask("auth", "status").code != 0:
            raise NotLoggedIn(f"{self.path} is not logged in; {LOGIN_REMEDY}")

    def resolve_model(self, model: str) -> str:
        """The id that an alias such as `sonnet` stands for today."""
        if model not in self._models:
            self._models[model] = str(self.probe(["--model", model])["model"])
        return self._models[model]

    def probe(self, arguments: Sequence[str]) -> Event:
        """What Claude Code loads with these arguments. `/cost` is answered locally, so this is free."""
        with tempfile.TemporaryDirectory() as folder:
            stream, finished = self.prompt("/cost", arguments, Path(folder), _PROBE_SECONDS)
        if not stream.init:
            problem = one_line(finished.stderr, 300) or "no output"
            raise InputError(f"{self.path} did not start ({problem}); update Claude Code with `claude update`")
        return stream.init

    def prompt(
        self,
        text: str,
        arguments: Sequence[str],
        cwd: Path,
        timeout: float,
        staged: Path | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> tuple[Stream, Finished]:
        """Send one message to a session that sees none of the user's settings, skills or memory."""
        message = json.dumps({"type": "user", "message": {"role": "user", "content": text}}) + "\n"
        command = [self.path, *_ISOLATED, "--settings", json.dumps({**self._login, **(settings or {})}), *arguments]
        finished = run_process(command, cwd=cwd, env=self.environment(staged), stdin=message, timeout=timeout)
        return Stream.parse(finished.stdout), finished

    def environment(self, staged: Path | None = None) -> dict[str, str]:
        """Ours, less the marks of a Claude Code session that we may be running in."""
        environment = {name: value for name, value in os.environ.items() if not _OUTER_SESSION.fullmatch(name)}
        # That session's plugins are on PATH, and would shadow the staged version's own programs.
        folders = [folder for folder in os.get_exec_path() if not (Path(folder).parent / ".claude-plugin").is_dir()]
        if staged and (staged / "bin").is_dir():
            folders.insert(0, str(staged / "bin"))
        return {**environment, **_SETTINGS, "PATH": os.pathsep.join(folders)}

    @cached_property
    def _login(self) -> dict[str, object]:
        """Isolation drops the user's settings, but the one that logs them in has to stay."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            return {"apiKeyHelper": json.loads((claude_folder() / "settings.json").read_bytes())["apiKeyHelper"]}
        return {}

    def _ask(self, *arguments: str) -> Finished:
        with tempfile.TemporaryDirectory() as folder:
            return run_process(
                [self.path, *arguments], cwd=Path(folder), env=self.environment(), timeout=_PROBE_SECONDS
            )
