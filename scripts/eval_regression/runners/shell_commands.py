"""What a shell command opens. This is no parser: it tells `sh x.sh` from `cat x.sh`, `ls x.sh` and `git add x.sh`."""

import posixpath
import re
from collections.abc import Iterator
from itertools import dropwhile

_BEFORE_A_PROGRAM = re.compile(r"\w+=.*|-.*|[\d.]+[sm]?|[!{]|do|else|env|exec|if|npx|poetry|run|then|time(out)?|uv|")
_INTERPRETER = re.compile(
    r"\.|source|(ba|da|z)?sh|python[\d.]*|py|node|bun|deno|tsx|ts-node|ruby|perl|php|pwsh|Rscript"
)
_ONLY_CHECKS = {"-n", "-c", "--check", "check"}
_HERE_DOCUMENT = re.compile(r"""<<-? *["']?(\w+)["']?(.*)\n(?s:.*?)^\s*\1$""", re.MULTILINE)
_WORD = re.compile(r"""(?:\\.|"[^"]*"|'[^']*'|\S)+""")
_BETWEEN_COMMANDS = re.compile(r"""(\\.|"(?:(?!\$\()[^"])*"|'[^']*')|[;&|\n]+|\$\((?!dirname)""", re.DOTALL)


def opened_by(command: str, folder: str) -> Iterator[tuple[str, bool]]:
    """Each word of a command that starts in `folder`, as a path, and whether it is run as a program."""
    command = _HERE_DOCUMENT.sub(r"\2", command)
    for part in _BETWEEN_COMMANDS.sub(lambda found: found[1] or "\0", command).split("\0"):
        part = re.sub(r"(?<= -m )[\w.]+", lambda module: module[0].replace(".", "/") + ".py", part)
        words = [re.sub(r"""["']|\\(?= )""", "", word).strip("()") for word in _WORD.findall(part)]
        program, *arguments = list(dropwhile(_BEFORE_A_PROGRAM.fullmatch, words)) or ["#"]
        if program == "cd" and arguments:
            folder = seen_from(folder, arguments[0])
        elif not program.startswith("#"):
            script = _script(arguments) if _INTERPRETER.fullmatch(posixpath.basename(program)) else ""
            yield seen_from(folder, program) if "/" in program else program, True
            yield from ((seen_from(folder, word), word == script) for word in arguments)


def seen_from(folder: str, path: str) -> str:
    """A path that starts with a variable, `~` or a drive does not depend on the folder."""
    path = path.replace("\\", "/")
    return posixpath.normpath(path if re.match(r"[$~]|\w:", path) else posixpath.join(folder, path))


def _script(arguments: list[str]) -> str:
    return next((word for word in arguments if word in _ONLY_CHECKS or not re.fullmatch("-.*|run", word)), "")
