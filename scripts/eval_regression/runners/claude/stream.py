"""Reading the events that `claude -p --output-format stream-json` prints."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_regression.trial import ToolCall, Transcript, Usage

REFUSAL = "[The model refused to answer this request.]"

_TOKEN_FIELDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_NOT_OFFERED = "No such tool available"
SHELL_REFUSED = "Shell command permission check failed"

Event = dict[str, Any]


@dataclass(frozen=True)
class Stream:
    raw: str
    events: tuple[Event, ...]

    @staticmethod
    def parse(raw: str) -> "Stream":
        events = []
        for line in raw.split("\n"):
            with suppress(ValueError):  # the last line of a killed process is torn
                events.append(json.loads(line))
        return Stream(raw, tuple(event for event in events if isinstance(event, dict)))

    @property
    def init(self) -> Event:
        """What was loaded; empty if Claude Code never got that far."""
        return next((event for event in self._of("system") if event.get("subtype") == "init"), {})

    @property
    def result(self) -> Event:
        """The last result, which has the final answer and the whole cost; empty if it was killed."""
        return next(reversed(self._of("result")), {})

    @property
    def reached_model(self) -> bool:
        return bool(self.result.get("modelUsage"))

    @property
    def model(self) -> str | None:
        """The model that answered, which a skill can choose for itself."""
        models = (event["message"].get("model") for event in self._of("assistant"))
        return next((model for model in models if model != "<synthetic>"), self.init.get("model"))

    @property
    def retrying(self) -> str:
        """The API error that Claude Code was waiting out when the stream ended, if any."""
        replies = (it for it in self.events if it.get("type") == "assistant" or it.get("subtype") == "api_retry")
        last: Event = next(reversed(list(replies)), {})
        return str(last.get("error")) if last.get("subtype") == "api_retry" else ""

    @property
    def refused(self) -> bool:
        """The API declined to go on. Claude Code calls that an error, but it is the model's answer."""
        return self.result.get("stop_reason") == "refusal"

    @property
    def error(self) -> str:
        """Why the run failed, with Claude Code's own name for it first; empty if it did not."""
        if not self.result.get("is_error") or self.refused:
            return ""
        names = [event["error"] for event in self._of("assistant") if event.get("error")]
        reason = self.result.get("result") or "; ".join(self.result.get("errors", []))
        return f"{names[-1] if names else self.result.get('terminal_reason', 'error')}: {reason}"

    @property
    def user_text(self) -> str:
        return "\n".join(self.user_texts())

    def user_texts(self) -> Iterator[str]:
        yield from (text for event in self._of("user") if isinstance(text := event["message"]["content"], str))
        yield from (block["text"] for block in self._blocks("user", "text"))

    def usage(self, seconds: float | None = None) -> Usage:
        models = self.result.get("modelUsage", {}).values()
        tokens = sum(model.get(name, 0) for model in models for name in _TOKEN_FIELDS) if self.result else None
        return Usage(tokens, self.result.get("total_cost_usd"), seconds)

    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(self.calls_by_id().values())

    def calls_by_id(self) -> dict[str, ToolCall]:
        replies = {block["tool_use_id"]: block for block in self._blocks("user", "tool_result")}
        calls = {}
        for block in self._blocks("assistant", "tool_use"):
            reply = replies.get(block["id"], {"is_error": True})
            failed = bool(reply.get("is_error"))
            calls[block["id"]] = ToolCall(block["name"], block["input"], text_in(reply.get("content", "")), failed)
        return calls

    def hooks(self) -> set[tuple[str, str]]:
        """The event of each hook that ran, with what its matcher was tried on."""
        names = (str(each.get("hook_name")) for each in self._of("system") if each.get("subtype") == "hook_response")
        return {name.partition(":")[::2] for name in names}

    def denied(self) -> tuple[str, ...]:
        """The tools that were refused, or asked for though not offered."""
        failed = [call for call in self.calls() if call.failed]
        refused = [each["tool_name"] for event in self._of("result") for each in event.get("permission_denials", [])]
        absent = [call.name for call in failed if _NOT_OFFERED in call.result]
        in_skill = ["Bash" for call in failed if SHELL_REFUSED in call.result]
        return tuple(dict.fromkeys(refused + absent + in_skill))

    def transcript(self) -> Transcript:
        answer = self.result.get("result", "")
        own = [event for event in self._of("assistant") if not event.get("parent_tool_use_id")]
        said = [text for event in own if (text := text_in(event["message"]["content"]))]
        remarks = said[:-1] if said[-1:] == [answer] else said
        if self.refused:  # what it said before it was stopped has reached the user
            answer = "\n\n".join([*remarks[-1:], REFUSAL])
        return Transcript(answer, self.calls(), trace=self.raw, remarks=tuple(remarks))

    def _of(self, kind: str) -> list[Event]:
        return [event for event in self.events if event.get("type") == kind]

    def _blocks(self, role: str, kind: str) -> Iterator[Event]:
        for event in self._of(role):
            if isinstance(content := event["message"]["content"], list):
                yield from (block for block in content if block.get("type") == kind)


def events_in(*paths: Path) -> Iterator[Event]:
    for path in filter(Path.is_file, paths):
        yield from Stream.parse(path.read_bytes().decode(errors="replace")).events


def text_in(content: str | list[Event]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block.get("type") == "text")
