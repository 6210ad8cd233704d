"""How the user starts us, for the commands that we suggest."""

import sys
from pathlib import Path


def program() -> str:
    """The launcher of a clone or plugin, in the form that the skills pre-approve; or else the installed command."""
    launcher = Path(__file__).parents[1] / "eval-regression"
    return f'python3 "{launcher}"' if Path(sys.argv[0]).resolve() == launcher.resolve() else "eval-regression"
