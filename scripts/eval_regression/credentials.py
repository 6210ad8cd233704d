"""Keeping the user's credentials out of what we save, since workspaces become CI artifacts."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from eval_regression.config import all_variables, endpoint_variables

T = TypeVar("T")

_NAME = re.compile(r"(KEYS?|TOKEN|SECRETS?|PASS(WORD|WD|PHRASE)|CREDENTIALS?)(_|$)|_(PAT|PWD|AUTH|HEADERS)$", re.I)
_ABOUT_A_CREDENTIAL = re.compile(r"GIT_CONFIG_KEY.*|.*_(FILE|PATH|DIR)")
_IN_A_URL = re.compile(r"://[^/@:\s]*:([^/@\s]+)@")
_IN_A_HEADER = re.compile(r"(?:key|token|secret|auth)[\w-]*:(?: *Bearer| *Basic)? *(\S+)", re.IGNORECASE)
_ORDINARY = re.compile(r".{0,7}|[a-z]{1,11}")  # masking `true` or `postgres` would garble ordinary text
_TOKEN = re.compile(r"[\w+=.-]{32,}")  # not a path or a sentence, whose start may well stand elsewhere
_RANDOM = re.compile(r"(?=.*[0-9])(?=.*[a-z])(?=.*[A-Z])(?=.*[A-Za-z0-9]{16})[\w+=-]+")  # whatever its name
_SHORTEST_PIECE = 20


class Mask:
    """Replaces each known credential with `[masked NAME]`, and whatever has the shape of one with `[masked]`."""

    def __init__(self, *projects: Path) -> None:
        """It knows the settings of the `projects`, of the working directory and of each path on the command line."""
        named = map(Path, filter(os.path.exists, sys.argv[1:]))
        settings = all_variables(place.resolve() for place in (Path(), *named, *projects))
        secrets = [(name, each) for name, value in (*os.environ.items(), *settings) for each in _secrets(name, value)]
        secrets += [(name, value) for name, value in settings if _RANDOM.fullmatch(value)]
        found = {
            spelling: f"[masked {name}]"
            for name, secret in secrets
            if not _ORDINARY.fullmatch(secret)
            for spelling in (secret, json.dumps(secret, ensure_ascii=False)[1:-1])  # as a trace has it
        }
        self._secrets = sorted(found.items(), key=lambda item: -len(item[0]))

    def __call__(self, value: T) -> T:
        return cast(T, self._mask(value))

    def _mask(self, value: Any) -> Any:
        if isinstance(value, str):
            for secret, label in self._secrets:
                value = _without_pieces(value.replace(secret, label), secret, label)
            return without_credentials(value)
        if names := _field_names(value.__class__):
            return self._mask_fields(value, names)
        if isinstance(value, tuple | list):
            return getattr(value, "_make", type(value))(map(self._mask, value))  # a named tuple has `_make`
        if isinstance(value, bytes):
            return self._mask(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if isinstance(value, Mapping):
            return {self._mask(key): self._mask(item) for key, item in value.items()}
        return value

    def _mask_fields(self, value: Any, names: tuple[str, ...]) -> Any:
        """A record has some hundred thousand fields. Most are empty or numbers, and nearly all stay as they are."""
        for name in names:
            if (item := getattr(value, name)) and not isinstance(item, int | float):
                masked = self._mask(item)
                if masked is not item and masked != item:
                    import dataclasses  # loading it takes as long as starting Python, and `show` has no use for it

                    value = dataclasses.replace(value, **{name: masked})
        return value


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    fields = getattr(kind, "__dataclass_fields__", {})
    return tuple(name for name, field in fields.items() if "ClassVar" not in str(field.type))


def credential_names() -> list[str]:
    variables = (*os.environ.items(), *endpoint_variables().items())
    return sorted({name for name, value in variables if _secrets(name, value)})


def _secrets(name: str, value: str) -> list[str]:
    if not _NAME.search(name) or _ABOUT_A_CREDENTIAL.fullmatch(name):
        return _IN_A_URL.findall(value)
    return [value.strip(), *(_IN_A_HEADER.findall(value) if name.upper().endswith("HEADERS") else ())]


def _without_pieces(text: str, secret: str, label: str) -> str:
    """An error message is cut to length before it gets here, which can leave the start or the end of a token."""
    if (secret[:_SHORTEST_PIECE] in text or secret[-_SHORTEST_PIECE:] in text) and _TOKEN.fullmatch(secret):
        for length in range(len(secret) - 1, _SHORTEST_PIECE - 1, -1):
            text = text.replace(secret[:length], label).replace(secret[-length:], label)
    return text


# Finding credentials by their shape, wherever they came from. This cannot be complete.
# The time is linear: a pattern starts with fixed text, and what can fail after that is bounded or cannot overlap with
# the next attempt. A value never holds a quote or half an escape, so a line of JSON stays valid.
# The scanners on PyPI are native programs of 17 MB and more, or, like detect-secrets, lack today's keys and backtrack.
_SHORTEST = 12
_RARITY = "wk.-AKSJ:_"  # some characters of those starts, from the commoner in ordinary text to the rarer
_PLACEHOLDER = re.compile(r"(?i:your|xxxx|pass(word)?$)|\W+$|[A-Z]+(_[A-Z]+)+$")
_KEYLIKE = r"(?=[\w-]{0,64}[0-9A-Z])[\w-]"
_VENDORS = {
    "sk-|sk_|rk_": rf"{_KEYLIKE}{{16,}}",
    "ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|glrt-|gldt-|dckr_pat_|dop_v1_|AIza|GOCSPX-": rf"{_KEYLIKE}{{20,}}",
    "pypi-AgE|ya29.|whsec_|shpat_|lin_api_|sntrys_|ATATT|hvs.|AGE-SECRET-KEY-": rf"{_KEYLIKE}{{20,}}",
    "npm_|hf_|gsk_|xai-|pplx-|ntn_|dapi": r"(?=\w{0,64}[0-9])[A-Za-z0-9]{24,}",
    "xoxb-|xoxp-|xoxa-|xoxs-|xoxr-|xapp-": rf"{_KEYLIKE}{{10,}}",
    "AKIA|ASIA": r"[0-9A-Z]{16}\b",
    "SG.": r"[\w-]{22}\.[\w-]{43}",
    "eyJ": r"[\w-]{8,1024}\.[\w-]{8,}\.[\w-]*",
}
"""What follows each prefix of a token."""
_BARE = r"""[^\s"'`\\$<{(\[]"""
_ENDS = r"""(?=[\s"'`\\]|\Z)"""
_LINE_ENDS = r"""(?=[\r\n"]|\\[rn]|\Z)"""
_ATTRIBUTE = rf"[a-z_]{{1,20}}\.[A-Za-z_.]{{1,60}}{_ENDS}"
_ASSIGNED = (
    r"(?:[_-]key(?:_base)?)?(?:"
    r"""\\?["']? {0,20}[:=] {0,20}\\?["'](?P<quoted>[^\s"'\\$<{\[]{6,4096})\\?["']"""
    # In code, `token = next_token()` names no secret.
    rf"|(?:=|: {{1,20}}| is )(?P<bare>(?={_BARE}{{0,64}}[0-9]){_BARE}{{6,512}}){_ENDS})"
)
_NAMES = "api_key|api-key|apikey|access_key|accesskey|private_key|accountkey|secret|token|credential|credentials"
_PASSWORDS = "password|passwd|passphrase|_pass|_pwd"
_IN_ANY_CASE = {
    f"{_NAMES}|{_PASSWORDS}": _ASSIGNED,
    "password:|passwd:": rf" {{1,20}}({_BARE}{{12,512}}){_LINE_ENDS}",
    "bearer |authorization: basic |authorization: token ": r"((?=[\w.~+/-]{0,64}[0-9=])[\w.~+/=-]{12,})",
}
_AS_WRITTEN = {
    "KEY|SECRET|TOKEN|PASSWORD|PASS|_PWD": rf" ?= ?(?!{_ATTRIBUTE})({_BARE}{{6,512}}){_LINE_ENDS}",
    "PASSWORD=|PASSPHRASE=|SECRET=": r"""\\?["']([^\n"'\\$<{\[]{6,512})\\?["']""",
    "://": r"""[^/@:\s"\\]*:([^/@\s"\\$<{\[]+)@""",
    "hooks.slack.com/|discord.com/api/": r"\w{1,16}/([\w/-]{16,})",
    "-----BEGIN ": r"[A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,20}-----(?=(?s:.){0,200}?[A-Za-z0-9+/]{20})"
    r"""((?:[\w\s+/=:,"'\\?.]|-(?!----))*(?=-----END)|[\w\s+/=\\?]*[\w+/=])""",
}
_clean: set[int] = set()
"""The hashes of the texts that are known to hold none. A transcript passes by several times on its way to a report."""


def without_credentials(text: str) -> str:
    if len(text) < _SHORTEST or hash(text) in _clean:
        return text
    pieces: list[str] = []
    position = 0
    for start, end in sorted(_places(text)):
        if start >= position:
            pieces += [text[position:start], "[masked]"]
        position = max(position, end)
    masked = "".join([*pieces, text[position:]]) if pieces else text
    _clean.add(hash(masked))
    return masked


def _places(text: str) -> Iterator[tuple[int, int]]:
    plain = text.encode("ascii", "replace").decode()  # as long as the text, in lower case too
    for searched, shapes in zip((plain, plain.lower()), _shapes(), strict=True):
        for sign in filter(searched.__contains__, shapes):
            for start, pattern in shapes[sign]:
                for match in re.finditer(pattern, searched) if start in searched else ():
                    first, last = match.span(match.lastindex or 0)
                    if not _PLACEHOLDER.match(text[first:last]):
                        yield first, last


@cache
def _shapes() -> list[dict[str, list[tuple[str, str]]]]:
    """The fixed start of each pattern, which is quick to look for, and the pattern, which is compiled on demand.

    They are grouped by the rarest character of the start, because looking for one character is far quicker still.
    """
    vendors = {
        # A token starts a word, which in JSON may follow the letter of an escape.
        start: rf"(?:(?<![a-zA-Z0-9]{'.' * len(start)})|(?<=\\[nrt]{'.' * len(start)})){rest}"
        for starts, rest in _VENDORS.items()
        for start in starts.split("|")
    }
    grouped: list[dict[str, list[tuple[str, str]]]] = [{}, {}]
    for shapes, table in zip(grouped, (vendors | _AS_WRITTEN, _IN_ANY_CASE), strict=True):
        for starts, rest in table.items():
            for start in starts.split("|"):
                shapes.setdefault(max(start, key=_RARITY.find), []).append((start, re.escape(start) + rest))
    return grouped
