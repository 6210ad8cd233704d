"""The Jinja templates beside this file. Whatever a template prints is escaped for its format."""

import base64
import hashlib
import io
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from eval_regression.reports import wording
from eval_regression.text import counted, fenced, markdown, one_line, printable
from eval_regression.verdict.findings import Status, Verdict

if TYPE_CHECKING:
    from jinja2 import Environment

_TEMPLATES = Path(__file__).with_name("templates")


class _Verbatim(str):
    """Markdown that is already safe."""


def render_markdown(template: str, **values: object) -> str:
    return _markdown_environment().get_template(template).render(values)


def render_page(name: str, scripts: Sequence[str] = (), /, **values: object) -> bytes:
    """NAME.html.j2 as one file, with its styles and scripts inside and a policy that allows nothing else."""
    style, script = _assets([name], "css"), _assets([*(f"{name}-{each}" for each in scripts), name], "js")
    policy = (
        f"default-src 'none'; style-src {_source_hash(style)}; script-src {_source_hash(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    template = _html_environment().get_template(f"{name}.html.j2")
    page = io.BytesIO()  # joining the pieces as text would take several times the page's size
    template.stream(values, style=style, script=script, policy=policy).dump(page, "utf-8")
    return page.getvalue()


def _assets(names: Sequence[str], extension: str) -> str:
    return "".join((_TEMPLATES / f"{part}.{extension}").read_text(encoding="utf-8") for part in ("page", *names))


def _source_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


@cache
def _markdown_environment() -> "Environment":
    environment = _environment(lambda value: value if isinstance(value, _Verbatim) else markdown(str(value)))
    environment.filters.update(
        verbatim=_Verbatim,
        fenced=lambda text, language="": _Verbatim(fenced(text, language)),
    )
    return environment


@cache
def _html_environment() -> "Environment":
    environment = _environment(lambda value: value if hasattr(value, "__html__") else printable(str(value)))
    environment.autoescape = True
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _environment(finalize: Callable[[object], object]) -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        finalize=finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(Status=Status, Verdict=Verdict, wording=wording, counted=counted)
    environment.filters.update(cut=one_line, located=wording.located, decided=wording.decided_lines)
    return environment
