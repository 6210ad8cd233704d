"""One trial as report.js reads it, cut to its share of the page."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from eval_regression.reports.html_files import Files
from eval_regression.reports.html_text import cut, prose
from eval_regression.reports.wording import UNKNOWN, usage_cells
from eval_regression.results.record import Run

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
