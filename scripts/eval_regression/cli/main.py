"""The `eval-regression` command."""

import argparse
import sys
from collections.abc import Sequence

from eval_regression.cli.parsing import parse_command

COMMANDS = {
    "run": "compare the edited version with the committed one",
    "init": "write a suite whose cases are proven to catch something",
    "doctor": "check that a run can work here, for a few cents",
    "start": "set up a job for the slash commands, and print the first step",
    "next": "take in the subagents' work, and print the next step",
    "report": "report from saved files, with no model call",
    "accept": "record that a regression is meant",
    "overrule": "correct one grade, and report again",
    "capture": "turn a conversation that went wrong into a case",
    "validate": "check a target, a suite file or a grading file",
    "score": "measure one version's quality",
    "blame": "find the lines that caused a regression",
    "mutate": "find the lines that no eval guards",
    "corpus": "guard the evals themselves",
    "changed": "list the targets that a change touches",
    "cache": "show or prune the trial cache",
    "demo": "try it on a bundled example, offline",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        prog="eval-regression",
        description="Did my edit to this skill break anything, and which lines did it?",
        epilog="Exit codes: 0 no regression, 1 a regression or another failed gate, 2 bad input, 3 inconclusive.",
    )
    module, options = parse_command(parser, "eval_regression.cli", COMMANDS, arguments)

    import shlex

    from eval_regression.cli.console import run_command
    from eval_regression.program import program

    options.invocation = f"{program()} {shlex.join(arguments)}"
    return run_command(lambda: module.execute(options))
