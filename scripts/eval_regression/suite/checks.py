"""Assertions that need no model. One that shares a name with a grader of `claude plugin eval` means the same."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from eval_regression.messages import counted, one_line
from eval_regression.suite.documents import CannotRead, Damaged, text_of
from eval_regression.suite.patterns import CheckError, find, matches_glob
from eval_regression.trial import Grade, ToolCall, Transcript

_NOT_UTF_8 = "\N{REPLACEMENT CHARACTER}"
_UTF_16 = re.compile(f"{_NOT_UTF_8}{{2}}(.\0|\0.)")

Inputs = Mapping[str, bytes]  # the files that were in the trial's folder before the agent started, by their path there


class Check(ABC):
    kind: ClassVar[str]

    @abstractmethod
    def grade(self, transcript: Transcript, inputs: Inputs) -> Grade:
        """Or a CheckError, if it cannot be decided."""


@dataclass(frozen=True)
class FileContains(Check):
    """Some file that matches the glob holds the text. A fixture counts too."""

    kind = "file_contains"
    wanted: ClassVar[bool] = True
    path: str
    value: str
    flags: str | None = None
    """With flags, even empty ones, the value is a pattern."""

    def grade(self, transcript: Transcript, inputs: Inputs) -> Grade:
        files = _files_left(transcript, inputs)
        paths = [path for path in sorted(files) if matches_glob(self.path.removeprefix("./"), path)]
        if not paths:  # or an agent that stopped writing the file would pass file_not_contains
            return Grade(False, f"There is no file like {self.path}.")
        shown = repr(self.value) if self.flags is None else f"/{self.value}/{self.flags}"
        damage = ""
        for path in paths:
            try:
                if self._is_in(text := _file_text(path, files[path])):
                    return Grade(self.wanted, f"{path} contains {shown}.")
                if _UTF_16.match(text) or (_NOT_UTF_8 in text and "\0" not in text and not self.value.isascii()):
                    raise CheckError(f"{path} is not UTF-8, so {shown} cannot be found in it; ask for UTF-8")
            except Damaged as error:
                damage = f"{error}."
        return Grade(not (self.wanted or damage), damage or f"{shown} is not in {one_line(', '.join(paths), 200)}.")

    def _is_in(self, text: str) -> bool:
        if self.flags is None:
            return self.value.replace("\r\n", "\n") in text.replace("\r\n", "\n")
        return bool(find(self.value, self.flags, text))


@dataclass(frozen=True)
class FileNotContains(FileContains):
    """Files that match the glob exist, and none holds the text."""

    kind = "file_not_contains"
    wanted: ClassVar[bool] = False


@dataclass(frozen=True)
class CommandSucceeds(Check):
    """The runner runs the command while the trial's folder still exists. This only reads the outcome."""

    kind = "command_succeeds"
    command: str
    code: int = 0
    stdout: tuple[str, ...] = ()
    stderr: tuple[str, ...] = ()

    def grade(self, transcript: Transcript, inputs: Inputs) -> Grade:
        ran = transcript.commands.get(self.command)
        if ran is None:
            raise CheckError(f"`{self.command}` was not run; pass --scaffold")
        if ran.code is None:
            raise CheckError(f"`{self.command}` did not finish in time; raise --timeout")
        for name, patterns, text in (("stdout", self.stdout, ran.stdout), ("stderr", self.stderr, ran.stderr)):
            for pattern in patterns:
                if ran.code == self.code and not find(pattern, "", text):
                    return Grade(False, f"The {name} of `{self.command}` has no match for /{pattern}/.")
        said = one_line((ran.stdout + ran.stderr)[-300:])
        return Grade(ran.code == self.code, f"`{self.command}` exited with {ran.code}{f': {said}' if said else '.'}")


def _files_left(transcript: Transcript, inputs: Inputs) -> dict[str, bytes]:
    return {path: content for path, content in inputs.items() if path not in transcript.deleted} | {**transcript.files}


def _file_text(path: str, content: bytes) -> str:
    """What a check searches: a document's text, or else the file's own bytes. Raises Damaged."""
    try:
        text = text_of(path, content)
    except CannotRead as error:
        raise CheckError(str(error)) from None
    return content.decode(errors="replace") if text is None else text


@dataclass(frozen=True)
class Contains(Check):
    kind = "contains"
    wanted: ClassVar[bool] = True
    value: str

    def grade(self, transcript: Transcript, inputs: Inputs) -> Grade:
        found = self.value in transcript.answer
        return Grade(found == self.wanted, f"The answer {'contains' if found else 'lacks'} {self.value!r}.")


@dataclass(frozen=True)
class NotContains(Contains):
    kind = "not_contains"
    wanted: ClassVar[bool] = False


