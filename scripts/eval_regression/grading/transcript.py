"""A transcript as text, for a judge and for people."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from eval_regression.credentials import Mask
from eval_regression.documents import CannotRead, Damaged, is_document, text_of
from eval_regression.runners.base import Fault
from eval_regression.suite.model import Case
from eval_regression.text import fenced
from eval_regression.trial import ToolCall, Transcript

_MOST_IMAGES = 20
_IMAGE_BYTES = 20_000_000
"""For all images together. As base64 they must fit in a request of 32 MB."""
_SIGNATURES = {"png": rb"\x89PNG\r\n", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8[79]a", "webp": rb"(?s)RIFF....WEBP"}


@dataclass(frozen=True)
class Image:
    path: str
    origin: str
    """`output` or `fixture`."""
    media_type: str
    content: bytes

    def to_json(self) -> dict[str, str]:
        data = base64.b64encode(self.content).decode()
        return {"path": self.path, "origin": self.origin, "media_type": self.media_type, "data": data}


def text_to_show(path: str, content: bytes) -> str:
    """A file's text, or a note in brackets on why it has none."""
    try:
        text = text_of(path, content)
    except (Damaged, CannotRead) as error:
        return f"({error})"
    if text is None:
        return f"({'image' if media_type(content) else 'binary'}, {len(content)} bytes)"
    return Mask()(text) if is_document(path) else text  # masking the trial could not see into a packed file


def require_readable(case: Case, transcript: Transcript) -> None:
    """A judge that was shown only a document's name would guess."""
    for path, _, content in _files(case, transcript):
        try:
            with suppress(Damaged):
                if is_document(path):
                    text_of(path, content)
        except CannotRead as error:
            raise Fault(str(error)) from None


def images(case: Case, transcript: Transcript) -> list[Image]:
    """As many as fit in one request, the agent's own first."""
    found: list[Image] = []
    room = _IMAGE_BYTES
    for path, origin, content in _files(case, transcript):
        if (kind := media_type(content)) and len(found) < _MOST_IMAGES and len(content) <= room:
            found.append(Image(path, origin, kind, content))
            room -= len(content)
    return found


def has_attachments(case: Case, transcript: Transcript) -> bool:
    return any(is_document(path) or media_type(content) for path, _, content in _files(case, transcript))


def _files(case: Case, transcript: Transcript) -> Iterator[tuple[str, str, bytes]]:
    yield from ((path, "output", content) for path, content in transcript.files.items())
    yield from ((fixture.path, "fixture", fixture.file.content) for fixture in case.fixtures)


def media_type(content: bytes) -> str | None:
    return next((f"image/{kind}" for kind, start in _SIGNATURES.items() if re.match(start, content)), None)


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
