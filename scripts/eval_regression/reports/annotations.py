"""Findings as GitHub's annotations, which a pull request shows beside the lines concerned."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from eval_regression.sarif import Finding
from eval_regression.text import for_log, workflow_command

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
# GitHub drops what exceeds these without a word.
_PER_LEVEL = 10
_MESSAGE_CHARACTERS = 4096
_ROOM_FOR_THE_COUNT = 50


def annotations(target: str, findings: Sequence[Finding]) -> Iterator[str]:
    """One workflow command for each rule and place, however many findings share them."""
    for level, name in _LEVELS.items():
        places: dict[object, list[Finding]] = defaultdict(list)
        for each in findings:
            if each.severity == level:
                places[each.rule, each.file, each.line, each.end_line].append(each)
        groups = list(places.values())
        shown = groups if len(groups) <= _PER_LEVEL else groups[: _PER_LEVEL - 1]
        for group in shown:
            first = group[0]
            yield workflow_command(
                name,
                _message(group),
                file=first.file,
                line=first.line,
                endLine=max(first.end_line or 0, first.line),
                title=f"{target}: {first.rule.description}",
            )
        if left := sum(map(len, groups[len(shown) :])):
            yield workflow_command(name, _more(left), title=target)


def _message(group: Sequence[Finding]) -> str:
    messages: list[str] = []
    room = _MESSAGE_CHARACTERS - _ROOM_FOR_THE_COUNT
    for each in group:
        message = for_log(each.message)
        if messages and len(message) > room:
            messages.append(_more(len(group) - len(messages)))
            break
        messages.append(message[:room])
        room -= len(message) + 2
    return "\n\n".join(messages)


def _more(number: int) -> str:
    return f"And {number} more, in the full report."
