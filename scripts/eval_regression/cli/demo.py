"""`eval-regression demo`: the real pipeline on a bundled example, with a simulated agent."""

import argparse
import tempfile
from pathlib import Path

from eval_regression.cli.console import say
from eval_regression.cli.jobs import ending_on_signals
from eval_regression.engine.scheduler import Round
from eval_regression.engine.trials import Request
from eval_regression.errors import Exit
from eval_regression.example.repository import TARGET, agent_command, make_repository
from eval_regression.program import program
from eval_regression.results.record import Run
from eval_regression.runners.base import RunnerOptions
from eval_regression.selection.setup import Choices, set_up_comparison
from eval_regression.verdict.evidence import Policy
from eval_regression.workflows.blame.job import Blame
from eval_regression.workflows.job import carry_out


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo takes none."""


def execute(options: argparse.Namespace) -> int:
    folder = Path(tempfile.mkdtemp(prefix="eval-regression-demo-"))
    make_repository(folder)
    say(
        f"{folder} now holds a skill, four evals and an uncommitted edit.\n"
        "The edit changes four lines. Does it break anything, and which line does it?\n"
        "The agent is simulated: a small script that reads the skill. No model is called."
    )
    setup = set_up_comparison(Choices(str(folder / TARGET), runner=RunnerOptions(command=agent_command())))
    with ending_on_signals():
        answer = carry_out(Blame(setup, Policy(), record_trend=False), _Silent(), options.invocation)
    say(f"\n{answer.text}")
    if not answer.document["culprits"]:
        return Exit.INCONCLUSIVE
    [guilty] = answer.document["culprits"][0]["hunks"]
    say(
        f"\nTo do the same for a skill that you have edited:\n  {program()} run path/to/your-skill --blame\n\n"
        f"The guilty line was {guilty['file']}:{guilty['start']}\n  {guilty['added']}"
    )
    return Exit.OK


class _Silent:
    """The whole demo takes about a second."""

    def starting(self, batch: Round) -> None: ...

    def finished(self, request: Request, run: Run) -> None: ...
