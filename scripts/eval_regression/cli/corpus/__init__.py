"""`eval-regression corpus`. Each action is a module here with `add_arguments` and `execute`."""

import argparse

from eval_regression.cli.corpus import check, diff, index, retire, run
from eval_regression.cli.parsing import add_example

_ACTIONS = {
    "diff": (diff, "classify how the evals changed"),
    "check": (check, "check coverage, ids, fixtures and the index"),
    "index": (index, "show or regenerate the coverage index and matrix"),
    "run": (run, "write a trial manifest for every case, with no model"),
    "retire": (retire, "record a deliberate removal in the ledger"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, dest="action", metavar="ACTION")
    for name, (module, summary) in _ACTIONS.items():
        subparser = actions.add_parser(name, help=summary, description=summary.capitalize() + ".")
        add_example(subparser, parser.prog, module)
        module.add_arguments(subparser)
        subparser.add_argument("--json", action="store_true", help="print one JSON document")


def execute(options: argparse.Namespace) -> int:
    module, _ = _ACTIONS[options.action]
    return int(module.execute(options))
