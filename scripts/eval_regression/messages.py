"""What we tell people: errors and exit codes, wording, and keeping users' and models' text inert in it."""

import re
import sys
import time
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from pathlib import Path


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3


class InputError(Exception):
    """The command cannot start. The message names the file, the place and the remedy."""


_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_WORKFLOW_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(##)(?=\[|vso\[)", re.MULTILINE)
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)] )")
_MENTION = re.compile(r"(?<![a-zA-Z0-9])@(?=[a-zA-Z0-9])")
_IN_A_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_A_PROPERTY = _IN_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def printable(text: str) -> str:
    """Spell out the control characters that a terminal would obey or XML would reject."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def for_log(text: str) -> str:
    """Make text safe for a terminal and for a CI log, where `::error` and `##[error]` are commands."""
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", printable(text))


def workflow_command(name: str, message: str, /, **properties: object) -> str:
    """A command of our own for GitHub's runner, on one line that the text cannot end."""
    listed = ",".join(f"{key}={for_log(str(value)).translate(_IN_A_PROPERTY)}" for key, value in properties.items())
    return f"::{name}{' ' if listed else ''}{listed}::{for_log(message).translate(_IN_A_MESSAGE)}"


def one_line(text: str, width: int | None = None) -> str:
    line = " ".join(text.split())
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def cut(text: str, length: int | None) -> str:
    left = 0 if length is None else len(text) - length
    return f"{text[:length]}… [{left:,} more characters]" if left > 0 else text


@lru_cache(maxsize=4096)  # a report repeats a few statuses and counts in thousands of cells
def markdown(text: str) -> str:
    escaped = _LIST_NUMBER.sub(r"\g<0>\\", _MARKDOWN.sub(r"\\\g<0>", printable(one_line(text))))
    # GitHub notifies an @name even after a backslash, but not across a zero-width space.
    return _MENTION.sub("@&#8203;", escaped)


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def shown_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def timestamp(seconds: float | None = None) -> str:
    """A moment, by default this one, as every stored format writes it."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def some(names: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(names) - most} more" if names[most:] else ""
    return ", ".join(one_line(name, 200) for name in names[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def program() -> str:
    """The launcher of a clone or plugin, in the form that the skills pre-approve; or else the installed command."""
    launcher = Path(__file__).parents[1] / "eval-regression"
    return f'python3 "{launcher}"' if Path(sys.argv[0]).resolve() == launcher.resolve() else "eval-regression"
