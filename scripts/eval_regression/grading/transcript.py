"""A transcript as text, for a judge and for people."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from eval_regression.credentials import Mask
from eval_regression.documents import CannotRead, Damaged, is_document, text_of
from eval_regression.grading.contents import other_contents
from eval_regression.runners.base import Fault
from eval_regression.suite.model import Case
from eval_regression.text import fenced
from eval_regression.trial import ToolCall, Transcript

_ROOM = 400_000
"""In characters, for all but the messages."""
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


def _files(case: Case, transcript: Transcript) -> Iterator[tuple[str, str, bytes]]:
    yield from ((path, "output", content) for path, content in transcript.files.items())
    yield from ((fixture.path, "fixture", fixture.file.content) for fixture in case.fixtures)


def media_type(content: bytes) -> str | None:
    return next((f"image/{kind}" for kind, start in _SIGNATURES.items() if re.match(start, content)), None)


def text_to_judge(path: str, content: bytes) -> str:
    """With all else that a document holds."""
    text = text_to_show(path, content)
    with suppress(Damaged, CannotRead):
        if is_document(path) and text_of(path, content) is not None and (others := other_contents(path, content)):
            return f"{text}\n[Besides that text, the file holds:]\n" + Mask()("\n".join(others))
    return text


def once_hidden(case: Case, transcript: Transcript) -> tuple[str, ...]:
    """What the judges of earlier releases were not shown. It goes into a grade's key, so theirs are not reused."""
    files = [(path, content) for path, _, content in _files(case, transcript)]
    in_calls = [len(text) for call in _calls(transcript) for text in (_arguments(call), call.result)]
    written = [*map(len, transcript.files.values()), sum(map(len, transcript.remarks))]
    marks = {
        "attachments": any(is_document(path) or media_type(content) for path, content in files),
        "contents": any(is_document(path) for path, _ in files),
        "uncut": max(in_calls, default=0) > 2_000 or max(written) > 50_000 or sum(in_calls + written) > _ROOM / 2,
    }
    return tuple(name for name, holds in marks.items() if holds)


def render(transcript: Transcript) -> str:
    """The answer alone when nothing else happened. It never says which version ran."""
    calls, remarks, files = _calls(transcript), _remarks(transcript), _written(transcript)
    done, results = _lengths(transcript)
    sections = {
        "Tool Calls": [_call(number, call, done, results) for number, call in enumerate(calls, 1)],
        "Said Along the Way": [_cut(remark, done) for remark in remarks],
        "Files Written": [f"### {path}\n\n{fenced(_cut(text, done))}" for path, text in files.items()],
        "Files Deleted": list(transcript.deleted),
    }
    parts = [f"## {title}\n\n" + "\n\n".join(items) for title, items in sections.items() if items]
    if transcript.turns:
        return "\n\n".join([*parts, "## Conversation", *_conversation(transcript)])
    return "\n\n".join([*parts, "## Final Answer", transcript.answer]) if parts else transcript.answer


def hides_work(transcript: Transcript) -> bool:
    """Whether `render` leaves out some of what the agent said or did, and not only of what tools replied."""
    return _lengths(transcript)[0] is not None


def _lengths(transcript: Transcript) -> tuple[int | None, int | None]:
    """To what length each piece of the agent's work is cut, and each result of a tool. The results give way first."""
    calls = _calls(transcript)
    done = [len(text) for text in (*map(_arguments, calls), *_remarks(transcript), *_written(transcript).values())]
    results = [len(call.result) for call in calls]
    kept = min(sum(results), _ROOM // 10)
    return fair_length(done, _ROOM - kept), fair_length(results, max(_ROOM - sum(done), kept))


def fair_length(lengths: list[int], room: int) -> int | None:
    """The length to which the longest pieces must be cut for all to fit; None if they do."""
    for shorter, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - shorter)):
            return share
        room -= length
    return None


def _calls(transcript: Transcript) -> tuple[ToolCall, ...]:
    return transcript.calls or transcript.mock_calls or ()


def _remarks(transcript: Transcript) -> list[str]:
    answers = {turn.answer for turn in transcript.turns}
    return [remark for remark in transcript.remarks if remark not in answers]


def _written(transcript: Transcript) -> dict[str, str]:
    return {path: text_to_judge(path, content) for path, content in transcript.files.items()}


def _arguments(call: ToolCall) -> str:
    return json.dumps(call.input, ensure_ascii=False)


def _call(number: int, call: ToolCall, done: int | None, results: int | None) -> str:
    outcome = f"{'Failed' if call.failed else 'Result'}: {_cut(call.result, results)}"
    return f"### {number}. {call.name}\n\n" + fenced(f"{_cut(_arguments(call), done)}\n{outcome}")


def _conversation(transcript: Transcript) -> Iterator[str]:
    calls = 0
    for number, turn in enumerate(transcript.turns, 1):
        made = f", after tool calls {calls + 1} to {calls + turn.calls}" if turn.calls else ""
        yield f"### Turn {number}\n\nThe user:\n\n{fenced(turn.message)}\n\nThe agent{made}:\n\n{fenced(turn.answer)}"
        calls += turn.calls


def _cut(text: str, length: int | None) -> str:
    if length is None or len(text) <= length:
        return text
    return f"{text[:length]}\n[{len(text) - length} more characters are left out]"
