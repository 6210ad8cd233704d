"""What a trial's commands lacked. Where both versions lack the same, the case says nothing about the edit."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from eval_regression.suite.layout import ancestors
from eval_regression.trial import Transcript

_NO_PROGRAM = re.compile(r"command not found: ([\w.+-]+)|: ([\w.+-]+): (?:command )?not found")
_NO_PACKAGE = re.compile(r"(?:Cannot find (?:module|package) '|No module named '?)([\w@][\w./@-]*)")
_NO_FILE = re.compile(r"No such file|ENOENT|Cannot find module|not found|does not exist")
_NO_NETWORK = re.compile(r"deny network-outbound|EAI_AGAIN|failure in name resolution|Could not resolve host")
_INSTALL = "install it, list its folder under `dependencies:` in the config file, or give the case a `setup`"
_LIST = "list it under `dependencies:` in the config file, or have the case's `setup` make it"
_LONGEST_LINE = 500


def missing(transcript: Transcript, work: Path, ignored: Collection[str]) -> tuple[str, ...]:
    """Each with its remedy."""
    outputs = [(call.input.get("command", ""), call.result) for call in transcript.calls or () if call.name == "Bash"]
    found: list[str] = []
    for number, (command, output) in enumerate(outputs, 1):
        # An agent that tries `python`, and then goes on with `python3`, lacks nothing.
        guessed = str(command).split() if number < len(outputs) else ()
        found += _lacks(output.replace(f"{work}/", ""), ignored, guessed)
    for each in transcript.commands.values():
        found += _lacks(f"{each.stdout}\n{each.stderr}".replace(f"{work}/", ""), ignored, ()) if each.code else ()
    return tuple(dict.fromkeys(found))


def _lacks(output: str, ignored: Collection[str], guessed: Collection[str]) -> Iterator[str]:
    for line in (line[:_LONGEST_LINE] for line in output.splitlines()):
        named = (path.removeprefix("./") for path in re.findall(r"[\w./@-]+", line) if _NO_FILE.search(line))
        if file := next((each for path in named for each in (path, *ancestors(path)) if each in ignored), None):
            yield f"{file}, which git ignores; {_LIST}"
        elif (program := _NO_PROGRAM.search(line)) and (name := program[1] or program[2]) not in guessed:
            yield f"the program {name}; {_INSTALL}"
        elif package := _NO_PACKAGE.search(line):
            yield f"the package {package[1]}; {_INSTALL}"
        elif _NO_NETWORK.search(line):
            yield "the network; fetch what it needs in the case's `setup`"
        elif "Read-only file system" in line:
            yield "the right to write outside the trial's folder; --allow-tools Bash gives it, with no sandbox"
