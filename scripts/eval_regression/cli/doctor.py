"""`eval-regression doctor`: whether a run can work here, for a few cents."""

import argparse

from eval_regression.cli.console import say, say_json
from eval_regression.cli.flags import add_flags
from eval_regression.cli.jobs import add_target, read_choices
from eval_regression.codec import encode
from eval_regression.errors import Exit
from eval_regression.text import one_line
from eval_regression.workflows.doctor.checks import examine

EXAMPLE = "doctor skills/release --judge"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument("--judge", action="store_true", help="also test the judge on transcripts with known grades")
    add_flags(parser, "agent and judge", "model", "judge-model", "allow-tools", "sandbox", "no-sandbox")
    add_flags(parser, "runner", "runner", "claude", "command", "judge-command")
    add_flags(parser, "output", "evals", "workspace", "json")


def execute(options: argparse.Namespace) -> int:
    checks = []
    for check in examine(read_choices(options), options.judge):
        checks.append(check)
        if not options.json:
            say(f"{'ok' if check.ok else 'FAILED':<8}{check.name:<13}{one_line(check.detail)}")
    failed = [check.name for check in checks if not check.ok]
    if options.json:
        say_json({"checks": encode(checks)})
    else:
        say(f"\nMend this first: {', '.join(failed)}." if failed else "\nA run can work here.")
    return Exit.FAILED if failed else Exit.OK
