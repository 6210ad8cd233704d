"""`eval-regression score`: one version's quality."""

import argparse
import re

from eval_regression.cli.flags import add_flags, count
from eval_regression.cli.jobs import add_job_arguments, asking_in_steps, conduct, read_choices
from eval_regression.errors import InputError
from eval_regression.workflows.score.card import Repeats
from eval_regression.workflows.score.job import Score, set_up_score
from eval_regression.workflows.score.saving import Keeping, suites_on_disk

_MOST_TRIALS_OF_A_CASE = 1000

EXAMPLE = "score skills/release --threshold 80"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    measuring = parser.add_argument_group("measuring")
    measuring.add_argument("--runs", type=count, metavar="N", help="score the suite N times, for a mean and its spread")
    measuring.add_argument(
        "--passes", type=count, default=1, metavar="N", help="decide each case by a vote of N trials"
    )
    measuring.add_argument("--pass-k", type=count, default=1, metavar="K", help="try K times, for pass@k and pass^k")
    measuring.add_argument("--discrimination", action="store_true", help="also run each case with no skill")
    gates = parser.add_argument_group("gates")
    gates.add_argument("--threshold", type=_rate, metavar="RATE", help="exit 1 below this pass rate, as 0.8 or 80")
    gates.add_argument("--accept", action="store_true", help="count a jump that the gaming gate suspects")
    gates.add_argument("--no-write", action="store_true", help="leave the suite and history.jsonl as they are")
    add_flags(parser, "trend", "no-record")
    add_job_arguments(parser)


@asking_in_steps
def execute(options: argparse.Namespace) -> int:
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
