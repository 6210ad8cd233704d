"""Finding credentials by their shape, in text that was not made by one of our trials."""

import re

_MASKED = "[masked]"
_NAME = (
    r"[\w.-]*(?:(?:api|access|private)[_-]?key|secret|token|passw(?:or)?d|credential|[_-]p(?:ass|wd))s?"
    r"(?:[_-]key(?:_base)?)?"
)
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?P<it>.*?)(?:-----END|\Z)",
        r"\b(?P<it>(?:sk|rk)[-_](?=[\w-]*[0-9A-Z])[\w-]{16,}|xox[a-z]-[\w-]{10,}|(?:AKIA|ASIA)[0-9A-Z]{16}\b)",
        r"\b(?P<it>(?:gh[pousr]_|github_pat_|glpat-|npm_|pypi-|hf_|AIza)(?=[\w-]*[0-9A-Z])[\w-]{20,})",
        r"\b(?P<it>eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
        r"hooks\.slack\.com/\w+/(?P<it>[\w/]{16,})",
        r"://[^/@:\s]*:(?P<it>[^/@\s]+)@",
        r"(?i)\b(?:bearer|authorization: *(?:basic|token)) +(?P<it>(?=[\w.~+/=-]*[0-9=])[\w.~+/=-]{12,})",
        # A quoted value, or a bare one as in a .env file. In code, `token = next_token()` names no secret.
        rf"""(?i)\b{_NAME}\\?["']? *[:=] *\\?["'](?P<it>[^\s"'\\$<{{]{{6,}})\\?["']""",
        rf"(?im)\b{_NAME}(?:=|: +| is )(?P<it>(?=\S*[0-9])[^\s\"'$<{{(\[]{{6,}})(?!\S)",
        r"(?m)^(?:export )?[A-Z0-9_]*(?:KEY|SECRET|TOKEN|PASSWORD|PASS|_PWD) *= *(?P<it>[^\s\"'$<{(\[]{6,})\r?$",
        r"(?im)^[ \t]*[\w.-]*passw(?:or)?d: +(?P<it>[^\s\"'$<{(\[]{12,})\r?$",
    )
]


def without_credentials(text: str) -> str:
    """Replace what looks like a key, a token or a password. This cannot be complete, so a person should check."""
    for shape in _SHAPES:
        text = shape.sub(_hidden, text)
    return text


def _hidden(match: re.Match[str]) -> str:
    text = match.string
    return f"{text[match.start() : match.start('it')]}{_MASKED}{text[match.end('it') : match.end()]}"
