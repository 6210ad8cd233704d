"""Finding credentials by their shape, wherever they came from. This cannot be complete.

The time is linear: a pattern starts with fixed text, and what can fail after that is bounded or cannot overlap with the
next attempt. A value never holds a quote or half an escape, so a line of JSON stays valid.

The scanners on PyPI are native programs of 17 MB and more, or, like detect-secrets, lack today's keys and backtrack.
"""

import re
from collections.abc import Iterator
from functools import cache

_MASKED = "[masked]"
_SHORTEST = 12
_RARITY = "wk.-AKSJ:_"
"""Some characters of those starts, from the commoner in ordinary text to the rarer."""
_PLACEHOLDER = re.compile(r"(?i:your|xxxx|pass(word)?$)|\W+$|[A-Z]+(_[A-Z]+)+$")
_RANDOM = r"(?=[\w-]{0,64}[0-9A-Z])[\w-]"
_VENDORS = {
    "sk-|sk_|rk_": rf"{_RANDOM}{{16,}}",
    "ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|glrt-|gldt-|dckr_pat_|dop_v1_|AIza|GOCSPX-": rf"{_RANDOM}{{20,}}",
    "pypi-AgE|ya29.|whsec_|shpat_|lin_api_|sntrys_|ATATT|hvs.|AGE-SECRET-KEY-": rf"{_RANDOM}{{20,}}",
    "npm_|hf_|gsk_|xai-|pplx-|ntn_|dapi": r"(?=\w{0,64}[0-9])[A-Za-z0-9]{24,}",
    "xoxb-|xoxp-|xoxa-|xoxs-|xoxr-|xapp-": rf"{_RANDOM}{{10,}}",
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
    """Replace what looks like a key, a token or a password."""
    if len(text) < _SHORTEST or hash(text) in _clean:
        return text
    pieces: list[str] = []
    position = 0
    for start, end in sorted(_places(text)):
        if start >= position:
            pieces += [text[position:start], _MASKED]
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
