"""Where two texts differ, and the files that a case's trials wrote, as report-files.js reads them."""

import base64
import io
import re
import unicodedata
import zipfile
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any
from zlib import crc32

from eval_regression.grading.transcript import media_type, text_to_judge
from eval_regression.limits import MIB
from eval_regression.messages import printable
from eval_regression.suite.documents import CannotRead, Damaged, is_document, text_of

_WINDOW = 12_000  # items compared at a time, since time and memory grow with the square
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_BLANKS = r"[^\S\n]{2,}|[^\S \n]|^ | $"
_WORD = rf"(?m)([^\W{_UNSPACED}]+|[{_UNSPACED}]\p{{M}}*|\S|{_BLANKS})"
"""Scripts without spaces go by the letter. Any blank but a plain space between words counts too."""
_ASCII_WORD = re.compile(rf"(\w+|\S|{_BLANKS})", re.MULTILINE | re.ASCII)
"""Finds the same words in plain text, twice as fast."""
FILES_BYTES = 48 * MIB  # of one page, for all its files
_FILE_BYTES = 8 * MIB
_TEXT_CHARACTERS = 200_000  # of a longer text, the page holds only the start and the lines around each difference
_CONTEXT_LINES = 3
_MOST_PAGES = 50
_PAGE_PIXELS = 1100
_MOST_PIXELS = 20_000_000
_LONGEST_LINE = 5000

_Picture = tuple[str, bytes]
_Unseen = dict[str, str | int]
"""What could tell a file from one with the same text and pictures: in words, or as a checksum."""


