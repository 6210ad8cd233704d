"""What a shell command opens. This is no parser: it tells `sh x.sh` from `cat x.sh` and `ls x.sh`."""

import posixpath
import re
from collections.abc import Iterable, Iterator

_LOOKING = re.compile(r"\[|basename|chmod|dirname|du|echo|file|find|ls|mkdir|printf|rm|stat|test|touch|tree|wc|which")
_READING = re.compile(r"awk|cat|cp|diff|grep|head|jq|less|nl|rg|sed|tail")
_WORD = re.compile(r"""(?:\\.|"[^"]*"|'[^']*'|[^\s=])+""")


def read_by(commands: Iterable[str], folder: str) -> list[str]:
    """The paths that the commands, started in `folder`, only show or copy."""
    return [path for program, path in _words(commands, folder) if _READING.fullmatch(program)]


def run_by(commands: Iterable[str], folder: str) -> list[str]:
    """The paths that they may start as a program, or hand to one."""
    return [
        path
        for program, path in _words(commands, folder)
        if not (_LOOKING.fullmatch(program) or _READING.fullmatch(program))
    ]


def seen_from(folder: str, path: str) -> str:
    """A path that starts with a variable, `~` or a drive does not depend on the folder."""
    return path if re.match(r"[$~]|\w:", path) else posixpath.normpath(posixpath.join(folder, path))


def _words(commands: Iterable[str], start: str) -> Iterator[tuple[str, str]]:
    """Each word as a path, with the program that gets it."""
    for command in commands:
        folder = start
        for part in re.split(r"[;&|\n]+|\$\((?!dirname)", command):
            part = re.sub(r"(?<= -m )[\w.]+", lambda module: module[0].replace(".", "/") + ".py", part)
            program, *arguments = [re.sub(r"[\"']", "", word).strip("()") for word in _WORD.findall(part)] or [""]
            if program == "cd" and arguments:
                folder = seen_from(folder, arguments[0])
            elif not program.startswith("#"):
                yield from ((program, seen_from(folder, word)) for word in (program, *arguments))
