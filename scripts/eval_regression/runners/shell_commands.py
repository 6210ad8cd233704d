"""What a shell command opens. This is no parser: it tells `sh x.sh` from `cat x.sh`, `ls x.sh` and `git add x.sh`."""

import posixpath
import re
from collections.abc import Iterator
from itertools import dropwhile

_BEFORE_A_PROGRAM = re.compile(r"\w+=.*|-.*|[\d.]+[sm]?|[!{]|env|exec|if|npx|poetry|run|time(out)?|uv|")
_INTERPRETER = re.compile(r"\.|source|(ba|da|z)?sh|python[\d.]*|py|(ts-)?node|bun|deno|tsx|ruby|perl|php|pwsh|Rscript")
_ONLY_CHECKS = {"-n", "-c", "--check", "check"}
_HERE_DOCUMENT = re.compile(r"""<<-? *["']?(\w+)["']?(.*)\n(?s:.*?)^\s*\1$""", re.MULTILINE)
_WORD = re.compile(r"""(?:\\.|"[^"]*"|'[^']*'|\S)+""")
_QUOTED = r"""\\.|"(?:(?!\$\()[^"])*"|'[^']*'"""
_COMMENT = re.compile(rf"({_QUOTED})|(?<![^\s;&|(])#[^\n]*", re.DOTALL)
_OPERATOR = re.compile(rf"({_QUOTED}|[<>]&|&>)|(&&|\|\||[;&|\n]|\$\((?!dirname))\s*", re.DOTALL)
_OPENS_A_GROUP = re.compile(r"[(`]|(?<!\S)\{")
_MAY_SKIP_THE_REST = re.compile(r"^[\s({!]*(then|do|case|function|exit|return|exec)\b|\(\s*\)")
_STOPS_AT_A_FAILURE = re.compile(r"\bset\b.* (-\w*[eu]|errexit|nounset)")
_FAILS_PLAINLY = re.compile(rf"{_INTERPRETER.pattern}|.*\.\w+|cat|echo|head|ls|tail")
"""After others, such as `grep`, Claude Code takes the exit code 1 for success."""


def opened_by(command: str, folder: str, succeeded: bool = False) -> Iterator[tuple[str, bool]]:
    """Each word of a command that starts in `folder`, as a path, and whether it was surely run as a program.

    What follows `&&` ran if the whole command `succeeded` and ends in that chain. It also ran after a `cd` into a
    folder that holds it, since that folder exists.
    """
    operators, parts = _split(command)
    succeeded = succeeded and bool(_FAILS_PLAINLY.fullmatch(_words(parts[-1])[0]))
    program, in_doubt, grouped = "", False, False
    reached: str | None = ""  # the folder whose programs run if they stand here: "" for any, and None for none
    for number, (operator, part) in enumerate(zip(operators, parts, strict=True)):
        if operator == "&&" and succeeded and not grouped and {*operators[number:]} <= {"&&", "|"}:
            reached = ""
        elif operator in ("&&", "||"):
            reached = f"{folder}/" if (program, operator, reached) == ("cd", "&&", "") else None
        elif operator not in ("|", "$("):
            reached = ""
        program, *arguments = _words(part)
        if program == "cd" and arguments:
            folder = seen_from(folder, arguments[0])
        else:
            script = _script(arguments) if _INTERPRETER.fullmatch(posixpath.basename(program)) else ""
            named = [(seen_from(folder, word), word == script) for word in arguments]
            for path, is_run in [(seen_from(folder, program) if "/" in program else program, True), *named]:
                yield path, is_run and not in_doubt and reached is not None and path.startswith(reached)
        bare = re.sub(_QUOTED, "", part)
        opens = operator == "$(" or bool(_OPENS_A_GROUP.search(bare))
        grouped |= opens
        in_doubt |= bool(_MAY_SKIP_THE_REST.search(bare)) or (opens and reached != "")
        in_doubt |= bool(_STOPS_AT_A_FAILURE.search(bare)) and not succeeded


def _split(command: str) -> tuple[list[str], list[str]]:
    command = _COMMENT.sub(r"\1", _HERE_DOCUMENT.sub(r"\2", command.replace("\0", ""))).rstrip("; \n")
    pieces = [";", *_OPERATOR.sub(lambda found: found[1] or f"\0{found[2]}\0", command).split("\0")]
    return pieces[::2], pieces[1::2]


def _words(part: str) -> list[str]:
    part = re.sub(r"(?<= -m )[\w.]+", lambda module: module[0].replace(".", "/") + ".py", part.replace("\\\n", " "))
    words = [re.sub(r"""["']|\\(?= )""", "", word).strip("()") for word in _WORD.findall(part)]
    return list(dropwhile(_BEFORE_A_PROGRAM.fullmatch, words)) or [""]


def seen_from(folder: str, path: str) -> str:
    """A path that starts with a variable, `~` or a drive does not depend on the folder."""
    path = path.replace("\\", "/")
    return posixpath.normpath(path if re.match(r"[$~]|\w:", path) else posixpath.join(folder, path))


def _script(arguments: list[str]) -> str:
    return next((word for word in arguments if word in _ONLY_CHECKS or not re.fullmatch("-.*|run", word)), "")
