"""`eval-regression init`: a suite whose cases are proven to catch something."""

import argparse
from dataclasses import replace
from pathlib import Path

from eval_regression.cli.flags import add_flags
from eval_regression.cli.jobs import add_job_arguments, asking_in_steps, conduct, read_choices, show
from eval_regression.workflows.init.job import keep_drafts, set_up_init

EXAMPLE = "init skills/release --dry-run"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    keep = "keep the cases of this `run --draft`, and run nothing"
    parser.add_argument("--from", dest="iteration", type=Path, metavar="ITERATION", help=keep)
    add_flags(parser, "drafting", "draft-cases", "draft-command")
    add_job_arguments(parser)


@asking_in_steps
def execute(options: argparse.Namespace) -> int:
    if options.iteration:
        return show(keep_drafts(options.iteration, options.target, options.evals, write=not options.dry_run), options)
    job = set_up_init(replace(read_choices(options), draft=True))
    return conduct(job, options, job.plan)
