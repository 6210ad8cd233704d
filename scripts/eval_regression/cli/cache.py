"""`eval-regression cache`: how large a target's trial cache is, and pruning it."""

import argparse
from pathlib import Path

from eval_regression.cli.console import say, say_json
from eval_regression.cli.flags import add_flags, apply_config, number
from eval_regression.limits import MIB
from eval_regression.selection.choices import starting_folder
from eval_regression.selection.lookup import resolve_target
from eval_regression.text import counted
from eval_regression.versions.git import Repository
from eval_regression.workspace.cache import TrialCache
from eval_regression.workspace.location import default_workspace

EXAMPLE = "cache skills/release --prune"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target", nargs="?", metavar="TARGET", help="a skill or plugin, by path or name (default: here)"
    )
    parser.add_argument(
        "--prune",
        nargs="?",
        const=30,
        type=number(0, closed=True),
        metavar="DAYS",
        help="remove the trials that no run has used for this long (default 30; 0 removes all)",
    )
    add_flags(parser, "output", "workspace", "json")


def execute(options: argparse.Namespace) -> int:
    cache = TrialCache(_workspace(options))
    before, _ = cache.size()
    if options.prune is not None:
        cache.prune(options.prune)
    trials, size = cache.size()
    if options.json:
        say_json({"folder": str(cache.folder), "trials": trials, "bytes": size, "removed": before - trials})
    else:
        removed = "" if options.prune is None else f"Removed {counted(before - trials, 'trial')}. "
        say(f"{removed}{cache.folder} holds {counted(trials, 'trial')} ({size / MIB:.1f} MiB).")
    return 0


def _workspace(options: argparse.Namespace) -> Path:
    if options.workspace:
        return Path(options.workspace)
    with Repository(starting_folder(options.target)) as repository:
        top = repository.root
        apply_config(options, top)
        return Path(
            options.workspace or default_workspace(top, resolve_target(repository.working_tree(), top, options.target))
        )
