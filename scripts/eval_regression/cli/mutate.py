"""`eval-regression mutate`: which rules no eval guards, or whether the evals catch a past fix being undone."""

import argparse

from eval_regression.cli.flags import add_flags
from eval_regression.cli.jobs import add_job_arguments, asking_in_steps, conduct, read_choices, show
from eval_regression.errors import InputError
from eval_regression.verdict.evidence import Policy
from eval_regression.workflows.mutation.job import set_up_mutation
from eval_regression.workflows.mutation.revert import set_up_revert

EXAMPLE = "mutate skills/release --changed"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    scope = parser.add_argument_group(
        "what to remove (default: every rule, one at a time)"
    ).add_mutually_exclusive_group()
    scope.add_argument("--changed", action="store_true", help="only the rules that the current edit adds or changes")
    scope.add_argument("--revert", metavar="COMMIT", help="undo this fix instead; exit 1 if the evals do not catch it")
    add_flags(parser, "with --changed", "base")
    add_flags(parser, "verdict", "runs", "thorough", "alpha")
    add_job_arguments(parser)


@asking_in_steps
def execute(options: argparse.Namespace) -> int:
    if options.base and not options.changed:
        raise InputError("--base only says what --changed compares with; add --changed, or drop --base")
    choices = read_choices(options)
    policy = Policy(options.runs or 1, thorough=bool(options.thorough), alpha=options.alpha or Policy.alpha)
    if options.revert is not None:
        return conduct(set_up_revert(choices, policy, options.revert), options)
    job = set_up_mutation(choices, policy, options.changed)
    if not job.removals:
        return show(job.unchanged(), options)
    return conduct(job, options, job.plan)
