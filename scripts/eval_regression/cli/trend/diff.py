"""`agent-eval-trend diff`."""

from argparse import ArgumentParser, Namespace

from eval_regression.cli.console import say, say_json
from eval_regression.errors import Exit
from eval_regression.trend.diff import review
from eval_regression.trend.gate import diff_json, diff_markdown
from eval_regression.trend.project import Project
from eval_regression.workflows.score.job import suite_cases

EXAMPLE = "diff release --vs main"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("agent", nargs="?", help="default: every agent")
    parser.add_argument("--vs", "--base", metavar="REF", help="the commit to compare with (default: main)")


def execute(project: Project, options: Namespace) -> Exit:
    base, diffs = review(project, options.agent, options.vs, suite_cases)
    if options.json:
        say_json(diff_json(base, diffs))
    else:
        say(diff_markdown(base, diffs))
    return Exit.OK
