"""A result as Markdown for a pull request's comment or a job's summary."""

from eval_regression.errors import Exit
from eval_regression.reports.rendering import render_markdown
from eval_regression.reports.wording import diff_lines, headline, row_headline
from eval_regression.results.record import Excerpt
from eval_regression.results.result import Overall, Result

# GitHub counts 65,536 characters. Bytes are never fewer, and the rest is room for a line of the poster's own.
COMMENT_BYTES = 65_000
_MOST_ROWS = 64
_SHARES = 4
"""One target among many gets at most this part of the room that is left."""
_DIFF_LINES = 16
_DIFF_WIDTH = 200
_GATES = {Exit.OK: "passes", Exit.FAILED: "fails", Exit.INCONCLUSIVE: "fails for want of a verdict"}


def comment(whole: Overall) -> str:
    if result := whole.single:
        return _fitted(result, headline(result), COMMENT_BYTES)
    text = render_markdown("overall.md.j2", result=whole, rows=_MOST_ROWS // 2, gate=_GATES[whole.exit()])
    for position, each in enumerate(whole.worst_first):
        room = COMMENT_BYTES - len(text.encode()) - 1
        section = _fitted(each, row_headline(each, whole), room // min(len(whole.targets) - position, _SHARES))
        text += f"\n{section}" if len(section.encode()) <= room else ""
    return text


def _fitted(result: Result, headline: str, room: int) -> str:
    """Each list gets as many rows as fit, and says how many it leaves out."""
    values = {"result": result, "headline": headline, "diff": _diff, "gate": _GATES[result.exit()]}
    rows = _MOST_ROWS
    while len((text := render_markdown("comment.md.j2", rows=rows, **values)).encode()) > room and rows:
        rows //= 2
    return text


def _diff(hunk: Excerpt) -> str:
    lines = diff_lines(hunk)
    shown = [line[:_DIFF_WIDTH] + "…" * (len(line) > _DIFF_WIDTH) for line in lines[:_DIFF_LINES]]
    return "\n".join([*shown, "…"] if lines[_DIFF_LINES:] else shown)
