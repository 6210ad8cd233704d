"""The `eval-regression` command."""

import argparse
import sys
from collections.abc import Sequence

from eval_regression.cli.parsing import parse_command

COMMANDS = {
    "run": "compare the edited version with the committed one",
    "blame": "find the lines that caused a regression",
    "accept": "record that a regression is meant",
    "init": "write a suite whose cases are proven to catch something",
    "doctor": "check that a run can work here, for a few cents",
    "demo": "try it on a bundled example, offline",
    "capture": "turn a conversation that went wrong into a case",
    "validate": "check a target, a suite file or a grading file",
    "score": "measure one version's quality",
    "mutate": "find the lines that no eval guards",
    "overrule": "correct one grade, and report again",
    "report": "report from saved files, with no model call",
    "changed": "list the targets that a change touches",
    "corpus": "guard the evals themselves",
    "cache": "show or prune the trial cache",
    "start": "set up a job for the slash commands, and print the first step",
    "next": "go on with such a job, and print the next step",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        prog="eval-regression",
        description="Did my edit to this skill break anything, and which lines did it?\n\n"
        "example:\n  eval-regression run skills/release --draft --blame",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="Exit codes: 0 no regression, 1 a regression or another failed gate,\n2 bad input, 3 inconclusive.",
    )
    module, options = parse_command(parser, "eval_regression.cli", COMMANDS, arguments)

    import shlex

    from eval_regression.cli.console import run_command
    from eval_regression.program import program

    options.invocation = f"{program()} {shlex.join(arguments)}"
    return run_command(lambda: module.execute(options))
