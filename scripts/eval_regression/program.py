"""How the user starts us, for the commands that we suggest."""

import sys
from functools import cache
from pathlib import Path


def program() -> str:
    """The launcher of a clone or plugin, in the form that the skills pre-approve; or else the installed command."""
    return _spelled(sys.argv[0])


@cache  # a report asks once for each case
def _spelled(started: str) -> str:
    launcher = Path(__file__).parents[1] / "eval-regression"
    return f'python3 "{launcher}"' if Path(started).resolve() == launcher.resolve() else "eval-regression"
