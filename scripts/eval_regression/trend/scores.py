"""Scores from 0 to 1: reading them in the shapes that people write, comparing and printing them."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from eval_regression.errors import InputError
from eval_regression.text import one_line

BARE_AXIS = "score"
"""The axis of a case that was given as a bare number."""
_NAME_KEYS = ("name", "case", "id")
_AXES_KEYS = ("axes", "scores")


def read_score(value: object, place: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        shown = one_line(json.dumps(value, default=str), 40)
        raise InputError(f"{place} is {shown}; give a number from 0 to 1, such as 0.9")
    return float(value)


def read_cases(value: object) -> dict[str, dict[str, float]]:
    """Case -> axis -> score, from a mapping or a list of cases."""
    cases: dict[str, dict[str, float]] = {}
    for name, axes in _named(value):
        if name in cases:
            raise InputError(f"case {name!r} comes twice; give each case one entry")
        cases[name] = _read_axes(axes, f"case {name!r}")
    return cases


def mean(scores: Iterable[float]) -> float:
    values = list(scores)
    return round(sum(values) / len(values), 12)


def difference(old: float, new: float) -> float:
    """`new - old` as decimals have it: in floating point, 0.92 - 0.90 is more than 0.02."""
    return round(new - old, 12) + 0.0  # adding zero turns -0.0 into 0.0


def decimal(value: float, unlike: float | None = None) -> str:
    """Two decimal places, or as many as it takes to tell the value from `unlike`."""
    places = next((n for n in range(2, 13) if unlike is None or round(value, n) != round(unlike, n)), 2)
    return f"{value:.{places}f}"


def signed(change: float) -> str:
    return ("-" if change < 0 else "+") + decimal(abs(change), unlike=0)


def _named(cases: object) -> Iterator[tuple[str, Any]]:
    if isinstance(cases, dict):
        yield from cases.items()
        return
    if not isinstance(cases, list):
        raise InputError('the cases are neither a mapping nor a list; write {"perCase": {"case": {"axis": 0.9}}}')
    for number, case in enumerate(cases, 1):
        names = [case[key] for key in _NAME_KEYS if key in case] if isinstance(case, dict) else []
        if not names or not isinstance(names[0], str | int):
            raise InputError(f'case {number} has no name; write {{"name": "case", "axes": {{"axis": 0.9}}}}')
        yield str(names[0]), {key: value for key, value in case.items() if key not in _NAME_KEYS}


def _read_axes(axes: object, place: str) -> dict[str, float]:
    if not isinstance(axes, dict):
        return {BARE_AXIS: read_score(axes, place)}
    scores = next((axes[key] for key in _AXES_KEYS if isinstance(axes.get(key), dict)), axes)
    if not scores:
        raise InputError(f"{place} has no score; give it one, or leave the case out")
    return {axis: read_score(score, f"{place}, axis {axis!r}") for axis, score in scores.items()}
