"""A transcript as text, for a judge and for people."""

import json

from eval_regression.documents import CannotRead, Damaged, text_of
from eval_regression.text import fenced
from eval_regression.trial import ToolCall, Transcript

_RESULT_CHARACTERS = 2_000
_FILE_CHARACTERS = 50_000
_ALL_CHARACTERS = 400_000


def render(transcript: Transcript) -> str:
    """The answer alone when nothing else happened. It never says which version ran."""
    sections = {
        "Tool Calls": [_call(number, call) for number, call in enumerate(transcript.calls or (), 1)],
        "Said Along the Way": list(transcript.remarks),
        "Files Written": [f"### {path}\n\n{_content(path, content)}" for path, content in transcript.files.items()],
        "Files Deleted": list(transcript.deleted),
    }
    parts = [f"## {title}\n\n" + "\n\n".join(items) for title, items in sections.items() if items]
    if not parts:
        return transcript.answer
    return _cut("\n\n".join(parts), _ALL_CHARACTERS) + f"\n\n## Final Answer\n\n{transcript.answer}"


def _call(number: int, call: ToolCall) -> str:
    arguments = _cut(json.dumps(call.input, ensure_ascii=False), _RESULT_CHARACTERS)
    outcome = "Failed" if call.failed else "Result"
    return f"### {number}. {call.name}\n\n" + fenced(f"{arguments}\n{outcome}: {_cut(call.result, _RESULT_CHARACTERS)}")


def _content(path: str, content: bytes) -> str:
    try:
        text = text_of(path, content)
    except (Damaged, CannotRead) as error:
        return f"({error})"
    return f"(binary, {len(content)} bytes)" if text is None else fenced(_cut(text, _FILE_CHARACTERS))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}\n[{len(text) - length} more characters are left out]"
