"""The `agent-eval-trend` command, and `show`, which has to start quickly."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from eval_regression.cli.console import note, run_command, say, say_json
from eval_regression.cli.parsing import describe, parse_command
from eval_regression.files import write_atomically, write_output
from eval_regression.messages import Exit, InputError
from eval_regression.trend.project import SETTINGS, Project, open_project, project_root
from eval_regression.trend.timeline import Timeline, show_json, show_markdown, timelines

COMMANDS = {
    "show": ("trend.main", "print each agent's scores over time, and the commits at which cases fell", ""),
    "diff": ("trend.diff", "compare the current scores with those at a git ref", "release --vs main"),
    "pr": ("trend.diff", "compare with the main branch, and exit 1 on a regression", "--vs main"),
    "record": ("trend.diff", "add a result to an agent's history", "release result.json"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    codes = "Exit codes: 0 clean, 1 `pr` has findings, 2 bad input or nothing to check."
    parser = ArgumentParser("agent-eval-trend", epilog=codes)
    describe(parser, "Keep agents' eval scores over time, and gate merges on them.", "show release --html")
    execute, options = parse_command(parser, {"commands": COMMANDS}, arguments, _add_shared_arguments)

    return run_command(lambda: execute(_project(options), options))


def _add_shared_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--epsilon", type=float, metavar="DELTA", help="a drop must exceed this to be a regression (default: 0.02)")
    lowest = "the lowest passing score (default: 0.85 for `record`'s scores)"
    add("--threshold", type=float, metavar="SCORE", help=lowest)
    add("--project", metavar="NAME", help="the project's name (default: the repository's)")
    add("--history-dir", metavar="DIR", help="the folder that holds this project's AGENT.jsonl files")
    add("--env", metavar="NAME", help="apply .claude/sf-project.NAME.json over .claude/sf-project.json")
    add("--json", action="store_true", help="print one JSON document")


def _project(options: Namespace) -> Project:
    flags = {name: getattr(options, name.replace("-", "_")) for name in SETTINGS}
    if options.history_dir:
        flags["history-dir"] = str(Path(options.history_dir).expanduser().absolute())
    return open_project(project_root(Path.cwd()), flags, cache(lambda text: note(f"warning: {text}")))


def add_show(parser: ArgumentParser) -> None:
    parser.add_argument("agent", nargs="?", help="default: every agent")
    parser.add_argument("--last", type=int, metavar="N", help="how many points to show (default: 10; all in charts)")
    charts = "also write charts (default: trend.html beside the history)"
    parser.add_argument("--html", nargs="?", const="", metavar="FILE", help=charts)


def execute_show(project: Project, options: Namespace) -> Exit:
    last = 10 if options.last is None else options.last
    if not 1 <= last < 10**9:
        raise InputError(f"--last is {last}; give a number of points, such as 10")
    agents, wanted = project.history.agents(options.agent), last if options.html is None else options.last
    read = [timeline.last(wanted) for agent in agents for timeline in timelines(project, agent, wanted)]
    page = None if options.html is None else _write_page(project, read, options.html)
    shown = [timeline.last(last) for timeline in read]
    if options.json:
        say_json(show_json(project, shown) | ({"html": str(page)} if page else {}))
    else:
        say(show_markdown(project, shown) + (f"\n\nCharts: {page}" if page else ""))
    return Exit.OK


def _write_page(project: Project, shown: Sequence[Timeline], file: str) -> Path:
    from eval_regression.reports.trend_html import trend_html  # it takes longer to import than `show` takes to run

    path = Path(file).expanduser() if file else project.history.folder / "trend.html"
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html is {file!r}; give a file that ends in .html, and name any agent before --html")
    (write_output if file else write_atomically)(path, trend_html(project, shown, path))
    return path
