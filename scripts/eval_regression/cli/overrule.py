"""`eval-regression overrule`: correct grades, and report again."""

import argparse
from pathlib import Path

from eval_regression.cli.console import note, say, say_json
from eval_regression.cli.flags import add_flags, apply_config
from eval_regression.cli.outputs import read_gate
from eval_regression.reports.result_json import result_json
from eval_regression.reports.summary import summary
from eval_regression.results.result import Overall
from eval_regression.versions.git import find_root
from eval_regression.workflows.afterwards.overrule import overrule

EXAMPLE = 'overrule .eval-workspace/release/iteration-1/eval-3/new_version/run-1 asks pass --reason "It did ask"'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run_folder",
        type=Path,
        metavar="RUN_FOLDER",
        help="such as ITERATION/eval-1/new_version/run-2; a folder above it means all of its runs",
    )
    parser.add_argument("assertion", metavar="ASSERTION_ID", help="as in that folder's grading.json")
    parser.add_argument("grade", choices=("pass", "fail"), help="the right grade")
    parser.add_argument("--reason", required=True, metavar="TEXT", help="what the judge got wrong")
    add_flags(parser, "verdict", "fail-on")
    add_flags(parser, "output", "json")


def execute(options: argparse.Namespace) -> int:
    apply_config(options, find_root(Path.cwd()))
    gate = read_gate(options)
    done = overrule(options.run_folder, options.assertion, options.grade == "pass", options.reason)
    if not done.changed:
        note(f"That grade was already {options.grade}.")
    for warning in done.warnings:
        note(f"warning: {warning}")
    result = done.result.with_gate(gate)
    if options.json:
        say_json(result_json(result))
    else:
        say(summary(Overall.of(result), {}))
    return result.exit()
