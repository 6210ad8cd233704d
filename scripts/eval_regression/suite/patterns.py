"""Users' patterns. They are JavaScript's, as in `claude plugin eval`, and run under a time limit."""

import re
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

from eval_regression import limits
from eval_regression.messages import one_line

if TYPE_CHECKING:
    import regex


class CheckError(Exception):
    """A check could not be decided. That is neither a pass nor a failure."""


_ESCAPE = r"\\(?:[pPu]\{[^{}]*\}|k<\w+>|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[a-zA-Z]|.)"
_REPEAT = r"(?:[*+?]|\{(\d+)(?:,\d*)?\})"
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\(\?(?:[:=!]|<[=!]|<\w+>|[ims-]+:)?|{_REPEAT}[?+]?|.", re.DOTALL)
_MEMBER = re.compile(rf"{_ESCAPE}|.", re.DOTALL)
_LINE_END = r"\n\r\u2028\u2029"
_SETS = {"d": "0-9", "w": "A-Za-z0-9_", "s": r"\t-\r\p{Zs}\u2028\u2029\ufeff"}


def find(pattern: str, flags: str, text: str, most: int = 1) -> list[str]:
    try:
        matches = compile_pattern(pattern, flags).finditer(text, timeout=limits.PATTERN_SECONDS)
        return [match[0] for match in islice(matches, most)]
    except (TimeoutError, MemoryError):
        limit = f"{limits.PATTERN_SECONDS:g} s"
        raise CheckError(f"the pattern /{one_line(pattern, 80)}/ did not finish in {limit}; simplify it") from None


@lru_cache(maxsize=256)
def compile_pattern(pattern: str, flags: str = "") -> "regex.Pattern[str]":
    import regex

    try:
        if not set(flags) <= set("dgimsuvy") or len(set(flags)) < len(flags):
            raise ValueError(f"{flags!r} are not JavaScript's flags")
        tokens = list(_TOKEN.finditer(pattern))
        _check_expansion(tokens)
        source = ("\\G" if "y" in flags else "") + "".join(_translate(token[0], flags) for token in tokens)
        options = (regex.IGNORECASE if "i" in flags else 0) | (regex.DOTALL if "s" in flags else 0)
        return regex.compile(f"(?V1-f){source}", options)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        reason = getattr(error, "msg", error)
        raise CheckError(f"the pattern /{one_line(pattern, 80)}/ is invalid ({reason}); correct it") from None


def matches_glob(glob: str, path: str) -> bool:
    """`*` and `?` stop at a slash, `**/` is any number of folders, and nothing else is special."""
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    pattern = re.sub(r"\*\*/?|[^\w\s]", lambda match: wildcards.get(match[0], "\\" + match[0]), glob)
    return bool(find(f"^{pattern}$", "", path))


def _check_expansion(tokens: list[re.Match[str]]) -> None:
    """The `regex` package unrolls minimum counts as it compiles, which its time limit does not cover."""
    groups: list[list[int]] = [[]]
    for token in tokens:
        if token[0].startswith("("):
            groups.append([])
        elif token[0] == ")" and len(groups) > 1:
            size = sum(groups.pop())
            groups[-1].append(size or 1)
        elif token[1] and groups[-1]:
            groups[-1][-1] *= int(token[1]) or 1
        else:
            groups[-1].append(1)
    if sum(map(sum, groups)) > limits.PATTERN_EXPANSION:
        raise ValueError(f"it repeats to more than {limits.PATTERN_EXPANSION:,} items")


def _translate(token: str, flags: str) -> str:
    """One token of a JavaScript pattern, as the `regex` package spells it."""
    if token == "(?":
        raise ValueError('JavaScript has no such group; put flags such as (?i) in "flags"')
    if len(token) > 1 and token[0] in "*+?{" and token[-1] == "+":
        raise ValueError("nothing to repeat")
    if len(token) > 1 and token[0] == "[":
        return _character_class(token[1:-1], flags)
    if len(token) > 1 and token[0] == "\\":
        return _escape(token[1:], flags)
    line_end = _LINE_END if "m" in flags else ""
    return {
        ".": "." if "s" in flags else f"[^{_LINE_END}]",
        "^": f"(?<![^{line_end}])" if line_end else r"\A",
        "$": f"(?![^{line_end}])" if line_end else r"\Z",
        "{": r"\{",
    }.get(token, token)


def _character_class(body: str, flags: str) -> str:
    negated = body.startswith("^")
    members = _MEMBER.findall(body.removeprefix("^"))
    if not members:
        return "(?s:.)" if negated else "(?!)"
    parts = [r"\x08" if it == r"\b" else _escape(it[1:], flags) if it[0] == "\\" else re.escape(it) for it in members]
    source = ""
    while parts:
        is_range = len(parts) > 2 and members[-len(parts) + 1] == "-"
        taken, parts = (parts[:3], parts[3:]) if is_range else (parts[:1], parts[1:])
        # Beside a set such as \w, a hyphen is only a hyphen.
        source += "".join(taken) if any(part[0] == "[" for part in taken) else "-".join(taken[::2])
    return f"[{'^' * negated}{source}]"


def _escape(body: str, flags: str) -> str:
    """What follows a backslash. JavaScript's digits and words are ASCII, and an unknown letter is itself."""
    unicode = "u" in flags or "v" in flags
    if body.lower() in _SETS:
        return f"[{'^' * body.isupper()}{_SETS[body.lower()]}]"
    if body in ("b", "B"):
        word = f"[{_SETS['w']}]"
        edge = f"(?<={word})(?!{word})|(?<!{word})(?={word})"
        return f"(?:{edge})" if body == "b" else f"(?!{edge})"
    if body[1:2] == "{":
        if not unicode:
            return re.escape(body)
        return re.escape(chr(int(body[2:-1], 16))) if body[0] == "u" else "\\" + body
    if body.startswith("k<"):
        return "\\g" + body[1:]
    if len(body) == 2:
        return f"\\x{ord(body[1]) % 32:02x}"
    return "\\" + body if len(body) > 1 or body in "fnrtv0123456789" else re.escape(body)
