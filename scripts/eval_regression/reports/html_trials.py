"""One trial as report.js reads it, cut to its share of the page."""

import base64
import json
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from eval_regression.files import is_binary
from eval_regression.reports.wording import UNKNOWN, usage_cells
from eval_regression.results.record import Run

_SHORTEST_CUT = 200
_FEWEST_ITEMS = 5
_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}… [{len(text) - length:,} more characters]"


def trial_json(run: Run, assertion_ids: Sequence[str], allowance: int) -> dict[str, Any]:
    """About `allowance` characters of it. What is empty is left out."""
    trial, transcript = run.trial, run.trial.transcript
    most = max(_FEWEST_ITEMS, allowance // (2 * _SHORTEST_CUT))
    calls, remarks, deleted = (transcript.calls or ())[:most], transcript.remarks[:most], transcript.deleted[:most]
    files = list(transcript.files.items())[:most]
    omitted = sum(
        max(0, len(items) - most)
        for items in (transcript.calls or (), transcript.remarks, transcript.files, transcript.deleted)
    )
    grades = [trial.grades[name] for name in assertion_ids] if trial.grades else []
    inputs = [_input_text(call.input) for call in calls]
    texts = [*inputs, *remarks, *(call.result for call in calls), *(grade.evidence for grade in grades)]
    lengths = [*map(len, texts), *(len(content) for _, content in files), len(transcript.answer)]
    length = _fair_length(lengths, allowance)
    fields = {
        "ending": trial.ending.value,
        "paired": run.paired,
        "reused": run.reused,
        "usage": _usage(run),
        "problem": cut(trial.problem, length),
        "denied": trial.denied,
        "grades": [(grade.passed, cut(grade.evidence, length)) for grade in grades],
        "answer": cut(transcript.answer, max(length, allowance // 2)),
        "remarks": [cut(remark, length) for remark in remarks],
        "calls": [
            {"name": call.name, "input": cut(text, length), "result": cut(call.result, length), "failed": call.failed}
            for call, text in zip(calls, inputs, strict=True)
        ],
        "files": [_file_json(path, content, length) for path, content in files],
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


def _file_json(path: str, content: bytes, length: int) -> dict[str, Any]:
    file = {"path": path, "size": len(content)}
    kind = _IMAGES.get(PurePosixPath(path).suffix.lower())
    if kind and 0 < len(content) <= length:
        return file | {"image": f"data:image/{kind};base64,{base64.b64encode(content).decode()}"}
    if kind or is_binary(content):
        return file
    return file | {"text": cut(content.decode(errors="replace"), length)}
