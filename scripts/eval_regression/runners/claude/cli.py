"""The `claude` program: finding it, and starting it isolated."""

import json
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from eval_regression.config import endpoint_settings, endpoint_variables
from eval_regression.messages import InputError, one_line
from eval_regression.runners import base
from eval_regression.runners.base import FatalFault, Fault, FaultKinds, PassingFault, RateLimited
from eval_regression.runners.claude.stream import Event, Stream
from eval_regression.runners.process import Finished, Listener, run_process, scratch
from eval_regression.trial import Ending, Usage

_OWN = re.compile(
    r"""CLAUDE\w* | OTEL_\w+ | (BASH|MCP|TASK)_\w*(TIMEOUT|OUTPUT)\w* | MAX_(MCP_OUTPUT|STRUCTURED_OUTPUT)_\w+
    | DISABLE_(\w*COMPACT|INTERLEAVED_THINKING) | ENABLE_TOOL_SEARCH | SLASH_COMMAND_\w+""",
    re.VERBOSE,
)
_CONNECTS = re.compile(
    r"""CLAUDE_CODE_(USE_(ANTHROPIC_\w+|BEDROCK|FOUNDRY|GATEWAY\w*|MANTLE|VERTEX) | \w*(AUTH|API_KEY|CERT|PROXY)\w*
    | CLIENT_KEY\w* | \w*(GATEWAY|CRED)\w* | DISABLE_NONESSENTIAL_TRAFFIC | GIT_BASH_PATH | TMPDIR)
    | CLAUDE_\w*CONFIG_DIR""",
    re.VERBOSE,
)
"""They say where prompts go, how to log in, and where things are on this machine."""
_TUNES_THE_MODEL = re.compile(
    r"""CLAUDE_CODE_(EFFORT_LEVEL|SUBAGENT_MODEL|EXTRA_BODY|MAX_OUTPUT_TOKENS|DISABLE_EXPERIMENTAL_BETAS)
    | MAX_THINKING_TOKENS | ANTHROPIC_(BETAS|DEFAULT_\w+_MODEL(_SUPPORTED_CAPABILITIES)?|SMALL_FAST_MODEL)""",
    re.VERBOSE,
)
LOGIN_REMEDY = "run `claude auth login`, or set ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN"
_KINDS: FaultKinds = (
    # After these two openings come the server's own words, which may sound like any of the others.
    (r"Request rejected \(429\)|temporarily limiting requests", RateLimited, ""),
    (r"authentication_failed|auth_failed|not logged in|invalid api key|\b401\b", FatalFault, LOGIN_REMEDY),
    (r"billing_error|credit balance", FatalFault, "add credit to the account"),
    (r"(hit|reached) your .*limit|usage limit|limit.* resets", FatalFault, "wait until your plan's limit resets"),
    (r"model_not_found|issue with the selected model", FatalFault, "check --model and --judge-model"),
    (r"rate.?limit|overloaded|\b[45]29\b", RateLimited, ""),
    (r"server_error|connect|socket|timed out|\b5\d\d\b", PassingFault, ""),
)
_GAVE_UP = re.compile(r"max_turns|max_output_tokens")
DEFAULT_MODEL = "sonnet"
DEFAULT_JUDGE_MODEL = "sonnet"
_PROBE_SECONDS = 60
_UPDATE = "update it with `claude update`"
_NEWEST_FLAG = "--restricted"
_TAKE_A_FILE_TOO = ("--system-prompt", "--append-system-prompt")
_STREAMING = ("-p", "--output-format", "stream-json", "--verbose", "--input-format", "stream-json")
_ISOLATED = (*_STREAMING, "--strict-mcp-config", "--no-session-persistence")
_SETTINGS = {
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_MAX_RETRIES": "1",  # its own ten retries take three minutes, even on a wrong key
}


def _is_inherited(name: str) -> bool:
    """Any other of Claude Code's own variables could change a trial without changing its key."""
    return not _OWN.fullmatch(name) or bool(_CONNECTS.fullmatch(name) or _TUNES_THE_MODEL.fullmatch(name))


