"""`eval-regression capture`: a real conversation that went wrong becomes a case."""

import argparse
import shlex
from collections.abc import Iterator
from pathlib import Path

from eval_regression.cli.console import say, say_json
from eval_regression.cli.flags import add_flags
from eval_regression.errors import Exit, InputError
from eval_regression.program import program
from eval_regression.text import counted, one_line
from eval_regression.workflows.suites.capture import Captured, capture

EXAMPLE = 'capture --last --expect "Asks before it pushes"'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("session", nargs="?", type=Path, metavar="SESSION.jsonl", help="a file that Claude Code saved")
    source.add_argument("--last", action="store_true", help="take this project's latest conversation")
    expect = "what a good answer does; may be repeated"
    parser.add_argument("--expect", action="append", required=True, metavar="TEXT", help=expect)
    parser.add_argument("--target", help="whose suite gets the case (default: the skill that the conversation used)")
    parser.add_argument("--dry-run", action="store_true", help="show the case, and write nothing")
    add_flags(parser, "output", "evals", "json")


def execute(options: argparse.Namespace) -> int:
    if not all(text.strip() for text in options.expect):
        raise InputError("--expect is empty; say what a good answer does, such as 'Asks before it pushes'")
    captured = capture(options.session, options.target, options.expect, options.evals, write=not options.dry_run)
    if options.json:
        document = {"target": captured.target.name, "suite": captured.suite, "written": not options.dry_run}
        say_json({**document, "case": captured.case, "notes": captured.notes})
    else:
        say("\n".join(_lines(captured, "Would add" if options.dry_run else "Added")))
    return Exit.OK


def _lines(captured: Captured, verb: str) -> Iterator[str]:
    case = captured.case
    yield f"{verb} the case {case['name']} to {captured.suite}.\n"
    rows = {
        "Prompt": [case["prompt"]],
        "Follow-up": case.get("follow_ups", ()),
        "File": [
            f"{file['path']} ({counted(len(file['content'].splitlines()), 'line')})" for file in case.get("files", ())
        ],
        "Mock": [
            f"{server}/{tool}: {answer}"
            for server, tools in case.get("mocks", {}).items()
            for tool, answer in tools.items()
        ],
        "Expects": case["assertions"],
    }
    yield from (f"  {label + ':':<11}{one_line(text, 100)}" for label, texts in rows.items() for text in texts)
    yield ""
    yield from captured.notes
    yield "Read the case before you commit it, because it may hold private text."
    arguments = shlex.join([captured.target.path or ".", "--case", case["name"]])
    yield f"To see whether it fails today: {program()} score {arguments}"
