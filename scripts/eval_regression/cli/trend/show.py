"""`agent-eval-trend show`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from eval_regression.cli.console import say, say_json
from eval_regression.errors import Exit, InputError
from eval_regression.files import write_atomically, write_output
from eval_regression.trend.project import Project
from eval_regression.trend.timeline import Timeline, show_json, show_markdown, timelines


def add_show(parser: ArgumentParser) -> None:
    parser.add_argument("agent", nargs="?", help="default: every agent")
    parser.add_argument("--last", type=int, metavar="N", help="how many points to show (default: 10; all in charts)")
    parser.add_argument(
        "--html", nargs="?", const="", metavar="FILE", help="also write charts (default: trend.html beside the history)"
    )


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
