"""`eval-regression run`: the main job."""

import argparse
from collections.abc import Callable

from eval_regression.cli.flags import add_flags
from eval_regression.cli.jobs import add_job_arguments, asking_in_steps, conduct, read_choices, show
from eval_regression.cli.outputs import add_output_flags, read_gate
from eval_regression.errors import InputError
from eval_regression.selection.setup import Setup, set_up_comparison
from eval_regression.verdict.evidence import Policy
from eval_regression.workflows.blame.job import Blame
from eval_regression.workflows.comparison.job import Comparison


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, "what to compare", "base", "old-model")
    parser.add_argument("--blame", action="store_true", help="then find the lines behind each regression")
    add_comparison_arguments(parser)


def add_comparison_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, "verdict", "runs", "no-confirm", "thorough", "alpha", "confirm-improvements")
    add_flags(parser, "gates", "fail-on", "max-cost-increase", "no-record")
    add_job_arguments(parser)
    add_output_flags(parser)


@asking_in_steps
def execute(options: argparse.Namespace) -> int:
    if not options.blame:
        return conduct_comparison(options, lambda comparison: comparison)
    if options.old_model:
        raise InputError("--old-model compares two models on one version, so no line is to blame; drop --blame")
    return conduct_comparison(options, Blame.after)


def conduct_comparison(options: argparse.Namespace, make_job: Callable[[Comparison], Comparison | Blame]) -> int:
    job = make_job(read_comparison(options))
    if not job.setup.needs_trials:
        return show(job.unchanged(), options)
    return conduct(job, options, _question(job.setup))


def read_comparison(options: argparse.Namespace) -> Comparison:
    setup = set_up_comparison(read_choices(options))
    policy = Policy(
        runs=options.runs or 1,
        confirm=not options.no_confirm,
        thorough=bool(options.thorough),
        alpha=options.alpha or Policy.alpha,
        confirm_improvements=bool(options.confirm_improvements),
        max_cost_increase=options.max_cost_increase,
    )
    return Comparison(setup, policy, read_gate(options), not options.no_record)


def _question(setup: Setup) -> str:
    files = setup.changed_files
    if not files or any(file.behavioural for file in files):
        return ""
    return f"Only non-behavioral files changed ({', '.join(file.path for file in files)}). Run the evals anyway?"
