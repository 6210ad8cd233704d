"""`agent-eval-trend record`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from eval_regression.cli.console import say, say_json
from eval_regression.errors import Exit
from eval_regression.files import parse_json
from eval_regression.text import counted
from eval_regression.trend.from_results import record_document
from eval_regression.trend.project import Project
from eval_regression.trend.record import decimal, to_line


def add_record(parser: ArgumentParser) -> None:
    parser.add_argument("agent", help="whose scores these are")
    parser.add_argument("result", help="a JSON file, - for stdin, or the JSON itself")


def execute_record(project: Project, options: Namespace) -> Exit:
    path = project.history.path(options.agent)
    data, name = _read(options.result)
    records = record_document(project, options.agent, parse_json(data, name, unique_keys=True), name)
    if options.json:
        say_json({"format": 1, "file": str(path), "recorded": [to_line(options.agent, record) for record in records]})
    elif records:
        scores = (f"overall {decimal(record.overall)} on {counted(len(record.cases), 'case')}" for record in records)
        say(f"Recorded {options.agent}: {', then '.join(scores)}, in {path}")
    else:
        say(f"This result is already in {path}")
    return Exit.OK


def _read(result: str) -> tuple[bytes, str]:
    if result == "-":
        return sys.stdin.buffer.read(), "stdin"
    if result.lstrip().startswith(("{", "[")) and not os.path.isfile(result):  # noqa: PTH113  # Path's fails on a long name
        return os.fsencode(result), "the inline JSON"
    return Path(result).read_bytes(), result
