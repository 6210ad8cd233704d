"""A model's text, made ready for a page."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from eval_regression.text import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore

_SIGNS = "*_`#|>[~"
_LIST_ITEM = re.compile(r"[ \t]*([-+=]|\d+[.)])")
_LONGEST_RENDERED = 50_000


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}… [{len(text) - length:,} more characters]"


def prose(text: str) -> dict[str, str]:
    """The source and, if it seems to hold Markdown, its rendering."""
    own = text.partition("… [")[0]
    has_markup = any(sign in own for sign in _SIGNS) or any(map(_LIST_ITEM.match, own.split("\n")))
    is_markdown = has_markup and len(text) <= _LONGEST_RENDERED
    return {"source": text, "html": _rendered(text)} if is_markdown else {"source": text}


@lru_cache(maxsize=256)
def _rendered(text: str) -> str:
    return str(_renderer().render(printable(text)))


@cache
def _renderer() -> "MarkdownIt":
    """Raw HTML stays text, an image becomes a link, and a link can only lead to a web page."""
    from markdown_it import MarkdownIt

    renderer = MarkdownIt("js-default", {"html": False, "breaks": True}).disable("image")
    renderer.validateLink = lambda url: url.lower().startswith(("https://", "http://"))  # type: ignore[method-assign]
    renderer.core.ruler.push("fit the page", _fit_the_page)
    return renderer


def _fit_the_page(state: "StateCore") -> None:
    """The page's policy refuses a table's styles, and an answer's headings rank below the page's own."""
    for token in state.tokens:
        token.attrs.pop("style", None)
        if token.type.startswith("heading_"):
            token.tag = "h5" if token.tag in ("h1", "h2") else "h6"
