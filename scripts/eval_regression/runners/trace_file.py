"""What a `--command` may tell us about its work, in the file that $EVAL_TRACE_FILE names."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from eval_regression import limits
from eval_regression.errors import InputError
from eval_regression.files import parse_json
from eval_regression.runners.base import Fault
from eval_regression.schemas import violation
from eval_regression.trial import ToolCall, Usage

_NAME = "$EVAL_TRACE_FILE"
_SHAPE = '{"tool_calls": [{"name": "Read", "input": {}}], "tokens": 120, "cost_usd": 0.01}'


_MEANT = {
    **dict.fromkeys(("arguments", "args", "parameters", "params"), "input"),
    **dict.fromkeys(("toolCalls", "calls"), "tool_calls"),
    **dict.fromkeys(("cost", "costUsd", "total_cost_usd"), "cost_usd"),
    "total_tokens": "tokens",
}
"""Other tools' names. Passing over one would let a forbidden call, or a budget, go unnoticed."""


@dataclass(frozen=True)
class Trace:
    calls: tuple[ToolCall, ...] | None = None
    """None when the command did not say, which is not the same as no call."""
    usage: Usage = field(default_factory=Usage)


def read_trace(path: Path) -> Trace:
    """Raises a Fault if the file is there and is not a trace."""
    if not path.exists():
        return Trace()
    if not path.is_file() or path.stat().st_size > limits.OUTPUT_BYTES:
        raise Fault(f"{_NAME} is not a plain file of at most {limits.OUTPUT_BYTES // limits.MIB} MiB; write one")
    try:
        document = parse_json(path.read_bytes(), _NAME)
    except InputError as error:
        raise Fault(str(error)) from None
    if problem := violation("trace", document):
        raise Fault(f"{_NAME}: {problem}; write it like {_SHAPE}")
    tokens, cost, listed = map(document.get, ("tokens", "cost_usd", "tool_calls"))
    for entry in (document, *(listed or ())):
        if wrong := next((key for key in entry if key in _MEANT and _MEANT[key] not in entry), None):
            raise Fault(f'{_NAME}: "{wrong}" is not read; call it "{_MEANT[wrong]}", as in {_SHAPE}')
    if cost is not None and math.isnan(cost):  # it passes any bound, and would switch the budget off
        raise Fault(f"{_NAME}: cost_usd is NaN; give a number, or leave it out")
    calls = None if listed is None else tuple(ToolCall(call["name"], call.get("input") or {}) for call in listed)
    return Trace(calls, Usage(None if tokens is None else int(tokens), cost))
