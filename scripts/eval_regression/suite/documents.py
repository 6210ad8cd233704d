"""The text of a file, be it plain text, Word, Excel, PowerPoint or PDF."""

import io
import logging
import posixpath
import warnings
import zipfile
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

from eval_regression import limits
from eval_regression.bootstrap import add_document_libraries
from eval_regression.files import is_binary
from eval_regression.messages import one_line

_UNPACKED_BYTES = 8 * limits.OUTPUT_BYTES
"""For a document's markup, which the libraries hold in memory. It is several times the size of the text."""
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_OLD_READERS_COPY = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"


class Damaged(Exception):
    """The file is not the document that its name promises. That is a fact about the file, which may be graded."""


class CannotRead(Exception):
    """We cannot tell what the document says, so nothing about it may be graded. The message gives the remedy."""


def is_document(path: str) -> bool:
    return _suffix(path) in _READERS


def text_of(path: str, content: bytes) -> str | None:
    """None for a binary file that is no document. Raises Damaged or CannotRead."""
    if is_document(path):
        return _document_text(path, content)
    return None if is_binary(content) else content.decode("utf-8-sig", errors="replace")


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


@lru_cache(maxsize=8)  # each check, the judge and the reports read the same few files in turn
def _document_text(path: str, content: bytes) -> str:
    _install_once()
    text = io.StringIO()
    try:
        for line in _READERS[_suffix(path)](io.BytesIO(content)):
            text.write(line + "\n")
            if text.tell() > limits.OUTPUT_BYTES:
                raise OverflowError
        return text.getvalue()
    except ImportError:
        remedy = "run `pip install 'eval-regression[documents]'`"
        raise CannotRead(f"reading {path} needs the document libraries; {remedy}") from None
    except (OverflowError, MemoryError):
        limit = f"{limits.OUTPUT_BYTES // limits.MIB} MiB"
        raise CannotRead(f"{path} unpacks to more than {limit}; use a smaller document") from None
    except Exception as error:  # each library has a dozen kinds of its own
        raise Damaged(f"{path} does not open as a {_suffix(path)} file ({one_line(str(error), 120)})") from None


@cache
def _install_once() -> None:
    if not all(map(find_spec, ("docx", "openpyxl", "pptx", "pypdf", "pypdfium2"))):
        add_document_libraries()


def _package(file: io.BytesIO) -> io.BytesIO:
    """An Office file is a zip archive, and a few kilobytes of one can unpack to gigabytes."""
    with zipfile.ZipFile(file) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _UNPACKED_BYTES:
            raise OverflowError
    return file


def _word(file: io.BytesIO) -> Iterator[str]:
    import docx
    from docx.oxml import parse_xml

    document = docx.Document(_package(file))
    yield from _paragraphs(document.element, _WORD)
    for link in document.part.rels.values():
        if link.reltype.endswith(("/header", "/footer", "/footnotes", "/endnotes", "/comments")):
            yield from _paragraphs(parse_xml(link.target_part.blob), _WORD)


def _slides(file: io.BytesIO) -> Iterator[str]:
    import pptx

    for number, slide in enumerate(pptx.Presentation(_package(file)).slides, 1):
        yield f"# Slide {number}"
        yield from _paragraphs(slide.element, _DRAWING)
        if slide.has_notes_slide:
            yield "# Notes"
            yield from _paragraphs(slide.notes_slide.element, _DRAWING)


def _paragraphs(element: Any, space: str) -> Iterator[str]:
    """A line for each paragraph or table row. The libraries' own lists skip text boxes and tracked insertions."""
    for child in element:
        if child.tag == f"{space}tr":
            yield "\t".join(" ".join(_paragraphs(cell, space)) for cell in child.iterfind(f"{space}tc"))
        elif child.tag == f"{space}p":
            yield "".join(_runs(child, space))
        elif child.tag != _OLD_READERS_COPY:
            yield from _paragraphs(child, space)


def _runs(element: Any, space: str) -> Iterator[str]:
    marks = {f"{space}tab": "\t", f"{space}br": "\n", f"{space}p": "\n", f"{space}noBreakHyphen": "-"}
    for child in element:
        if child.tag == f"{space}t":
            yield child.text or ""
        elif child.tag not in (_OLD_READERS_COPY, f"{space}pPr", f"{space}moveFrom"):
            yield marks.get(child.tag, "")
            yield from _runs(child, space)


def _sheets(file: io.BytesIO) -> Iterator[str]:
    """A formula stands beside its value, which only a spreadsheet program computes and saves."""
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions that it would not save
    written = openpyxl.load_workbook(_package(file), read_only=True)
    computed = openpyxl.load_workbook(file, read_only=True, data_only=True)
    for sheets in zip(written.worksheets, computed.worksheets, strict=True):
        yield f"# Sheet {sheets[0].title}"
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs save a wrong size, which would hide cells
        for rows in zip(*(sheet.iter_rows(values_only=True) for sheet in sheets), strict=True):
            if line := "\t".join(map(_cell, *rows)).rstrip("\t"):
                yield line


def _cell(written: Any, computed: Any) -> str:
    written = getattr(written, "text", written)  # an array formula
    if written is None or computed in (None, written):
        return "" if written is None else str(written)
    return f"{computed} ({written})"


def _pages(file: io.BytesIO) -> Iterator[str]:
    import pypdf
    from pypdf.errors import LimitReachedError

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it reports each flaw that it works around
    try:
        reader = pypdf.PdfReader(file)
        for number, page in enumerate(reader.pages, 1):
            yield f"# Page {number}"
            yield page.extract_text()
        yield from (f"{name}: {field.value}" for name, field in (reader.get_fields() or {}).items() if field.value)
    except LimitReachedError:
        raise OverflowError from None


_READERS = {".docx": _word, ".pptx": _slides, ".xlsx": _sheets, ".pdf": _pages}
