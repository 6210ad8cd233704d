"""A transcript as text, for a judge and for people."""

import json
from collections.abc import Iterator

from eval_regression.grading.attachments import text_to_show
from eval_regression.text import fenced
from eval_regression.trial import ToolCall, Transcript

_RESULT_CHARACTERS = 2_000
_FILE_CHARACTERS = 50_000
_ALL_CHARACTERS = 400_000


def render(transcript: Transcript) -> str:
    """The answer alone when nothing else happened. It never says which version ran."""
    calls = transcript.calls or transcript.mock_calls or ()
    answers = {turn.answer for turn in transcript.turns}
    sections = {
        "Tool Calls": [_call(number, call) for number, call in enumerate(calls, 1)],
        "Said Along the Way": [remark for remark in transcript.remarks if remark not in answers],
        "Files Written": [_file(path, content) for path, content in transcript.files.items()],
        "Files Deleted": list(transcript.deleted),
    }
    parts = [f"## {title}\n\n" + "\n\n".join(items) for title, items in sections.items() if items]
    if transcript.turns:
        done = [_cut("\n\n".join(parts), _ALL_CHARACTERS)] if parts else []
        return "\n\n".join([*done, "## Conversation", *_conversation(transcript)])
    if not parts:
        return transcript.answer
    return _cut("\n\n".join(parts), _ALL_CHARACTERS) + f"\n\n## Final Answer\n\n{transcript.answer}"


def _call(number: int, call: ToolCall) -> str:
    arguments = _cut(json.dumps(call.input, ensure_ascii=False), _RESULT_CHARACTERS)
    outcome = "Failed" if call.failed else "Result"
    return f"### {number}. {call.name}\n\n" + fenced(f"{arguments}\n{outcome}: {_cut(call.result, _RESULT_CHARACTERS)}")


def _file(path: str, content: bytes) -> str:
    return f"### {path}\n\n{fenced(_cut(text_to_show(path, content), _FILE_CHARACTERS))}"


def _conversation(transcript: Transcript) -> Iterator[str]:
    calls = 0
    for number, turn in enumerate(transcript.turns, 1):
        made = f", after tool calls {calls + 1} to {calls + turn.calls}" if turn.calls else ""
        yield f"### Turn {number}\n\nThe user:\n\n{fenced(turn.message)}\n\nThe agent{made}:\n\n{fenced(turn.answer)}"
        calls += turn.calls


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}\n[{len(text) - length} more characters are left out]"