def fault_for(error: str, usage: Usage | None = None) -> Fault:
    return base.classified(_KINDS, error, one_line(error, 300), usage)


def ending_of(stream: Stream, finished: Finished, timeout: float) -> tuple[Ending, str]:
    """How the agent's work ended; raises a Fault where the version is not to blame."""
    usage = stream.usage(finished.seconds)
    if finished.timed_out and stream.retrying:
        raise fault_for(f"timed out while the API kept failing ({stream.retrying})", usage)
    if finished.timed_out:
        return Ending.TIMEOUT, base.timeout_problem(timeout)
    if not stream.result:
        return Ending.CRASHED, f"claude exited with {finished.code}: {one_line(finished.stderr, 300) or 'no message'}"
    if _GAVE_UP.match(stream.error):
        return Ending.CRASHED, one_line(stream.error, 300)
    if stream.error:
        raise fault_for(stream.error, usage)
    if stream.result.get("subagent_stats", {}).get("failed"):
        raise fault_for("server_error: a subagent of the trial failed", usage)
    return Ending.FINISHED, ""


_lock = threading.Lock()
_users: list[Path] = []


@contextmanager
def private_folder() -> Iterator[Path]:
    """All who need it at one time get the same, since a sandbox cannot hide a folder that is made later."""
    with _lock:
        folder = _users[0] if _users else Path(tempfile.mkdtemp(prefix="claude-launch-"))
        _users.append(folder)
    try:
        yield folder
    finally:
        with _lock:
            _users.pop()
            if not _users:
                shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True)
class Extras:
    settings: Mapping[str, object] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    sources: str = ""
    """Whose settings and memory files it loads."""
    user: Listener | None = None
    opening: str = ""

    def __or__(self, other: "Extras") -> "Extras":
        """The conversation, if there is one, stays that of the left side."""
        settings, variables = {**self.settings, **other.settings}, {**self.variables, **other.variables}
        return replace(self, settings=settings, variables=variables, sources=self.sources or other.sources)


_NONE = Extras()


