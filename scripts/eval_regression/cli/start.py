"""`eval-regression start`: the main job in steps, which is `run --steps`."""

import argparse

from eval_regression.cli import run

EXAMPLE = "start skills/release"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    run.add_arguments(parser)
    parser.set_defaults(steps=True)


def execute(options: argparse.Namespace) -> int:
    return run.execute(options)
