"""What the user says in a case: the prompt, and then either further messages or a person for a model to play."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from eval_regression.suite.checks import CommandSucceeds, FileContains, FileExists, Regex
from eval_regression.suite.fields import Fields, as_text
from eval_regression.suite.model import Assertion, Case
from eval_regression.suite.spellings import FOLLOW_UP_KEYS, SCRIPT_KEYS, USER_KEYS

_MESSAGE_KEYS = ("prompt", "content", "message", "user", "user_message", "text", "input", "query")
_DEFAULT_TURNS = 6


@dataclass(frozen=True)
class Script:
    """The messages that the suite spells out."""

    messages: tuple[str, ...]
    """From the prompt on."""
    graded: tuple[tuple[int, Fields], ...] = ()
    """The turns written as objects, which may hold assertions of their own, with their numbers."""
    has_other_entries: bool = False
    """Such as the agent's own lines, which a live session cannot be made to say."""


def read_script(case: Fields, prompt: str) -> Script:
    listed = next((key for key in SCRIPT_KEYS if isinstance(case.values.get(key), list) and case.key(key)), None)
    further = case.key(*FOLLOW_UP_KEYS)
    if listed and further:
        raise case.error(f'has both "{listed}" and "{further}"; list all further messages in one of them')
    entries = list(_entries(case, listed or further))
    own = [entry for entry in entries if _is_the_users(entry)]
    for entry in entries:
        entry.used.update(("turn",) if _is_the_users(entry) else entry.values)  # the others are reported as a whole
    messages = [_message(entry) for entry in own]
    if not listed or (prompt.strip() and [each.strip() for each in messages[:1]] != [prompt.strip()]):
        messages.insert(0, prompt)
    graded = tuple(enumerate(own, len(messages) - len(own) + 1))
    return Script(tuple(messages or [prompt]), graded, has_other_entries=len(own) < len(entries))


def with_conversation(case: Case, fields: Fields, script: Script) -> Case:
    """Assertions about a turn that can never come, or that no turn can decide, are left out and named."""
    key = fields.key(*USER_KEYS)
    user = as_text(fields.values[key]).strip() if key else ""
    if user and script.messages[1:]:
        raise fields.error(f'has both further messages and "{key}"; keep the messages or the person, not both')
    most = (fields.count("max_turns") or _DEFAULT_TURNS) if user else None
    problems = {each: _problem(each, most or len(script.messages)) for each in case.assertions}
    unhonoured = [f"assertion {each.id} {problem}" for each, problem in problems.items() if problem]
    if script.has_other_entries:
        unhonoured.append("only the user's messages are sent; remove the other entries from its conversation")
    return replace(
        case,
        follow_ups=script.messages[1:],
        user=user,
        max_turns=most,
        assertions=tuple(each for each, problem in problems.items() if not problem),
        unhonoured=(*case.unhonoured, *unhonoured),
    )


def _entries(case: Fields, key: str | None) -> Iterator[Fields]:
    for number, item in enumerate(case.items(key) if key else (), 1):
        entry = item if isinstance(item, dict | list) else {"text": item}
        yield case.part(entry, "a turn", f'item {number} of "{key}"')


def _is_the_users(entry: Fields) -> bool:
    role = entry.text("role").lower()
    return role in ("user", "human") if role else any(key in entry.values for key in _MESSAGE_KEYS)


def _message(entry: Fields) -> str:
    key = entry.key(*_MESSAGE_KEYS)
    if key and isinstance(entry.values[key], bool):
        raise entry.error("is true or false instead of a message; put the word in quotes")
    message = entry.text(*_MESSAGE_KEYS)
    if not message.strip():
        raise entry.error("has no message; write what the user says, as text")
    return message


def _problem(assertion: Assertion, turns: int) -> str | None:
    check = assertion.check
    if assertion.turn is None:
        return None
    if assertion.turn > turns:
        return f'looks at turn {assertion.turn}, but the case has at most {turns}; lower "turn" or add a turn'
    at_the_end = isinstance(check, FileExists | FileContains | CommandSucceeds) or (
        isinstance(check, Regex) and check.target != "last_message"
    )
    if at_the_end and turns > 1:
        return 'can only be checked when the conversation is over; remove "turn", or check that turn with tool_used'
    return None
