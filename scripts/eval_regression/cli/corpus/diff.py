"""`corpus diff`."""

import argparse
from pathlib import Path

from eval_regression.cli.console import say, say_json
from eval_regression.cli.corpus.selection import add_paths, select
from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.changes import Change, Severity, render_changes
from eval_regression.corpus.diff import diff_catalogs
from eval_regression.corpus.manifests import diff_runs
from eval_regression.errors import Exit
from eval_regression.text import counted

EXAMPLE = "diff --base main"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, "; or OLD_DIR NEW_DIR, two folders from `corpus run`")
    parser.add_argument("--base", metavar="REF", help="the commit to compare the working tree with (default: HEAD)")
    parser.add_argument(
        "--fail-on", choices=["regression", "material"], default="regression", help="the mildest class that exits 1"
    )


def execute(options: argparse.Namespace) -> int:
    if options.base is None and len(options.paths) == 2 and any(map(_holds_manifests, options.paths)):
        old, new = options.paths
        changes, compared = diff_runs(Path(old), Path(new)), f"Compared the manifests in {new} with those in {old}."
    else:
        changes, compared = _diff_working_tree(options)
    if options.json:
        say_json({"format": 1, "changes": [change.to_json() for change in changes]})
    else:
        say(render_changes(changes, compared))
    return Exit.FAILED if any(change.severity.rank <= Severity(options.fail_on).rank for change in changes) else Exit.OK


def _holds_manifests(path: str) -> bool:
    return any(Path(path).rglob("*.manifest.json"))


def _diff_working_tree(options: argparse.Namespace) -> tuple[list[Change], str]:
    with select(options.paths, tolerant=True) as selection:
        repository, base = selection.git(), options.base or "HEAD"
        old = Catalog(repository.tree(base))
        scope = selection.scope(old)
        suites = counted(len(selection.catalog.within(scope)), "suite")
        changes = diff_catalogs(old, selection.catalog, scope)
        if not options.base and not changes:
            repository.refuse_idle_gate()
        return changes, f"Compared {suites} in the working tree with {base}."
