"""Everything a command prints goes through here, so no text acts on a terminal or a CI log, and no credential shows."""

import errno
import io
import json
import os
import sys
from collections.abc import Callable, Iterable

from eval_regression.credentials import Mask
from eval_regression.messages import Exit, InputError, for_log, workflow_command


def safe(text: str) -> str:
    return for_log(Mask()(text).rstrip("\n"))


def say(text: str) -> None:
    print(safe(text), flush=True)


def note(text: str) -> None:
    print(safe(text), file=sys.stderr, flush=True)


def is_interactive() -> bool:
    return all(each and each.isatty() for each in (sys.stdin, sys.stderr)) and not os.environ.get("CI")


def agrees(question: str) -> bool:
    print(safe(question), "[y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def say_json(value: object) -> None:
    # `##[` and `##vso[` are commands anywhere in a CI log line; a `#` can only stand inside a JSON string.
    print(json.dumps(Mask()(value), indent=2).replace("##", "#\\u0023"), flush=True)


def reply(as_json: bool, document: object, text: str) -> None:
    if as_json:
        say_json(document)
    else:
        say(text)


def on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def tell_github(commands: Iterable[str], *, stdout: bool = True) -> None:
    """Print the results of `workflow_command`. GitHub's runner obeys them on either stream."""
    for command in commands:
        print(command, file=sys.stdout if stdout else sys.stderr, flush=True)


def run_command(command: Callable[[], int]) -> int:
    """Run a command, turning what a user can cause into one message and an exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return int(command())
    except InputError as error:
        _complain(str(error))
    except BrokenPipeError:
        sys.stdout = io.StringIO()  # the reader left; Python would complain again at exit
        return 141
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        if error.errno == errno.ENOSPC and not place:
            place = "the workspace or the temporary folder (TMPDIR): "
        _complain(f"{place}{error.strerror or error}; check the path, its permissions and the free disk space")
    except MemoryError:
        _complain("out of memory; use a smaller suite or skill, or add large files to .gitignore")
    except KeyboardInterrupt:
        note("Interrupted. The same command goes on from here.")
        return 130
    except Exception:  # Python's own exit code, 1, would read as a regression
        import traceback

        note(traceback.format_exc())
        _complain("this is a bug in eval-regression; please report it with the lines above")
    return Exit.BAD_INPUT


def _complain(message: str) -> None:
    if on_github():
        tell_github([workflow_command("error", Mask()(message))], stdout=False)
    else:
        note(f"error: {message}")
