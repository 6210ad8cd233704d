"""`changed` lists the targets for a CI matrix, and `cache` shows and prunes a trial cache."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

from eval_regression.cli.console import note, reply, say, say_json
from eval_regression.cli.flags import add_flags, apply_config, number
from eval_regression.limits import MIB
from eval_regression.messages import Exit, counted, some
from eval_regression.selection import choices
from eval_regression.suite.layout import PROJECT
from eval_regression.versions.git import Repository
from eval_regression.versions.targets import Target
from eval_regression.workspace.cache import TrialCache


def add_changed(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, "base", "wide", "workspace", "json")


def execute_changed(options: argparse.Namespace) -> int:
    with Repository(Path.cwd()) as repository:
        apply_config(options, repository.root)
        base = repository.merge_base(options.base or "HEAD")  # what the base has gained since is no part of the change
        edit = choices.edit_since(repository, base, options.workspace, wide=bool(options.wide))
        choices.refuse_orphans(edit)
        if not (options.base or edit.targets):
            repository.refuse_idle_gate()
        reasons = {each.target: list(each.reasons.values()) for each in edit.reached}
        testable, bare = edit.testable, [each for each in edit.targets if each not in edit.testable]

    if options.json:
        lists = {"targets": _listed(testable, reasons), "without_evals": _listed(bare, reasons)}
        say_json({"format": 1, "base": base, **lists, "unreached": edit.unreached})
        return Exit.OK
    for target in testable:
        say(target.path or ".")
    for target in bare:
        note(f"{target.name if target.path == PROJECT else target.path or '.'} is affected too, but has no evals.")
    if edit.unreached:
        note(f"No instructions point at {some(edit.unreached)}.")
    if not testable:
        note(f"No target with evals has changed since {base[:7]}.")
    return Exit.OK


def _listed(targets: Sequence[Target], reasons: Mapping[Target, list[str]]) -> list[dict[str, object]]:
    return [{"name": target.name, "path": target.path or ".", "reasons": reasons[target]} for target in targets]


def add_cache(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", nargs="?", metavar="TARGET", help="by path or name (default: here)")
    prune = "remove the trials that no run has used for this long (default 30; 0 removes all)"
    parser.add_argument("--prune", nargs="?", const=30, type=number(0, closed=True), metavar="DAYS", help=prune)
    add_flags(parser, "workspace", "json")


def execute_cache(options: argparse.Namespace) -> int:
    cache = TrialCache(_workspace(options))
    before, _ = cache.size()
    if options.prune is not None:
        cache.prune(options.prune)
    trials, size = cache.size()
    removed = "" if options.prune is None else f"Removed {counted(before - trials, 'trial')}. "
    document = {"folder": str(cache.folder), "trials": trials, "bytes": size, "removed": before - trials}
    reply(options.json, document, f"{removed}{cache.folder} holds {counted(trials, 'trial')} ({size / MIB:.1f} MiB).")
    return Exit.OK


def _workspace(options: argparse.Namespace) -> Path:
    if options.workspace:
        return Path(options.workspace)
    with Repository(choices.starting_folder(options.target)) as repository:
        apply_config(options, top := repository.root)
        tree = repository.working_tree()
        return Path(
            options.workspace or choices.default_workspace(top, choices.resolve_target(tree, top, options.target))
        )
