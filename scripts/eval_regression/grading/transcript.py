"""A transcript as text, for a judge and for people."""

import base64
import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from xml.etree import ElementTree

from eval_regression.credentials import Mask
from eval_regression.messages import cut, fenced, one_line
from eval_regression.runners.base import Fault
from eval_regression.suite.documents import CannotRead, Damaged, is_document, text_of
from eval_regression.suite.model import Case
from eval_regression.trial import ToolCall, Transcript

_ROOM = 400_000  # in characters, for all but the messages
_MOST_IMAGES = 20
_IMAGE_BYTES = 20_000_000  # For all images together. As base64 they must fit in a request of 32 MB.
_SIGNATURES = {"png": rb"\x89PNG\r\n", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8[79]a", "webp": rb"(?s)RIFF....WEBP"}
_QUOTED = {
    "ins": "tracked insertion",
    "del": "tracked deletion",
    "moveFrom": "tracked move from here",
    "moveTo": "tracked move to here",
    "comment": "comment",
    "cm": "comment",
    "threadedComment": "comment",
    "chartSpace": "chart with the title, labels and values",
    "dataModel": "SmartArt diagram",
    "oMath": "equation",
    "instrText": "field",
}
"""By XML element, those whose text is shown."""
_COUNTED = re.compile(
    r"\w+Chart|\w+PrChange|pic|tbl|tablePart|txbxContent|hyperlink|hlinkClick|fldSimple|footnoteReference|sdt|vanish"
    r"|transition|timing|mergeCell|conditionalFormatting|dataValidation|autoFilter|pane|definedName|sheetProtection"
)
_HEADING = re.compile(r"Heading|Title")
_TEXTS = ("t", "delText", "v", "text", "instrText")
_BORROWED = re.compile(r"Layout|Master|theme|styles|numbering|settings|docProps|\[Content|\.rels$", re.IGNORECASE)
"""The parts that come with every template."""
_LINKED = re.compile(r"/(chart|image|diagramData|comments|hyperlink|oleObject|drawing|video|audio|pivotTable)$")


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
    text = text_to_show(path, content)
    with suppress(Damaged, CannotRead):
        if is_document(path) and text_of(path, content) is not None and (others := other_contents(path, content)):
            return f"{text}\n[Besides that text, the file holds:]\n" + Mask()("\n".join(others))
    return text


def once_hidden(case: Case, transcript: Transcript) -> tuple[str, ...]:
    """What the judges of earlier releases were not shown. It goes into a grade's key, so theirs are not reused."""
    files = [(path, content) for path, _, content in _files(case, transcript)]
    in_calls = [len(text) for call in transcript.known_calls for text in (_arguments(call), call.result)]
    written = [*map(len, transcript.files.values()), sum(map(len, transcript.remarks))]
    marks = {
        "attachments": any(is_document(path) or media_type(content) for path, content in files),
        "contents": any(is_document(path) for path, _ in files),
        "uncut": max(in_calls, default=0) > 2_000 or max(written) > 50_000 or sum(in_calls + written) > _ROOM / 2,
    }
    return tuple(name for name, holds in marks.items() if holds)


def render(transcript: Transcript) -> str:
    """The answer alone when nothing else happened. It never says which version ran."""
    calls, remarks, files = transcript.known_calls, transcript.asides, _written(transcript)
    done, results = _lengths(transcript)
    sections = {
        "Tool Calls": [_call(number, call, done, results) for number, call in enumerate(calls, 1)],
        "Said Along the Way": [cut(remark, done) for remark in remarks],
        "Files Written": [f"### {path}\n\n{fenced(cut(text, done))}" for path, text in files.items()],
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
    calls = transcript.known_calls
    done = [len(text) for text in (*map(_arguments, calls), *transcript.asides, *_written(transcript).values())]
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


def _written(transcript: Transcript) -> dict[str, str]:
    return {path: text_to_judge(path, content) for path, content in transcript.files.items()}


def _arguments(call: ToolCall) -> str:
    return json.dumps(call.input, ensure_ascii=False)


def _call(number: int, call: ToolCall, done: int | None, results: int | None) -> str:
    outcome = f"{'Failed' if call.failed else 'Result'}: {cut(call.result, results)}"
    return f"### {number}. {call.name}\n\n" + fenced(f"{cut(_arguments(call), done)}\n{outcome}")


def _conversation(transcript: Transcript) -> Iterator[str]:
    calls = 0
    for number, turn in enumerate(transcript.turns, 1):
        made = f", after tool calls {calls + 1} to {calls + turn.calls}" if turn.calls else ""
        yield f"### Turn {number}\n\nThe user:\n\n{fenced(turn.message)}\n\nThe agent{made}:\n\n{fenced(turn.answer)}"
        calls += turn.calls


def other_contents(path: str, content: bytes) -> list[str]:
    """A line for each thing besides the text. Call it only if the text could be read, which bounds the size."""
    try:
        return list(_in_a_pdf(content) if path.lower().endswith(".pdf") else _in_a_package(content))
    except Exception as error:  # each parser has a dozen kinds of its own
        return [f"parts that cannot be read ({one_line(str(error), 120)})"]


def _in_a_package(content: bytes) -> Iterator[str]:
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        for name in sorted(package.namelist()):
            if name.endswith(".rels") and not _BORROWED.search(name.removesuffix(".rels")):
                owner = name.replace("_rels/", "").removesuffix(".rels")
                for link in ElementTree.fromstring(package.read(name)):
                    if kind := _LINKED.search(link.get("Type", "")):
                        yield f"{owner} has the {kind[1]} {link.get('Target')}"
            elif not (_BORROWED.search(name) or name.endswith("/")):
                # Whatever kind of part we do not know is at least named.
                found = list(_in_a_part(ElementTree.fromstring(package.read(name)))) if name.endswith(".xml") else []
                yield from [f"{name}: {each}" for each in found] or [name]


def _in_a_part(top: ElementTree.Element) -> Iterator[str]:
    for element in top.iter():
        if (kind := _QUOTED.get(_local(element.tag)) or _heading(element)) is not None:
            author = next((f" by {value}" for key, value in element.items() if _local(key) == "author"), "")
            texts = (each.text for each in element.iter() if _local(each.tag) in _TEXTS and each.text)
            yield f"{kind}{author}: {one_line(' '.join(texts))!r}"
    counts = Counter(name for element in top.iter() if _COUNTED.fullmatch(name := _local(element.tag)))
    if counts:
        yield "elements " + ", ".join(f"{name} ({count})" for name, count in counts.items())


def _heading(element: ElementTree.Element) -> str | None:
    style = element.find("{*}pPr/{*}pStyle") if element.tag.endswith("}p") else None
    return None if style is None else next((name for name in style.attrib.values() if _HEADING.match(name)), None)


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _in_a_pdf(content: bytes) -> Iterator[str]:
    import pypdf

    reader = pypdf.PdfReader(io.BytesIO(content))
    for number, page in enumerate(reader.pages, 1):
        if images := len(page.images):
            yield f"page {number}: images ({images})"
        for note in (each.get_object() for each in page.annotations or ()):
            yield f"page {number}: annotation {note.get('/Subtype')} {note.get('/Contents', '')}"
    yield from (f"attached file {name}" for name in reader.attachments)
    yield from ["bookmarks"] if reader.outline else []
