"""The `agent-eval-trend` command."""

import argparse
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from eval_regression.cli.parsing import describe, parse_command

if TYPE_CHECKING:
    from eval_regression.trend.project import Project

COMMANDS = {
    "show": ("trend.show", "print each agent's scores over time, and the commits at which cases fell", ""),
    "diff": ("trend.diff", "compare the current scores with those at a git ref", "release --vs main"),
    "pr": ("trend.diff", "compare with the main branch, and exit 1 on a regression", "--vs main"),
    "record": ("trend.record", "add a result to an agent's history", "release result.json"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    codes = "Exit codes: 0 clean, 1 `pr` has findings, 2 bad input or nothing to check."
    parser = argparse.ArgumentParser("agent-eval-trend", epilog=codes)
    describe(parser, "Keep agents' eval scores over time, and gate merges on them.", "show release --html")
    execute, options = parse_command(parser, {"commands": COMMANDS}, arguments, _add_shared_arguments)

    from eval_regression.cli.console import run_command

    return run_command(lambda: execute(_project(options), options))


def _add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--epsilon", type=float, metavar="DELTA", help="a drop must exceed this to be a regression (default: 0.02)")
    lowest = "the lowest passing score (default: 0.85 for `record`'s scores)"
    add("--threshold", type=float, metavar="SCORE", help=lowest)
    add("--project", metavar="NAME", help="the project's name (default: the repository's)")
    add("--history-dir", metavar="DIR", help="the folder that holds this project's AGENT.jsonl files")
    add("--env", metavar="NAME", help="apply .claude/sf-project.NAME.json over .claude/sf-project.json")
    add("--json", action="store_true", help="print one JSON document")


def _project(options: argparse.Namespace) -> "Project":
    from eval_regression.cli.console import note
    from eval_regression.trend.project import SETTINGS, open_project, project_root

    flags = {name: getattr(options, name.replace("-", "_")) for name in SETTINGS}
    if options.history_dir:
        flags["history-dir"] = str(Path(options.history_dir).expanduser().absolute())
    return open_project(project_root(Path.cwd()), flags, cache(lambda text: note(f"warning: {text}")))
