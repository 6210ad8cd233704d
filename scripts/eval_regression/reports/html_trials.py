"""One trial as report.js reads it, cut to its share of the page."""

import base64
import json
import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from eval_regression.documents import is_document
from eval_regression.files import is_binary
from eval_regression.grading.transcript import media_type, text_to_show
from eval_regression.limits import MIB
from eval_regression.reports.wording import UNKNOWN, usage_cells
from eval_regression.results.record import Run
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


_ALL_BYTES = 48 * MIB
_FILE_BYTES = 8 * MIB
_TEXT_CHARACTERS = 200_000


class Files:
    """One page's room for them. The gravest cases come first, and a case holds each content once."""

    def __init__(self) -> None:
        self._room = _ALL_BYTES
        self._positions: dict[tuple[str, bytes], int] = {}
        self._contents: list[dict[str, Any]] = []

    def position(self, path: str, content: bytes) -> int:
        if (path, content) not in self._positions:
            self._positions[path, content] = len(self._contents)
            self._contents.append({"size": len(content), **self._shown(path, content)})
        return self._positions[path, content]

    def end_case(self) -> list[dict[str, Any]]:
        contents, self._contents, self._positions = self._contents, [], {}
        return contents

    def _shown(self, path: str, content: bytes) -> dict[str, Any]:
        if not content or self._room <= 0:
            return {}
        image = media_type(content) or ("image/svg+xml" if path.lower().endswith(".svg") else None)
        has_text = is_document(path) or not (media_type(content) or is_binary(content))
        shown = {"text": cut(text_to_show(path, content), _TEXT_CHARACTERS)} if has_text else {}
        is_whole = shown.get("text", "").encode(errors="replace") == content
        if len(content) <= _FILE_BYTES and (image or not is_whole):
            shown |= {"data": base64.b64encode(content).decode(), "image": image or ""}
        self._room -= sum(map(len, shown.values()))
        return {**shown, "whole": is_whole}


_SHORTEST_CUT = 200
_FEWEST_ITEMS = 5


def trial_json(run: Run, assertion_ids: Sequence[str], allowance: int, files: Files) -> dict[str, Any]:
    """About `allowance` characters of it. What is empty is left out."""
    trial, transcript = run.trial, run.trial.transcript
    most = max(_FEWEST_ITEMS, allowance // (2 * _SHORTEST_CUT))
    made, answers = transcript.calls or transcript.mock_calls or (), {turn.answer for turn in transcript.turns}
    calls, deleted = made[:most], transcript.deleted[:most]
    remarks = [remark for remark in transcript.remarks[:most] if remark not in answers]
    written = list(transcript.files.items())[:most]
    omitted = sum(
        max(0, len(items) - most) for items in (made, transcript.remarks, transcript.files, transcript.deleted)
    )
    grades = [trial.grades[name] for name in assertion_ids] if trial.grades else []
    inputs = [_input_text(call.input) for call in calls]
    texts = [*inputs, *remarks, *(call.result for call in calls), *(grade.evidence for grade in grades)]
    lengths = [*map(len, texts), *map(len, answers), len(transcript.answer)]
    length = _fair_length(lengths, allowance)
    fields = {
        "ending": trial.ending.value,
        "paired": run.paired,
        "reused": run.reused,
        "usage": _usage(run),
        "problem": cut(trial.problem, length),
        "denied": trial.denied,
        "grades": [(grade.passed, cut(grade.evidence, length), grade.overruled) for grade in grades],
        "answer": transcript.answer and not answers and prose(cut(transcript.answer, max(length, allowance // 2))),
        "turns": [(cut(turn.message, length), prose(cut(turn.answer, length))) for turn in transcript.turns],
        "remarks": [cut(remark, length) for remark in remarks],
        "calls": [
            {"name": call.name, "input": cut(text, length), "result": cut(call.result, length), "failed": call.failed}
            for call, text in zip(calls, inputs, strict=True)
        ],
        "files": [(path, files.position(path, content)) for path, content in written],
        "deleted": deleted,
        "omitted": omitted,
    }
    return {name: value for name, value in fields.items() if value}


def _fair_length(lengths: Sequence[int], allowance: int) -> int:
    """The length to cut the longest texts to, so that all fit and the short ones stay whole."""
    left = allowance
    for position, length in enumerate(sorted(lengths)):
        share = left // (len(lengths) - position)
        if length > share:
            return max(share, _SHORTEST_CUT)
        left -= length
    return max(allowance, _SHORTEST_CUT)


def _usage(run: Run) -> list[str]:
    tokens, *others = usage_cells(run.trial.usage)
    return [cell for cell in (f"{tokens} tokens", *others) if not cell.startswith(UNKNOWN)]


def _input_text(arguments: Mapping[str, Any]) -> str:
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in arguments.items()
    )
