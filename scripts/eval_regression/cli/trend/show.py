"""`agent-eval-trend show`."""

from argparse import ArgumentParser, Namespace

from eval_regression.cli.console import say, say_json
from eval_regression.errors import Exit, InputError
from eval_regression.trend.project import Project
from eval_regression.trend.show_report import show_json, show_markdown
from eval_regression.trend.timeline import timeline


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("agent", nargs="?", help="default: every agent")
    parser.add_argument("--last", type=int, default=10, metavar="N", help="how many runs to show (default: 10)")


def execute(project: Project, options: Namespace) -> Exit:
    if not 1 <= options.last < 10**9:
        raise InputError(f"--last is {options.last}; give a number of runs, such as 10")
    timelines = [timeline(project, agent, options.last) for agent in project.history.agents(options.agent)]
    if options.json:
        say_json(show_json(project, timelines))
    else:
        say(show_markdown(project, timelines))
    return Exit.OK
