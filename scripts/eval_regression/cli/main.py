"""The `eval-regression` command."""

import argparse
import sys
from collections.abc import Sequence

from eval_regression.cli.parsing import describe, parse_command

COMMANDS = {
    "test an edit": {
        "run": ("run", "compare the edited version with the committed one"),
        "demo": ("tryout", "try it on a bundled example, offline"),
        "doctor": ("tryout", "check that a run can work here, for a few cents"),
    },
    "act on a result": {
        "blame": ("run", "find the lines that caused a regression"),
        "accept": ("afterwards", "record that a regression is meant"),
        "overrule": ("afterwards", "correct one grade, and report again"),
        "report": ("afterwards", "report from saved files, with no model call"),
    },
    "write and check evals": {
        "init": ("measuring", "write a suite whose cases are proven to catch something"),
        "capture": ("suites", "turn a conversation that went wrong into a case"),
        "validate": ("suites", "check a target, a suite file or a grading file"),
        "score": ("measuring", "measure one version's quality"),
        "mutate": ("measuring", "find the lines that no eval guards"),
    },
    "automate": {
        "changed": ("upkeep", "list the targets that a change touches"),
        "corpus": ("corpus", "guard the evals themselves"),
        "cache": ("upkeep", "show or prune the trial cache"),
        "start": ("run", "set up a job for the slash commands, and print the first step"),
        "next": ("run", "go on with such a job, and print the next step"),
    },
}
_EXAMPLES = {
    "run": "skills/release --draft --blame",
    "doctor": "skills/release --judge",
    "blame": "skills/release",
    "accept": '--reason "Pushing at once is the new policy"',
    "overrule": '.eval-workspace/release/iteration-1/eval-3/new_version/run-1 asks pass --reason "It did ask"',
    "report": ".eval-workspace/release",
    "init": "skills/release --dry-run",
    "capture": '--last --expect "Asks before it pushes"',
    "validate": "skills/release",
    "score": "skills/release --threshold 80",
    "mutate": "skills/release --changed",
    "changed": "--base main",
    "cache": "skills/release --prune",
    "start": "skills/release",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    codes = "Exit codes: 0 no regression, 1 a regression or another failed gate,\n2 bad input, 3 inconclusive."
    parser = argparse.ArgumentParser("eval-regression", epilog=codes)
    describe(parser, "Did my edit work, what else did it change, and which lines did it?", f"run {_EXAMPLES['run']}")
    execute, options = parse_command(parser, COMMANDS, _EXAMPLES, arguments)

    import shlex

    from eval_regression.cli.console import run_command
    from eval_regression.text import program

    options.invocation = f"{program()} {shlex.join(arguments)}"
    return run_command(lambda: execute(options))
