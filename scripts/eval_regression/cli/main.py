"""The `eval-regression` command. A subcommand is a module here with `add_arguments` and `execute`."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from eval_regression import __version__

COMMANDS = {
    "run": "compare the edited version with the committed one",
    "start": "set up a job for the slash commands, and print the first step",
    "next": "take in the subagents' work, and print the next step",
    "report": "report from saved files, with no model call",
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
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if name in arguments[:1]:  # only the chosen command is imported, which keeps start-up short
            module = import_module(f"eval_regression.cli.{name}")
            module.add_arguments(subparser)
    options = parser.parse_args(arguments)

    import shlex

    from eval_regression.cli.console import run_command

    options.invocation = shlex.join([parser.prog, *arguments])
    return run_command(lambda: module.execute(options))
