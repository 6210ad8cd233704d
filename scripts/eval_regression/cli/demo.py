"""`eval-regression demo`: the real pipeline on a bundled example, with a simulated agent."""

import argparse
import shlex
import sys
import tempfile
from pathlib import Path

from eval_regression.cli import run
from eval_regression.cli.console import say
from eval_regression.errors import Exit
from eval_regression.example.repository import TARGET, agent_command, make_repository


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo takes none."""


def execute(options: argparse.Namespace) -> int:
    folder = Path(tempfile.mkdtemp(prefix="eval-regression-demo-"))
    make_repository(folder)
    say(
        f"{folder} is a new git repository with a skill, four evals and an uncommitted edit.\n"
        "The agent is simulated: a small script that reads the skill. No model is called.\n "
    )
    parser = argparse.ArgumentParser()
    run.add_arguments(parser)
    arguments = [str(folder / TARGET), "--command", agent_command(), "--no-record"]
    status = run.execute(parser.parse_args(arguments, options))
    say(f" \nNow try it on a skill that you have edited:\n  {_program()} run path/to/your-skill")
    return Exit.OK if status == Exit.FAILED else Exit.INCONCLUSIVE


def _program() -> str:
    """How this user starts us: by a launcher in a clone, or as an installed command."""
    launcher = Path(__file__).parents[2] / "eval-regression"
    return (
        f"python3 {shlex.quote(str(launcher))}"
        if Path(sys.argv[0]).resolve() == launcher.resolve()
        else "eval-regression"
    )
