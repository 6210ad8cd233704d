"""`eval-regression blame`: which lines broke it?"""

import argparse
from functools import partial

from eval_regression.cli.flags import add_flags
from eval_regression.cli.jobs import asking_in_steps
from eval_regression.cli.run import add_comparison_arguments, conduct_comparison
from eval_regression.workflows.run.stages import after_latest

EXAMPLE = "blame skills/release"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, "what to compare", "base")
    add_comparison_arguments(parser)
    parser.set_defaults(blame=True)


@asking_in_steps
def execute(options: argparse.Namespace) -> int:
    verdict_flags = (options.runs, options.no_confirm, options.thorough, options.alpha, options.confirm_improvements)
    own_policy = any(verdict_flags) or options.max_cost_increase is not None  # before the config's are in
    return conduct_comparison(options, partial(after_latest, own_policy=own_policy))
