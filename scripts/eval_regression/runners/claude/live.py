"""The user's side of one live Claude Code session.

A question asked with AskUserQuestion ends a turn, as a question in plain text does. So a case reads the same
whichever way the model asks.
"""

import json
from collections.abc import Mapping
from typing import Any

from eval_regression.runners.claude.cli import user_message
from eval_regression.runners.claude.stream import Event, Stream
from eval_regression.runners.process import Reply
from eval_regression.runners.turns import Conversation

ASK = "AskUserQuestion"
ARGUMENTS = ("--permission-prompt-tool", "stdio")
"""Without someone to ask, Claude Code does not offer that tool."""

_NOTHING_TO_ADD = "I have nothing to add."


class LiveSession:
    """A listener for `run_process`. Send `opening` before the prompt."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._events: list[Event] = []
        """Those of this turn."""
        # The mode `dontAsk` denies the tool, unless a hook has already answered.
        hooks = {"PreToolUse": [{"matcher": ASK, "hookCallbackIds": [ASK]}]}
        self.opening = _line(type="control_request", request_id=ASK, request={"subtype": "initialize", "hooks": hooks})

    def __call__(self, line: str) -> Reply:
        for event in Stream.parse(line).events:
            self._events.append(event)
            if event.get("type") == "control_request":
                response = {"subtype": "success", "request_id": event["request_id"], "response": self._decide(event)}
                return Reply(_line(type="control_response", response=response))
            if event.get("type") == "result":
                return self._after(event)
        return Reply()

    def _after(self, result: Event) -> Reply:
        answer, calls = result.get("result") or "", len(self._take_turn().calls())
        if result.get("is_error") or not result.get("modelUsage"):  # the runner reads why in this, the last result
            self._conversation.break_off(answer, calls)
            return Reply(close=True)
        message = self._conversation.answer(answer, calls)
        return Reply(close=True) if message is None else Reply(user_message(message))

    def _decide(self, event: Event) -> dict[str, Any]:
        if event["request"].get("callback_id") != ASK:
            return {"behavior": "deny", "message": "Nobody is there to approve this."}
        asked = event["request"]["input"]["tool_input"]
        turn = self._take_turn().transcript()
        words = [*turn.remarks, *map(_question, asked["questions"])]
        message = self._conversation.answer("\n\n".join(words), len(turn.calls or ())) or _NOTHING_TO_ADD
        answered = {**asked, "answers": {each["question"]: message for each in asked["questions"]}}
        decision = {"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": answered}
        return {"hookSpecificOutput": decision}

    def _take_turn(self) -> Stream:
        events, self._events = self._events, []
        return Stream("", tuple(events))


def _question(asked: Mapping[str, Any]) -> str:
    options = (f"- {each.get('label')}: {each.get('description', '')}" for each in asked.get("options", ()))
    return "\n".join([asked["question"], *options])


def _line(**fields: object) -> str:
    return json.dumps(fields) + "\n"
