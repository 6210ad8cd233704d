"""`eval-regression next`: the next step of a job that was started in steps."""

import argparse
from pathlib import Path

from eval_regression.cli.flags import add_flags
from eval_regression.cli.jobs import ending_on_signals, show
from eval_regression.errors import Exit
from eval_regression.workflows.stepwise.steps import advance, work


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("iteration", type=Path, metavar="ITERATION", help="the folder that the last step named")
    answer = parser.add_mutually_exclusive_group()
    answer.add_argument("--yes", action="store_true", help="the person agreed to what the last step asked")
    answer.add_argument("--stop", action="store_true", help="start no further trial, and report what is known")
    answer.add_argument("--work", action="store_true", help=argparse.SUPPRESS)  # see workflows/stepwise/worker.py
    add_flags(parser, "output", "json")


def execute(options: argparse.Namespace) -> int:
    with ending_on_signals():
        if options.work:
            work(options.iteration)
            return Exit.OK
        return show(advance(options.iteration, options.yes, options.stop), options)
