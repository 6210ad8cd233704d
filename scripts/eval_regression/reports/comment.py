"""A result as Markdown for a pull request's comment or a job's summary."""

from eval_regression.errors import Exit
from eval_regression.reports import ci
from eval_regression.reports.rendering import render_markdown
from eval_regression.reports.result import AssertionResult, Result
from eval_regression.reports.result_json import run_counts
from eval_regression.workspace.record import Excerpt

# GitHub counts 65,536 characters. Bytes are never fewer, and the rest is room for a line of the poster's own.
COMMENT_BYTES = 65_000
_MOST_ROWS = 64
_DIFF_LINES = 8
_DIFF_WIDTH = 200
_GATES = {Exit.OK: "passes", Exit.FAILED: "fails", Exit.INCONCLUSIVE: "fails for want of a verdict"}


def comment(result: Result, fail_on_suspect: bool) -> str:
    """Each list gets as many rows as fit, and says how many it leaves out."""
    rows = _MOST_ROWS
    while len((text := _render(result, fail_on_suspect, rows)).encode()) > COMMENT_BYTES and rows:
        rows //= 2
    return text


def _render(result: Result, fail_on_suspect: bool, rows: int) -> str:
    return render_markdown(
        "comment.md.j2",
        result=result,
        ci=ci,
        rows=rows,
        causes=_causes(result),
        diff=_diff,
        gate=_GATES[result.exit(fail_on_suspect)],
        runs=run_counts(result),
    )


def _causes(result: Result) -> list[tuple[tuple[str, Excerpt], list[AssertionResult]]]:
    """Each guilty hunk once, with the assertions that it is blamed for."""
    causes: dict[tuple[str, Excerpt], list[AssertionResult]] = {}
    for each in ci.drops(result):
        certainty, hunks = ci.cause(result, each)
        for hunk in hunks:
            causes.setdefault((certainty, hunk), []).append(each)
    return list(causes.items())


def _diff(hunk: Excerpt) -> str:
    shown = []
    for sign, text in (("-", hunk.removed), ("+", hunk.added)):
        lines = text.splitlines()
        shown += [sign + line[:_DIFF_WIDTH] + "…" * (len(line) > _DIFF_WIDTH) for line in lines[:_DIFF_LINES]]
        shown += [f"{sign}…"] if lines[_DIFF_LINES:] else []
    return "\n".join(shown)
