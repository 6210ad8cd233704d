"""Everything a command prints goes through here, so that no text can act on a terminal or a CI log."""

import io
import json
import sys
from collections.abc import Callable

from eval_regression.errors import Exit, InputError
from eval_regression.text import for_log


def say(text: str) -> None:
    """Print the answer."""
    print(for_log(text.rstrip("\n")), flush=True)


def note(text: str) -> None:
    """Print progress or a warning, which never goes to stdout."""
    print(for_log(text.rstrip("\n")), file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    # `##[` and `##vso[` are commands anywhere in a CI log line; a `#` can only stand inside a JSON string.
    print(json.dumps(value, indent=2).replace("##", "#\\u0023"), flush=True)


def run_command(command: Callable[[], int]) -> int:
    """Run a command, turning what a user can cause into one message and an exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return int(command())
    except InputError as error:
        note(f"error: {error}")
    except BrokenPipeError:
        sys.stdout = io.StringIO()  # the reader left; Python would complain again at exit
        return 141
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        note(f"error: {place}{error.strerror or error}; check the path, its permissions and the free disk space")
    except KeyboardInterrupt:
        note("Interrupted. The same command goes on from here.")
        return 130
    return Exit.BAD_INPUT
