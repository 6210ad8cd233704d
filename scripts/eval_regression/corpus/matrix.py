"""The index as Markdown, for people."""

import re
from collections.abc import Sequence

from eval_regression.corpus.index import Index
from eval_regression.text import markdown

MATRIX_FILE = "coverage-matrix.md"
_INTRODUCTION = (
    "# Coverage matrix\n\n`eval-regression corpus index --write` rewrites the tables and keeps all other text.\n"
)


def render_matrix(index: Index, existing: str = "") -> str:
    """Put the two tables into the page, in place of their earlier selves."""
    cases = [(suite.skill, case_id, case) for suite in index.suites.values() for case_id, case in suite.cases.items()]
    by_case = [
        (markdown(skill), _code(case_id), _listed(case.categories), _listed(case.scenarios))
        for skill, case_id, case in cases
    ]
    by_tag = [
        (f"**{markdown(tag)}**", _listed([f"{skill}/{case_id}" for skill, case_id, case in cases if tag in case.tags]))
        for tag in (*index.categories, *index.scenarios)
    ]
    page = existing or _INTRODUCTION
    page = _with_table(page, "Cases", ("Skill", "Case ID", "Behavioral categories", "Integrated scenarios"), by_case)
    return _with_table(page, "Coverage summary", ("Requirement", "Covered by"), by_tag)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table of cells that are already escaped."""
    first, *others = (f"| {' | '.join(row)} |\n" for row in (header, *rows))
    return f"{first}{'|---' * len(header)}|\n{''.join(others)}"


def _with_table(page: str, heading: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    earlier = re.search(r"^\| *" + r" *\| *".join(header) + r" *\|.*\n?(?:\|.*\n?)*", page, re.MULTILINE)
    if earlier:
        return page[: earlier.start()] + _table(header, rows) + page[earlier.end() :]
    return f"{page.rstrip()}\n\n## {heading}\n\n{_table(header, rows)}"


def _code(case_id: str) -> str:
    return f"`{case_id}`" if re.fullmatch(r"[\w./-]+", case_id) else markdown(case_id)


def _listed(items: Sequence[str]) -> str:
    return markdown(", ".join(items)) or "—"
