"""A case's trials as report.js reads them, cut to their share of the page."""

import html
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import TYPE_CHECKING, Any

from eval_regression.grading.transcript import fair_length
from eval_regression.reports.html_diff import changed_words, changes
from eval_regression.reports.html_files import Files
from eval_regression.reports.wording import UNKNOWN, usage_cells
from eval_regression.results.record import CaseRecord, Run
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
    text = printable(text)
    own = text.partition("… [")[0]
    has_markup = any(sign in own for sign in _SIGNS) or any(map(_LIST_ITEM.match, own.split("\n")))
    is_markdown = has_markup and len(text) <= _LONGEST_RENDERED
    return {"source": text, "html": _rendered(text)} if is_markdown else {"source": text}


@lru_cache(maxsize=256)
def _rendered(text: str) -> str:
    return str(_renderer().render(text))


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


_SHORTEST_CUT = 200
_FEWEST_ITEMS = 5


@dataclass(frozen=True)
class Share:
    """What one case gets of the page."""

    characters: int
    """For each trial."""
    pairs: int


def trials_json(record: CaseRecord, assertion_ids: Sequence[str], share: Share, files: Files) -> dict[str, Any]:
    """The trials, and the differences of each old one from each new one. Of too many pairs, the most telling."""
    sides: dict[str, list[dict[str, Any]]] = {"old": [], "new": []}
    for number in range(max(len(record.old), len(record.new))):  # so that both sides get a share of the room
        for trials, runs in zip(sides.values(), (record.old, record.new), strict=True):
            trials += [_trial_json(run, assertion_ids, share.characters, files) for run in runs[number : number + 1]]
    old, new = sides.values()
    was, now = ([[grade[0] for grade in trial.get("grades", ())[:1]] for trial in each] for each in (old, new))
    ranked = sorted((was[i] == now[j], abs(i - j), i, j) for i, j in product(range(len(old)), range(len(new))))
    pairs = {f"{i} {j}": _pair_json(old[i], new[j], files) for *_, i, j in ranked[: share.pairs]}
    return {**sides, "pairs": pairs, **files.end_case()}


def _pair_json(old: Mapping[str, Any], new: Mapping[str, Any], files: Files) -> dict[str, Any]:
    for path, position in old.get("files", {}).items():
        files.compare(position, new.get("files", {}).get(path, position))
    calls = ([(call["turn"], call["name"], call["input"]) for call in each.get("calls", ())] for each in (old, new))
    answers = list(zip(old.get("answers", ()), new.get("answers", ()), strict=False))
    marks = {"calls": list(changes(*calls)), "source": [changed_words(a["source"], b["source"]) for a, b in answers]}
    if any("html" in answer for pair in answers for answer in pair):
        marks["html"] = [changed_words(_as_read(a), _as_read(b)) for a, b in answers]
    return marks


def _as_read(answer: Mapping[str, str]) -> str:
    """The text that the browser will hold, since marks go by its characters."""
    return html.unescape(re.sub("<[^>]*>", "", answer["html"])) if "html" in answer else answer["source"]


def _trial_json(run: Run, assertion_ids: Sequence[str], allowance: int, files: Files) -> dict[str, Any]:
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
    fair = fair_length(lengths, allowance)
    length = max(allowance if fair is None else fair, _SHORTEST_CUT)
    said = [cut(turn.answer, length) for turn in transcript.turns]
    if not said and transcript.answer:
        said = [cut(transcript.answer, max(length, allowance // 2))]
    turn_of = dict(enumerate(number for number, turn in enumerate(transcript.turns, 1) for _ in range(turn.calls)))
    positions = {path: files.position(path, content) for path, content in written}
    originals = {path: files.position(path, was) for path, was in transcript.originals.items() if path in positions}
    for path, position in originals.items():
        files.compare(position, positions[path])
    fields = {
        "ending": trial.ending.value,
        "paired": run.paired,
        "reused": run.reused,
        "usage": _usage(run),
        "problem": cut(trial.problem, length),
        "denied": trial.denied,
        "grades": [(grade.passed, cut(grade.evidence, length), grade.overruled) for grade in grades],
        "messages": [cut(turn.message, length) for turn in transcript.turns],
        "answers": list(map(prose, said)),
        "remarks": [cut(remark, length) for remark in remarks],
        "calls": [
            {"name": call.name, "input": cut(text, length), "result": cut(call.result, length), "failed": call.failed}
            | {"turn": turn_of.get(position, 0)}
            for position, (call, text) in enumerate(zip(calls, inputs, strict=True))
        ],
        "files": positions,
        "originals": originals,
        "deleted": deleted,
        "omitted": omitted,
    }
    return {name: value for name, value in fields.items() if value}


def _usage(run: Run) -> list[str]:
    tokens, *others = usage_cells(run.trial.usage)
    return [cell for cell in (f"{tokens} tokens", *others) if not cell.startswith(UNKNOWN)]


def _input_text(arguments: Mapping[str, Any]) -> str:
    """Texts come first, because the first line stands for the call."""
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in sorted(arguments.items(), key=lambda item: not isinstance(item[1], str))
    )
