"""`eval-regression changed`: the targets that a change touches, for a CI matrix."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

from eval_regression.cli.console import note, say, say_json
from eval_regression.cli.flags import add_flags, apply_config
from eval_regression.errors import Exit
from eval_regression.selection.changed import touched_since
from eval_regression.suite.layout import PROJECT
from eval_regression.text import some
from eval_regression.versions.git import Repository
from eval_regression.versions.targets import Target

EXAMPLE = "changed --base main"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, "what to compare", "base", "wide")
    add_flags(parser, "output", "workspace", "json")


def execute(options: argparse.Namespace) -> int:
    with Repository(Path.cwd()) as repository:
        apply_config(options, repository.root)
        touched = touched_since(repository, options.base or "HEAD", options.workspace, bool(options.wide))
        if not (options.base or touched.testable or touched.without_evals):
            repository.refuse_idle_gate()
        reasons = {each.target: list(each.reasons.values()) for each in touched.edit.reached}
        unreached = touched.edit.unreached
    if options.json:
        lists = {
            "targets": _listed(touched.testable, reasons),
            "without_evals": _listed(touched.without_evals, reasons),
        }
        say_json({"format": 1, "base": touched.base, **lists, "unreached": unreached})
        return Exit.OK
    for target in touched.testable:
        say(target.path or ".")
    for target in touched.without_evals:
        note(f"{target.name if target.path == PROJECT else target.path or '.'} is affected too, but has no evals.")
    if unreached:
        note(f"No instructions point at {some(unreached)}.")
    if not touched.testable:
        note(f"No target with evals has changed since {touched.base[:7]}.")
    return Exit.OK


def _listed(targets: Sequence[Target], reasons: Mapping[Target, list[str]]) -> list[dict[str, object]]:
    return [{"name": target.name, "path": target.path or ".", "reasons": reasons[target]} for target in targets]
