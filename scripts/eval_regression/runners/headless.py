"""What the runners that start a program share: the mock MCP servers, the conversation and the time limit."""

import json
import os
import sys
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from eval_regression.codec import encode
from eval_regression.collecting import by_key
from eval_regression.edit.programs import declared_servers
from eval_regression.runners.base import SHORTEST, Fault, PassingFault, Runner, RunnerOptions
from eval_regression.runners.claude.sandbox import case_shell
from eval_regression.runners.claude.stream import Stream, events_in
from eval_regression.runners.claude.triggers import UNUSED
from eval_regression.runners.folder import STOP_AT_THE_DECISION, TrialFolder, trial_folder
from eval_regression.suite.checks import as_tool_name
from eval_regression.suite.layout import PLUGIN_FILE
from eval_regression.suite.model import Case, Depth
from eval_regression.trial import Ending, ToolCall, Transcript, Trial, Turn, Usage
from eval_regression.versions.version import Version

# With -I, no file in the trial's folder can shadow a module. The launcher may have added to our path, so pass it on.
_START = f"import sys; sys.path[:0] = sys.argv[4:]; import {__package__}.mock_server as m; m.serve(*sys.argv[1:4])"
_LONGEST = 1800.0
_MARGIN = 4  # replayed on 22,854 pairs of public runs of one case, one run's time would have cut the other short in 6


class MockServers:
    """Those of one trial. The agent's client starts them, from the configuration that we write."""

    def __init__(self, version: Version, case: Case, folder: Path) -> None:
        """`folder` is new, and outside the agent's own."""
        self.config = folder / "mcp.json"
        self._log = folder / "calls.jsonl"
        self._servers = by_key((_real_name(version, mock.server), mock) for mock in case.mocks)
        self.tools = [f"mcp__{name}__{as_tool_name(each.name)}" for name, own in self._servers.items() for each in own]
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
        path = [str(Path(__file__).parents[2]), *filter(os.path.isabs, sys.path)]
        arguments = ["-I", "-c", _START, str(definition), str(self._log), f"mcp__{name}__", *path]
        return {"command": sys.executable, "args": arguments}


def _real_name(version: Version, server: str) -> str:
    """Claude Code puts a plugin's name before that of each server that the plugin declares."""
    if PLUGIN_FILE not in version.files or server not in map(as_tool_name, declared_servers(version)):
        return server
    plugin = version.manifest.get("name") or version.name
    return as_tool_name(f"plugin_{plugin}_{server}")


class Person:
    """Plays the `user` of a case. This one is for a runner that has no model to do that."""

    @cached_property
    def obstacle(self) -> str | None:
        return 'nobody can play its "user"; write "follow_ups" instead'

    @property
    def identity(self) -> tuple[str, ...]:
        return ()

    def reply(self, description: str, turns: Sequence[Turn]) -> tuple[str | None, Usage]:
        """The next message, or None if the person is done, and what asking cost; or a Fault."""
        return None, Usage()


@dataclass
class Conversation:
    case: Case
    person: Person
    turns: list[Turn] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    """Of the model that plays the user."""

    def __post_init__(self) -> None:
        self.waiting: str | None = self.case.prompt
        """The message that the agent is working on; None once the user is done."""

    @property
    def recorded(self) -> tuple[Turn, ...]:
        """For the transcript, where a case of one message has no turns."""
        return tuple(self.turns) if self.case.is_conversation else ()

    def answer(self, text: str, calls: int = 0) -> str | None:
        """End the turn, and return the user's next message. Whatever the agent says after the last joins that turn."""
        if self.waiting is None:
            last = self.turns.pop()
            self.turns.append(Turn(last.message, f"{last.answer}\n\n{text}".strip(), last.calls + calls))
        else:
            self.turns.append(Turn(self.waiting, text, calls))
            self.waiting = self._next_message()
        return self.waiting

    def break_off(self, text: str, calls: int = 0) -> None:
        if self.waiting is not None:
            self.turns.append(Turn(self.waiting, text, calls))
        self.waiting = None

    def _next_message(self) -> str | None:
        done = len(self.turns)
        if not self.case.user:
            return self.case.follow_ups[done - 1] if done <= len(self.case.follow_ups) else None
        if done >= (self.case.max_turns or 1):
            return None
        message, usage = self.person.reply(self.case.user, self.turns)
        self.usage = Usage.total([self.usage, usage])
        return message


class HeadlessRunner(Runner):
    def __init__(self, options: RunnerOptions, hidden: Sequence[Path] = (), person: Person | None = None) -> None:
        """In a sandbox, commands cannot read the `hidden` paths."""
        self._options, self._hidden, self._person = options, hidden, person or Person()
        self._shell = case_shell(options, hidden)
        self._times: dict[tuple[str, str], set[float]] = {}

    @abstractmethod
    def attempt(self, version: Version, case: Case, budget_usd: float | None) -> Trial: ...

    def obstacle(self, case: Case) -> str | None:
        return self._person.obstacle if case.user else None

    def run(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        self._learn(version, case, trial := self.attempt(version, case, budget_usd))
        return trial

    def recall(self, version: Version, case: Case, trial: Trial) -> bool:
        self._learn(version, case, trial)
        if trial.ending is Ending.TIMEOUT and not self._options.timeout and (trial.usage.seconds or 0) < SHORTEST:
            return False  # as with the first release's default of 300 s
        return trial.stopped_at in ("", case.deciding_skill, UNUSED if case.must_not_load else "")

    def _played_by(self, case: Case) -> tuple[str, ...]:
        return self._person.identity if case.user else ()

    @contextmanager
    def _laid_out(self, version: Version, case: Case) -> Iterator[tuple[TrialFolder, MockServers]]:
        with trial_folder(version, case, self._shell, self._options) as folder:
            yield folder, MockServers(version, case, folder.work.with_name("mocks"))

    def _timeout(self, case: Case) -> float:
        """The user's --timeout, or else a long one that shrinks once the case has been seen to finish."""
        times = self._times.get((case.file, case.id))
        return self._options.timeout or (min(max(_MARGIN * max(times), SHORTEST), _LONGEST) if times else _LONGEST)

    def _learn(self, version: Version, case: Case, trial: Trial) -> None:
        """A run with no skill says little about how long the skill takes."""
        if version.files and trial.finished and trial.usage.seconds is not None:
            self._times.setdefault((case.file, case.id), set()).add(trial.usage.seconds)


def brief_for(case: Case) -> str:
    inputs = ", ".join(fixture.path for fixture in case.fixtures[:50])
    parts = [f"The user's input files are in the working directory: {inputs}"] if inputs else []
    if case.depth is Depth.DECIDE and not case.tests_triggering:
        parts.append(STOP_AT_THE_DECISION)
    return "\n\n".join(parts)
