"""The `eval-regression` command."""

import argparse
import sys
from collections.abc import Sequence

from eval_regression.cli.parsing import describe, parse_command

COMMANDS = {
    "test an edit": {
        "run": ("jobs", "compare the edited version with the committed one", "skills/release --draft --blame"),
        "demo": ("tryout", "try it on a bundled example, offline", ""),
        "doctor": ("tryout", "check that a run can work here, for a few cents", "skills/release --judge"),
    },
    "act on a result": {
        "blame": ("jobs", "find the lines that caused a regression", "skills/release"),
        "accept": ("afterwards", "record that a regression is meant", '--reason "Pushing at once is the new policy"'),
        "overrule": ("afterwards", "correct one grade", 'ITERATION/eval-3/new_version asks pass --reason "It asks"'),
        "report": ("afterwards", "report from saved files, with no model call", ".eval-workspace/release"),
    },
    "write and check evals": {
        "init": ("jobs", "write a suite whose cases are proven to catch something", "skills/release --dry-run"),
        "capture": ("suites", "turn a conversation that went wrong into a case", '--last --expect "Asks first"'),
        "validate": ("suites", "check a target, a suite file or a grading file", "skills/release"),
        "score": ("jobs", "measure one version's quality", "skills/release --threshold 80"),
        "mutate": ("jobs", "find the lines that no eval guards", "skills/release --changed"),
    },
    "automate": {
        "changed": ("upkeep", "list the targets that a change touches", "--base main"),
        "corpus": ("corpus", "guard the evals themselves", ""),
        "cache": ("upkeep", "show or prune the trial cache", "skills/release --prune"),
        "start": ("jobs", "set up a job for the slash commands, and print the first step", "skills/release"),
        "next": ("jobs", "go on with such a job, and print the next step", ""),
    },
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    codes = "Exit codes: 0 no regression, 1 a regression or another failed gate,\n2 bad input, 3 inconclusive."
    parser = argparse.ArgumentParser("eval-regression", epilog=codes)
    summary = "Did my edit work, what else did it change, and which lines did it?"
    describe(parser, summary, "run skills/release --draft --blame")
    execute, options = parse_command(parser, COMMANDS, arguments)

    import shlex

    from eval_regression.cli.console import run_command
    from eval_regression.messages import program

    options.invocation = f"{program()} {shlex.join(arguments)}"
    return run_command(lambda: execute(options))
