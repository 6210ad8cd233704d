"""`corpus retire`."""

import argparse
from dataclasses import asdict

from eval_regression.cli.console import say, say_json
from eval_regression.cli.corpus.selection import select
from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.diff import locate, verify
from eval_regression.corpus.ledger import LEDGER_FILE, append_entry, parse_entry
from eval_regression.errors import Exit

EXAMPLE = 'retire skills/release --case 3 --reason "The rule is gone" --replacement none'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("suite", nargs="?", metavar="SUITE", help="the suite's path, or its skill's folder")
    what.add_argument("--requirement", metavar="TAG", help="a tag that is no longer required")
    parser.add_argument("--case", metavar="ID", help="one case, instead of the whole suite")
    parser.add_argument("--assertion", metavar="TEXT", help="one assertion of that case: its id, or part of its text")
    parser.add_argument("--reason", required=True, help="why it goes")
    parser.add_argument(
        "--replacement", required=True, help="a case's id, SUITE#ID, a suite's path, an assertion's text, or none"
    )
    parser.add_argument("--base", metavar="REF", default="HEAD", help="a commit that still has it (default: HEAD)")


def execute(options: argparse.Namespace) -> int:
    names = ("suite", "case", "assertion", "requirement", "reason", "replacement")
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    retired, record = parse_entry(given, "the entry")
    with select([options.suite] if options.suite else []) as selection:
        old = Catalog(selection.git().tree(options.base))
        retired = locate(retired, selection.scope(old), old, selection.catalog)
        verify(retired, record, old, selection.catalog)
    append_entry(selection.root, retired, record)
    if options.json:
        say_json({"format": 1, "ledger": LEDGER_FILE, "entry": {**asdict(retired), **asdict(record)}})
    else:
        say(f"Recorded {retired} in {LEDGER_FILE}. Commit that file together with the removal.")
    return Exit.OK
