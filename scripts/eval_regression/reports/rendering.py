"""The Jinja templates beside this file. Whatever a template prints is escaped for its format."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from eval_regression.reports import wording
from eval_regression.text import counted, fenced, markdown, one_line
from eval_regression.verdict.findings import Status, Verdict

if TYPE_CHECKING:
    from jinja2 import Environment


class _Verbatim(str):
    """Markdown that is already safe."""


def render_markdown(template: str, **values: object) -> str:
    return _markdown_environment().get_template(template).render(values)


@cache
def _markdown_environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        finalize=lambda value: value if isinstance(value, _Verbatim) else markdown(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(Status=Status, Verdict=Verdict, wording=wording, counted=counted)
    environment.filters.update(
        cut=one_line,
        verbatim=_Verbatim,
        fenced=lambda text, language="": _Verbatim(fenced(text, language)),
    )
    return environment
