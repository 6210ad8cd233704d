"""`eval-regression accept`: record that a regression is meant."""

import argparse
from pathlib import Path

from eval_regression.cli.console import note, say, say_json
from eval_regression.cli.flags import add_flags, apply_config
from eval_regression.codec import encode
from eval_regression.corpus.ledger import LEDGER_FILE
from eval_regression.errors import Exit
from eval_regression.reports.result_json import overall_json
from eval_regression.reports.wording import headline
from eval_regression.text import one_line
from eval_regression.versions.git import find_root
from eval_regression.workflows.afterwards.accept import Accepted, accept

_SECURITY = "WARNING: THIS IS A SECURITY CASE. Its failure no longer stops a merge. Have someone else review it."

EXAMPLE = 'accept --reason "Pushing at once is the new policy"'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("iteration", type=Path, nargs="?", metavar="ITERATION", help="default: the latest comparison")
    parser.add_argument("--case", dest="case_id", metavar="ID", help="one case (default: everything that fell)")
    parser.add_argument("--assertion", metavar="ID", help="one assertion of that case")
    parser.add_argument("--reason", required=True, metavar="TEXT", help="why the change is meant, for reviewers")
    parser.add_argument("--workspace", metavar="DIR", help="where to look for the latest comparison")
    add_flags(parser, "output", "json")


def execute(options: argparse.Namespace) -> int:
    apply_config(options, find_root(Path.cwd()))
    path = options.iteration or (Path(options.workspace) if options.workspace else None)
    accepted = accept(path, options.case_id, options.assertion, options.reason)
    if options.json:
        if accepted.security:
            note(_SECURITY)
        say_json({**overall_json(accepted.whole), "ledger": LEDGER_FILE, "entries": encode(accepted.entries)})
    else:
        say(_confirmation(accepted))
    return Exit.OK


def _confirmation(accepted: Accepted) -> str:
    targets = accepted.whole.targets
    base = targets[0].header.old.label
    drops = [
        f"  case {each.case}: {one_line(each.assertion, 100) or 'it does not finish'}" for each in accepted.entries
    ]
    return "\n".join(
        [
            *([_SECURITY, ""] if accepted.security else []),
            f"Accepted for {', '.join(each.header.target for each in targets)}, in {LEDGER_FILE}:",
            *drops,
            f"Commit that file with the edit. It holds while the base has the version of {base}.",
            *(f"{each.header.target} now reads: {headline(each)}" for each in targets),
        ]
    )