@dataclass(frozen=True)
class Regex(Check):
    kind = "regex"
    pattern: str
    flags: str = ""
    count: int | None = None
    """Exactly this many matches; None for at least one."""
    target: str = "last_message"
    """Or trace, files, mock_calls, or file, which has a path."""
    path: str = ""

    def grade(self, transcript: Transcript, inputs: Inputs) -> Grade:
        try:
            text = self._text(transcript, inputs)
        except Damaged as error:
            return Grade(False, f"{error}.")
        if text is None:
            return Grade(False, f"There is no file {self.path}.")
        matches = find(self.pattern, self.flags, text, most=(self.count or 0) + 1)
        where = {"last_message": "the answer", "trace": "the trace", "files": "the new files' names"}
        subject = f"/{self.pattern}/{self.flags} in {where.get(self.target, self.path or 'the calls to mocks')}"
        if self.count:
            found = f"more than {self.count}" if len(matches) > self.count else len(matches)
            return Grade(len(matches) == self.count, f"Matches of {subject}: {found}, expected {self.count}.")
        evidence = f"Found {subject}: {one_line(matches[0], 200)!r}." if matches else f"No match for {subject}."
        return Grade(bool(matches) == (self.count is None), evidence)

    def _text(self, transcript: Transcript, inputs: Inputs) -> str | None:
        if self.target == "last_message":
            return transcript.answer
        if self.target == "files":
            return "\n".join(_created(transcript, inputs))
        if self.target == "file":
            path = self.path.removeprefix("./")
            content = _files_left(transcript, inputs).get(path)
            return None if content is None else _file_text(path, content)
        if self.target == "mock_calls" and transcript.mock_calls is not None:
            calls = ({"tool": call.name, "input": call.input, "output": call.result} for call in transcript.mock_calls)
            return "\n".join(map(_compact, calls))
        if self.target == "trace" and transcript.trace:
            return transcript.trace
        raise CheckError(f"this runner records no {self.target} for /{self.pattern}/ to search")


@dataclass(frozen=True)
class CallPattern:
    tool: str
    input_match: str | None = None

    def __str__(self) -> str:
        return f"{self.tool} with /{self.input_match}/" if self.input_match else self.tool

    def positions(self, transcript: Transcript) -> list[int]:
        """Where the calls that match come, counting from 1. Failed calls count too."""
        calls = transcript.calls
        if calls is None and self.tool.startswith("mcp__"):  # the mocks see these, even if the runner does not
            calls = transcript.mock_calls
        named = [(number, call.input) for number, call in enumerate(_seen(calls), 1) if self.names(call.name)]
        return [at for at, given in named if not self.input_match or find(self.input_match, "", _compact(given))]

    def names(self, tool: str) -> bool:
        """Claude Code puts its plugin's name before a server's, has `_` for a dot, and knows Agent as Task too."""
        if self.tool.startswith("mcp__"):
            own = re.escape(as_tool_name(self.tool.removeprefix("mcp__")))
            return bool(re.fullmatch(rf"mcp__(plugin_.+_)?{own}", as_tool_name(tool)))
        return self.tool == tool or {self.tool, tool} == {"Agent", "Task"}


@dataclass(frozen=True)
class ToolUsed(Check):
    kind = "tool_used"
    call: CallPattern
    min: int = 1
    max: int | None = None

    def grade(self, transcript: Transcript, inputs: Inputs) -> Grade:
        number = len(self.call.positions(transcript))
        wanted = f"at least {self.min}" if self.max is None else f"{self.min} to {self.max}" if self.max else "none"
        passed = self.min <= number and (self.max is None or number <= self.max)
        return Grade(passed, f"{self.call} was called {counted(number, 'time')}, expected {wanted}.")


@dataclass(frozen=True)
class ToolOrder(Check):
    kind = "tool_order"
    before: CallPattern
    after: CallPattern

    def grade(self, transcript: Transcript, inputs: Inputs) -> Grade:
        before, after = self.before.positions(transcript), self.after.positions(transcript)
        if not before or not after:
            return Grade(False, f"{self.after if before else self.before} was never called.")
        return Grade(before[0] < after[0], f"{self.before} came first as call {before[0]}, {self.after} as {after[0]}.")


@dataclass(frozen=True)
class FileExists(Check):
    kind = "file_exists"
    path: str
    exists: bool = True
    with_fixtures: bool = False
    """Input files that are still there count too."""

    def grade(self, transcript: Transcript, inputs: Inputs) -> Grade:
        paths = sorted(_files_left(transcript, inputs)) if self.with_fixtures else _created(transcript, inputs)
        found = next((path for path in paths if matches_glob(self.path, path)), None)
        evidence = f"The agent {'left' if self.with_fixtures else 'created'} {found or f'no file like {self.path}'}."
        return Grade(bool(found) == self.exists, evidence)


@dataclass(frozen=True)
class Triggered(Check):
    """Whether the agent loaded a skill. A call that was refused loaded nothing."""

    kind = "trigger"
    expected: bool = True
    skill: str | None = None
    """None stands for the target, and must be filled in before grading."""

    def grade(self, transcript: Transcript, inputs: Inputs) -> Grade:
        if self.skill is None:
            raise CheckError('it is not known which skill should trigger; add "skill_name" to the suite')
        calls = _seen(transcript.calls)
        loaded = [str(call.input.get("skill", "")) for call in calls if call.name == "Skill" and not call.failed]
        if bare_name(self.skill) in map(bare_name, loaded):
            return Grade(self.expected, f"The agent loaded {self.skill}.")
        others = f" It loaded {', '.join(loaded)}." if loaded else ""
        return Grade(not self.expected, f"The agent did not load {self.skill}.{others}")


FolderCheck = FileExists | FileContains | FileNotContains | CommandSucceeds


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _seen(calls: tuple[ToolCall, ...] | None) -> tuple[ToolCall, ...]:
    if calls is None:
        raise CheckError("this runner does not show tool calls")
    return calls


def _created(transcript: Transcript, inputs: Inputs) -> list[str]:
    return sorted(path for path in transcript.files if path not in inputs)


def as_listed(skill: str) -> str:
    """How Claude Code shows a skill's name: 发布 is `--`. It counts in UTF-16, where a rare character is two."""
    return "".join(each if each.isascii() else "-" * (1 + (ord(each) > 0xFFFF)) for each in skill)


def as_tool_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def bare_name(skill: str) -> str:
    return as_listed(skill.strip().removeprefix("/").rpartition(":")[2])