def changes(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int, int, int]]:
    """The start and end of each stretch that differs, in `old` and then in `new`."""
    from rapidfuzz.distance import LCSseq

    i = j = 0
    while i < len(old) or j < len(new):
        left, top = i, j
        matches = LCSseq.editops(old[i : i + _WINDOW], new[j : j + _WINDOW]).as_matching_blocks()
        if max(len(old) - i, len(new) - j) > _WINDOW:  # a match near the window's end may be a poor one
            matches = [each for each in matches if max(each.a, each.b) < _WINDOW // 2] or matches[:1]
        for match in matches:
            a, b, size = left + match.a, top + match.b, match.size
            if i != a or j != b:
                yield i, a, j, b
            i, j = a + size, b + size


def changed_words(old: str, new: str) -> list[list[tuple[int, int]]]:
    """For each text, the spans of characters that hold the words which the other lacks."""
    if old == new:
        return [[], []]
    (old_words, old_ends), (new_words, new_ends) = _words(old), _words(new)
    found = list(changes(old_words, new_words))
    gone = [(old_ends[2 * start], old_ends[2 * end - 1]) for start, end, _, _ in found if start < end]
    came = [(new_ends[2 * start], new_ends[2 * end - 1]) for _, _, start, end in found if start < end]
    return [gone, came]


@lru_cache(maxsize=64)
def _words(text: str) -> tuple[list[str], list[int]]:
    """The words, and where each gap and each word ends."""
    if text.isascii():
        parts = _ASCII_WORD.split(text)
    else:
        import regex

        parts = regex.split(_WORD, text)
    return parts[1::2], list(accumulate(map(len, parts)))


class Files:
    """Those of one case, which holds each content once."""

    def __init__(self, room: int) -> None:
        self.room = room
        self.contents: list[dict[str, Any]] = []
        self.pictures: list[str] = []
        self.diffs: dict[str, dict[str, Any]] = {}
        self._positions: dict[tuple[str, bytes], int] = {}
        self._lines: dict[int, list[str]] = {}
        self._looks: dict[Hashable, int] = {}

    def position(self, path: str, content: bytes) -> int:
        if (path, content) not in self._positions:
            position = self._positions[path, content] = len(self.contents)
            self.contents.append({"size": len(content), "lines": {}, "count": 0, "pictures": []})
            if self.room > 0:
                self._fill(position, path, content)
        return self._positions[path, content]

    def compare(self, old: int, new: int) -> None:
        if old == new or f"{old} {new}" in self.diffs or not {old, new} <= self._lines.keys() or self.room <= 0:
            return
        before, after = self._lines[old], self._lines[new]
        diff = self.diffs[f"{old} {new}"] = {"changes": []}
        last = self.room - 2 * _TEXT_CHARACTERS
        for i, i_end, j, j_end in changes(*([line.rstrip("\n") for line in lines] for lines in (before, after))):
            if self.room < last:
                diff["stop"] = i
                break
            gone, came = self._keep(old, i, i_end), self._keep(new, j, j_end)
            diff["changes"].append([i, i_end, j, j_end, changed_words(gone, came) if gone and came else [[], []]])
            self._keep(old, max(0, i - _CONTEXT_LINES), i)
            self._keep(old, i_end, i_end + _CONTEXT_LINES)
            self.room -= len(str(diff["changes"][-1]))

    def _fill(self, position: int, path: str, content: bytes) -> None:
        text, pictures, unseen = _read(path, content)
        lines = self._lines[position] = list(_lines(printable(text)))
        shown = self.contents[position]
        shown |= {"count": len(lines), "unseen": unseen}
        shown["whole"] = self._keep(position, 0, len(lines)).encode() == content
        if not shown["whole"] and len(content) <= _FILE_BYTES and self.room > FILES_BYTES // 2:  # diffs matter more
            shown["data"] = base64.b64encode(content).decode()
            self.room -= len(shown["data"])
        for kind, picture in pictures:
            shown["pictures"].append(self._looks.setdefault(_look(picture), len(self.pictures)))
            if len(self._looks) > len(self.pictures):
                self.pictures.append(f"data:{kind};base64,{base64.b64encode(picture).decode()}")
                self.room -= len(self.pictures[-1])

    def _keep(self, position: int, start: int, end: int) -> str:
        kept, text = self.contents[position]["lines"], io.StringIO()
        for number, line in enumerate(self._lines[position][start:end], start):
            if text.tell() >= _TEXT_CHARACTERS:
                break
            self.room -= 0 if number in kept else len(line) + len('"1000":"",')
            kept[number] = line
            text.write(line)
        return text.getvalue()


def _lines(text: str) -> Iterator[str]:
    """A very long line is split at punctuation, so that two of them still line up after an insertion."""
    for line in io.StringIO(text):
        yield from re.findall(r"(?s)[^,.;>]{1,200}[,.;>]?|.", line) if len(line) > _LONGEST_LINE else [line]


def _read(path: str, content: bytes) -> tuple[str, list[_Picture], _Unseen]:
    fits = len(content) <= _FILE_BYTES
    opaque: _Unseen = {"what the page cannot show": crc32(content)}
    if (kind := media_type(content)) and fits:
        return "", [(kind, content)], {}
    try:
        text = None if kind else text_of(path, content)
    except (Damaged, CannotRead) as error:
        return f"({error})", [], opaque
    if text is None:
        return "", [], opaque
    if not is_document(path):
        return text, [("image/svg+xml", content)] * (fits and path.lower().endswith(".svg")), _spelling(content, text)
    text = text_to_judge(path, content)
    with suppress(ImportError, RuntimeError, zipfile.BadZipFile):
        if not path.lower().endswith(".pdf"):
            return text, *_package(content)
        if "[masked " not in text:  # a picture would show the credential
            pages = list(_pages(content))
            return text, pages, opaque if len(pages) == _MOST_PAGES else {}
    return text, [], opaque


def _look(picture: bytes) -> Hashable:
    """The same for two PNG files with the same pixels."""
    with suppress(Exception):  # Pillow is in an extra, and has many errors for a damaged file
        from PIL.PngImagePlugin import PngImageFile

        image = PngImageFile(io.BytesIO(picture))
        if image.width * image.height <= _MOST_PIXELS and not image.is_animated:
            return image.size, hash(image.convert("RGBA").tobytes())
    return picture


def _spelling(content: bytes, text: str) -> _Unseen:
    endings = re.findall(rb"\r?\n", content) if b"\r\n" in content else []
    is_mixed = len(set(endings)) > 1
    return {
        "line endings": "mixed" if is_mixed else "CRLF" if endings else "LF",
        "which lines end in CRLF": crc32(b"".join(endings)) if is_mixed else 0,
        "the byte order mark": "present" if content.startswith(b"\xef\xbb\xbf") else "absent",
        "the last newline": "present" if text.endswith("\n") else "absent",
        "how accents are encoded": "composed" if unicodedata.is_normalized("NFC", text) else "decomposed",
        "bytes that are not UTF-8": crc32(content) if "\ufffd" in text else 0,
    }


def _package(content: bytes) -> tuple[list[_Picture], _Unseen]:
    """Saving an Office file again changes its dates, its XML's layout and the order of its lists of parts."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = sorted(name for name in archive.namelist() if not re.search(r"docProps/|embeddings/|^_rels|^\[", name))
        parts = {name: archive.read(name) for name in names}
    markup = 0
    for name, part in parts.items():
        tags = [tag.strip() for tag in part.split(b"<") if not tag.startswith(b"?xml")]
        markup = crc32(b"".join(sorted(tags) if name.endswith(".rels") else tags), markup)
    pictures = [(kind, part) for part in parts.values() if (kind := media_type(part)) and len(part) <= _FILE_BYTES]
    return pictures, {"formatting or markup": markup}


def _pages(content: bytes) -> Iterator[_Picture]:
    import pypdfium2

    document = pypdfium2.PdfDocument(content)
    document.init_forms()
    for number in range(min(len(document), _MOST_PAGES)):
        page, picture = document[number], io.BytesIO()
        page.render(scale=_PAGE_PIXELS / max(page.get_size())).to_pil().convert("RGB").save(picture, "JPEG")
        yield "image/jpeg", picture.getvalue()
