"""The Jinja templates beside this file. Whatever a template prints is escaped for its format."""

import base64
import hashlib
import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from eval_regression.messages import counted, fenced, markdown, one_line, printable
from eval_regression.reports import wording
from eval_regression.verdict.findings import Status, Verdict

if TYPE_CHECKING:
    from jinja2 import Environment

_TEMPLATES = Path(__file__).with_name("templates")


class _Verbatim(str):
    """Markdown that is already safe."""


def render_markdown(template: str, **values: object) -> str:
    return _environment(html=False).get_template(template).render(values)


def render_page(name: str, scripts: Sequence[str] = (), /, **values: object) -> bytes:
    """NAME.html.j2 as one file, with its styles and scripts inside and a policy that allows nothing else."""
    style, style_hash = _asset(["page", name], "css")
    script, script_hash = _asset(["page", *(f"{name}-{each}" for each in scripts), name], "js")
    own = f"style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'"
    policy = f"default-src 'none'; {own}; img-src data:; base-uri 'none'; form-action 'none'"
    template = _environment(html=True).get_template(f"{name}.html.j2")
    page = io.BytesIO()  # joining the pieces as text would take several times the page's size
    template.stream(values, style=style, script=script, policy=policy).dump(page, "utf-8")
    return page.getvalue()


def _asset(names: Sequence[str], extension: str) -> tuple[str, str]:
    source = "".join((_TEMPLATES / f"{name}.{extension}").read_text(encoding="utf-8") for name in names)
    return source, base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


@cache
def _environment(html: bool) -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined
    from markupsafe import Markup

    safe, escaped = (Markup, printable) if html else (_Verbatim, markdown)
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=html,
        finalize=lambda value: value if isinstance(value, safe) else escaped(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "check_circular": False}
    environment.globals.update(Status=Status, Verdict=Verdict, wording=wording, counted=counted)
    environment.filters.update(cut=one_line, located=wording.located, decided=wording.decided_lines, verbatim=_Verbatim)
    environment.filters["fenced"] = lambda text, language: _Verbatim(fenced(text, language))
    return environment
