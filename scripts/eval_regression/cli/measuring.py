"""`init`, `score` and `mutate`: the jobs that write and measure a suite."""

import argparse
import re
from dataclasses import replace
from pathlib import Path

from eval_regression.cli.flags import add_flags, count
from eval_regression.cli.jobs import add_job_arguments, asking_in_steps, conduct, read_choices, read_policy, show
from eval_regression.errors import InputError
from eval_regression.workflows.init import keep_drafts, set_up_init
from eval_regression.workflows.mutation.job import set_up_mutation
from eval_regression.workflows.mutation.revert import set_up_revert
from eval_regression.workflows.score.card import Repeats
from eval_regression.workflows.score.job import Keeping, Score, set_up_score, suites_on_disk

_MOST_TRIALS_OF_A_CASE = 1000


def add_init(parser: argparse.ArgumentParser) -> None:
    keep = "keep the cases of this `run --draft`, and run nothing"
    parser.add_argument("--from", dest="iteration", type=Path, metavar="ITERATION", help=keep)
    add_flags(parser, "draft-cases", "draft-command")
    add_job_arguments(parser)


@asking_in_steps
def execute_init(options: argparse.Namespace) -> int:
    if options.iteration:
        return show(keep_drafts(options.iteration, options.target, options.evals, write=not options.dry_run), options)
    return conduct(set_up_init(replace(read_choices(options), draft=True)), options)


def add_score(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("measuring").add_argument
    add("--runs", type=count, metavar="N", help="score the suite N times, for a mean and its spread")
    add("--passes", type=count, default=1, metavar="N", help="decide each case by a vote of N trials")
    add("--pass-k", type=count, default=1, metavar="K", help="try K times, for pass@k and pass^k")
    add("--discrimination", action="store_true", help="also run each case with no skill")
    gates = parser.add_argument_group("gates")
    gates.add_argument("--threshold", type=_rate, metavar="RATE", help="exit 1 below this pass rate, as 0.8 or 80")
    gates.add_argument("--accept", action="store_true", help="count a jump that the gaming gate suspects")
    gates.add_argument("--no-write", action="store_true", help="leave the suite and history.jsonl as they are")
    add_flags(parser, "no-record")
    add_job_arguments(parser)


@asking_in_steps
def execute_score(options: argparse.Namespace) -> int:
    choices = read_choices(options)
    repeats = Repeats(options.runs or 1, options.passes, options.pass_k)
    if repeats.trials > _MOST_TRIALS_OF_A_CASE:
        raise InputError(
            f"--runs, --passes and --pass-k multiply to {repeats.trials:,} trials of each case; "
            f"stay within {_MOST_TRIALS_OF_A_CASE:,}"
        )
    setup = set_up_score(choices)
    keeping = Keeping(suites_on_disk(setup), not options.no_write, not options.no_record, options.accept)
    return conduct(Score(setup, keeping, repeats, options.discrimination, options.threshold), options)


def _rate(text: str) -> float:
    match = re.fullmatch(r"([0-9]*\.?[0-9]+)(%?)", text)
    if not match or float(match[1]) > 100:
        raise argparse.ArgumentTypeError(f"expected a pass rate such as 0.8, 80 or 80%, not {text!r}")
    if text == "1":
        raise argparse.ArgumentTypeError("1 could be every case or one in a hundred; write 100% or 1%")
    return float(match[1]) / 100 if match[2] or float(match[1]) > 1 else float(match[1])


def add_mutate(parser: argparse.ArgumentParser) -> None:
    scope = parser.add_argument_group("what to remove (default: each rule in turn)").add_mutually_exclusive_group()
    scope.add_argument("--changed", action="store_true", help="only the rules that the current edit adds or changes")
    scope.add_argument("--revert", metavar="COMMIT", help="undo this fix instead; exit 1 if the evals do not catch it")
    add_flags(parser, "base", "runs", "thorough", "alpha")
    add_job_arguments(parser)


@asking_in_steps
def execute_mutate(options: argparse.Namespace) -> int:
    if options.base and not options.changed:
        raise InputError("--base only says what --changed compares with; add --changed, or drop --base")
    choices, policy = read_choices(options), read_policy(options)
    if options.revert is not None:
        return conduct(set_up_revert(choices, policy, options.revert), options)
    job = set_up_mutation(choices, policy, options.changed)
    return conduct(job, options) if job.removals else show(job.unchanged(), options)
