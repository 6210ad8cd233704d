"""A conversation, whoever the agent is: the turns so far, and what the user says next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from eval_regression.suite.model import Case
from eval_regression.trial import Turn, Usage


class Person(Protocol):
    """Plays the `user` of a case."""

    @property
    def obstacle(self) -> str | None:
        """Why it cannot, with the remedy."""

    @property
    def identity(self) -> tuple[str, ...]: ...

    def reply(self, description: str, turns: Sequence[Turn]) -> tuple[str | None, Usage]:
        """The next message, or None if the person is done, and what asking cost; or a Fault."""


class Nobody:
    """For a runner that was built without a person."""

    obstacle: str | None = 'nobody can play its "user"; write "follow_ups" instead'
    identity: tuple[str, ...] = ()

    def reply(self, description: str, turns: Sequence[Turn]) -> tuple[str | None, Usage]:
        return None, Usage()


@dataclass
class Conversation:
    case: Case
    person: Person
    turns: list[Turn] = field(default_factory=list)
    """Those that the agent has answered."""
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
        """End the turn and the conversation, because the agent failed."""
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
