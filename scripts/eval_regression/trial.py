"""A trial: one run of one case on one version."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

GRANTABLE = ("Bash", "PowerShell", "NotebookEdit", "WebFetch", "WebSearch")
"""The tools that a trial gets only on request. No flag lifts the denial of any other."""


class Ending(Enum):
    FINISHED = "finished"
    TIMEOUT = "timeout"
    CRASHED = "crashed"
    """The agent gave up or died. As with a timeout, the version may be to blame."""
    LOST = "lost"
    """Login, network, the judge or our own set-up failed. This says nothing about the version."""


@dataclass(frozen=True)
class Usage:
    """What something cost. None is unknown, which is not zero."""

    tokens: int | None = None
    cost_usd: float | None = None
    seconds: float | None = None

    @staticmethod
    def total(parts: Iterable["Usage"]) -> "Usage":
        return Usage(*(sum(values) if values else None for values in _known(parts)))

    @staticmethod
    def mean(parts: Iterable["Usage"]) -> "Usage":
        tokens, cost, seconds = (sum(values) / len(values) if values else None for values in _known(parts))
        return Usage(None if tokens is None else round(tokens), cost, seconds)


def _known(parts: Iterable[Usage]) -> list[list[Any]]:
    rows = [(part.tokens, part.cost_usd, part.seconds) for part in parts]
    return [[row[column] for row in rows if row[column] is not None] for column in range(3)]


@dataclass(frozen=True)
class ToolCall:
    name: str
    input: Mapping[str, Any]
    result: str = ""
    failed: bool = False


@dataclass(frozen=True)
class Turn:
    """One message of the user's, and what the agent did until it next waited for the user."""

    message: str
    answer: str
    calls: int = 0
    """How many of the transcript's tool calls belong to this turn."""


@dataclass(frozen=True)
class CommandOutcome:
    code: int | None
    """None if it ran out of time."""
    stdout: str = ""
    stderr: str = ""


@dataclass(frozen=True)
class Transcript:
    answer: str = ""
    calls: tuple[ToolCall, ...] | None = None
    """None when the runner cannot see tool calls."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The files that it created or changed, by their path in the trial's folder."""
    deleted: tuple[str, ...] = ()
    trace: str = ""
    remarks: tuple[str, ...] = ()
    """What it said before the final answer."""
    turns: tuple[Turn, ...] = ()
    """The whole of a conversation, from the prompt to the final answer. Empty for a case of one message."""
    mock_calls: tuple[ToolCall, ...] | None = None
    """The calls that mocks answered. None if the agent connected to none."""
    violation: str = ""
    """How a call broke a mock's `expect`, which fails every assertion."""
    prepared: Mapping[str, bytes] | None = None
    """The files that checks name, as set-up commands left them. They take the place of the fixtures."""
    commands: Mapping[str, CommandOutcome] = field(default_factory=dict)
    originals: Mapping[str, bytes] = field(default_factory=dict)
    """What those of `files` that were there at the start held then, as far as we know."""
    missing: tuple[str, ...] = ()
    """What its commands needed and a trial does not have, each with the remedy."""

    @property
    def known_calls(self) -> tuple[ToolCall, ...]:
        return self.calls or self.mock_calls or ()

    @property
    def asides(self) -> list[str]:
        """The remarks that are no turn's answer."""
        answers = {turn.answer for turn in self.turns}
        return [remark for remark in self.remarks if remark not in answers]


@dataclass(frozen=True)
class Grade:
    passed: bool
    evidence: str
    overruled: str = ""
    """Why a person turned the grade round. The evidence is still that for the opposite grade."""


@dataclass(frozen=True)
class Seen:
    """What of its version a trial is known to have used. A file goes by its key in `Version.files`."""

    lines: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The lines whose text reached the model, from 1. A file that is not text counts as one line."""
    ran: tuple[str, ...] = ()
    """The scripts that ran, with those that they load."""
    hooks: tuple[str, ...] = ()
    """The `Hook.name` of each hook that ran."""
    complete: bool = False
    """Nothing else can have mattered: every request was logged, and the agent ran no command and no search."""


@dataclass(frozen=True)
class Trial:
    ending: Ending
    transcript: Transcript = Transcript()
    usage: Usage = Usage()
    model: str | None = None
    problem: str = ""
    denied: tuple[str, ...] = ()
    grades: Mapping[str, Grade] = field(default_factory=dict)
    """By assertion id. A graded trial has either one for every assertion, or an ending other than FINISHED."""
    judge_usage: Usage = Usage()
    grantable: tuple[str, ...] | None = None
    """Those of `denied` that a flag would allow. None in the first release, which denied Bash even for `ls`."""
    stopped_at: str = ""
    """The skill at whose loading we ended the trial, or a mark that we ended it because none was loaded."""
    seen: Seen = Seen()

    @property
    def finished(self) -> bool:
        return self.ending is Ending.FINISHED


def how_to_allow(tools: Iterable[str]) -> str:
    names = list(dict.fromkeys(tools))
    advice = f"allow it with --allow-tools {' '.join(names)}"
    return f"{advice}, or more safely with --sandbox" if names == ["Bash"] else advice
