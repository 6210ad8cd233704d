"""What an Office file or a PDF holds besides its running text, which a judge would otherwise take to be absent."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree

from eval_regression.text import one_line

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


def other_contents(path: str, content: bytes) -> list[str]:
    """A line for each thing. Call it only for a document whose text could be read, which bounds its size."""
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