class ClaudeCli:
    def __init__(self, path: str | None = None) -> None:
        found = shutil.which(path or os.environ.get("CLAUDE_CODE_EXECPATH") or "claude")
        if found is None:
            remedy = "install Claude Code, name it with --claude PATH, or run another agent with --command"
            raise InputError(f"{path or 'claude'} was not found; {remedy}")
        self.path = str(Path(found).absolute())
        self._models: dict[str, str] = {}

    @cached_property
    def version(self) -> str:
        return self._ask("--version").stdout.partition(" ")[0]

    @cached_property
    def tuning(self) -> list[str]:
        return model_tuning()

    def require_recent(self) -> None:
        """Trying the newest of our flags is surer than a version number, which a wrapper may change."""
        self.probe([_NEWEST_FLAG])

    def require_login(self) -> None:
        """Fail early when there are no credentials at all. Only a model call can tell whether they are good."""
        if self._ask("auth", "status").code != 0:
            self.require_recent()  # an old one has no such command
            raise InputError(f"{self.path} is not logged in; {LOGIN_REMEDY}")

    def endpoint(self) -> str:
        """Where a trial's prompts go, and how it logs in, with no secret in it."""
        environment = self.environment()
        try:
            status = json.loads(self._ask("auth", "status").stdout)
        except ValueError:
            status = {}
        provider = status.get("apiProvider", "firstParty")
        name = "ANTHROPIC_BASE_URL" if provider == "firstParty" else f"ANTHROPIC_{provider.upper()}_BASE_URL"
        host = urlsplit(environment.get(name, "")).netloc.rpartition("@")[2]
        place = host or ("api.anthropic.com" if provider == "firstParty" else provider)
        source = " (from your settings.json)" if name in endpoint_variables() else ""
        return f"{place}{source}, logged in by {status.get('apiKeySource') or status.get('authMethod', 'none')}"

    def resolve_model(self, model: str) -> str:
        """The id that an alias such as `sonnet` stands for today."""
        if model not in self._models:
            self._models[model] = str(self.probe([_NEWEST_FLAG, "--model", model])["model"])
        return self._models[model]

    def probe(self, arguments: Sequence[str]) -> Event:
        """What Claude Code loads with these arguments. `/cost` is answered locally, so this is free."""
        stream, finished = self.prompt("/cost", arguments, None, _PROBE_SECONDS)
        if not stream.init:
            problem = one_line(finished.stderr, 300) or "no output"
            trouble = "is too old" if "unknown option" in problem else "did not start"
            raise InputError(f"Claude Code at {self.path} {trouble} ({problem}); {_UPDATE}")
        return stream.init

    def prompt(
        self,
        text: str | list[Event],
        arguments: Sequence[str],
        cwd: Path | None,
        timeout: float,
        extras: Extras = _NONE,
    ) -> tuple[Stream, Finished]:
        """Send one message to a session with none of the user's settings or memory, in `cwd` or an empty folder."""
        message, environment = extras.opening + user_message(text), {**self.environment(), **extras.variables}
        with private_folder() as private, tempfile.TemporaryDirectory(dir=private) as folder, scratch() as empty:
            settings = Path(folder, "settings.json")  # it may hold a secret, which `ps` would show in an argument
            settings.write_text(json.dumps({**endpoint_settings(), **extras.settings}))
            own = ("--setting-sources", extras.sources, "--settings", str(settings))
            command = [self.path, *_ISOLATED, *own, *on_one_line(arguments, Path(folder))]
            cwd = cwd or empty
            done = self._start(command, environment, cwd=cwd, stdin=message, timeout=timeout, listener=extras.user)
        return Stream.parse(done.stdout), done

    def _start(self, command: list[str], environment: dict[str, str], **options: Any) -> Finished:
        return run_process(command, env=environment, **options)

    @staticmethod
    def environment(staged: Path | None = None) -> dict[str, str]:
        """Ours with the user's endpoint, with only those of Claude Code's variables that a trial needs."""
        # The plugins of a session that we run in are on PATH, and would shadow the staged version's own programs.
        folders = [folder for folder in os.get_exec_path() if not (Path(folder).parent / ".claude-plugin").is_dir()]
        # The sandbox shows a toolchain in the home folder, but not a link to it.
        folders = [os.path.realpath(folder) if Path(folder).is_absolute() else folder for folder in folders]
        if staged and (staged / "bin").is_dir():
            folders.insert(0, str(staged / "bin"))
        inherited = {name: value for name, value in os.environ.items() if _is_inherited(name)}
        return {**inherited, **endpoint_variables(), **_SETTINGS, "PATH": os.pathsep.join(folders)}

    def _ask(self, *arguments: str) -> Finished:
        with scratch() as folder:
            return run_process([self.path, *arguments], cwd=folder, env=self.environment(), timeout=_PROBE_SECONDS)


def model_tuning() -> list[str]:
    """The variables that Claude Code is started with and that change what a model does, such as its effort."""
    variables = ClaudeCli.environment().items()
    return sorted(f"{name}={value}" for name, value in variables if value and _TUNES_THE_MODEL.fullmatch(name))


def user_message(content: object) -> str:
    return json.dumps({"type": "user", "message": {"role": "user", "content": content}}) + "\n"


def on_one_line(arguments: Sequence[str], folder: Path) -> list[str]:
    """On Windows, `claude.cmd` drops all that follows a line break. So system prompts go into files in `folder`."""
    words = list(arguments)
    for index, word in enumerate(words):
        if word in _TAKE_A_FILE_TOO:
            file = folder / word.removeprefix("--")
            file.write_bytes(words[index + 1].encode(errors="replace"))
            words[index : index + 2] = f"{word}-file", str(file)
        elif "\n" in word or "\r" in word:
            raise FatalFault(f"{word!r} holds a line break, which Claude Code cannot be given; put it on one line")
    return words
