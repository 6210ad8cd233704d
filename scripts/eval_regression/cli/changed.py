"""`eval-regression changed`: the targets that a change touches, for a CI matrix."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

from eval_regression.cli.console import note, say, say_json
from eval_regression.cli.flags import add_flags, apply_config
from eval_regression.errors import Exit
from eval_regression.selection.changed import edit_since, refuse_orphans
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
        base = repository.merge_base(options.base or "HEAD")  # what the base has gained since is no part of the change
        edit = edit_since(repository, base, options.workspace, wide=bool(options.wide))
        refuse_orphans(edit)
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
