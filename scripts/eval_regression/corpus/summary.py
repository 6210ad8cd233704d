"""The changes as Markdown, which reads as well in a terminal as in a pull request."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from eval_regression.corpus.changes import Change, Severity
from eval_regression.text import counted, markdown

_HEADINGS = {
    Severity.REGRESSION: "Regressions",
    Severity.MATERIAL: "Material changes",
    Severity.BENIGN: "Benign changes",
}


def render_changes(changes: Sequence[Change], compared: str) -> str:
    """Lead with the counts. Below, each rule that fired stands once, with its action and then its findings."""
    counts = Counter(change.severity for change in changes)
    answer = (
        f"{counted(counts[Severity.REGRESSION], 'regression')}, "
        f"{counts[Severity.MATERIAL]} material, {counts[Severity.BENIGN]} benign"
    )
    lines = [f"## Eval changes: {answer if changes else 'none'}", "", markdown(compared)]
    ordered = sorted(changes, key=lambda change: (change.severity.rank, change.kind, change.suite))
    for severity, of_class in groupby(ordered, lambda change: change.severity):
        lines += ["", f"### {_HEADINGS[severity]}"]
        for (kind, action), of_kind in groupby(of_class, lambda change: (change.kind, change.action)):
            lines += ["", f"**{kind}**. Required action: {action}", ""]
            for suite, of_suite in groupby(of_kind, lambda change: change.suite):
                lines += [f"- {markdown(suite)}", *map(_finding, of_suite)]
    return "\n".join(lines)


def _finding(change: Change) -> str:
    return f"  - {markdown(change.detail if change.case is None else f'Case {change.case}: {change.detail}')}"
