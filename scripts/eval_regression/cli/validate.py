"""`eval-regression validate`: what we understand of a target or a file."""

import argparse
from typing import Any

from eval_regression.cli.console import say, say_json
from eval_regression.cli.flags import add_flags
from eval_regression.suite.model import Case
from eval_regression.text import counted, one_line
from eval_regression.workflows.suites import skip_reason
from eval_regression.workflows.validation import Understood, understand


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="a target, a suite or a grading file (default: here)")
    add_flags(parser, "output", "json")


def execute(options: argparse.Namespace) -> int:
    understood = understand(options.path)
    if options.json:
        suites = [{"path": suite.path, "format": suite.format.value} for suite in understood.suites]
        say_json({"suites": suites, "cases": list(map(_case_json, understood.cases)), "warnings": understood.warnings})
    else:
        say(_text(understood))
    return 0


def _case_json(case: Case) -> dict[str, Any]:
    return {
        "id": case.id,
        "name": case.name,
        "prompt": case.prompt,
        "assertions": [{"id": each.id, "text": each.text, "kind": each.kind} for each in case.assertions],
        "tags": case.tags,
        "depth": case.depth.value,
        "fixtures": [fixture.path for fixture in case.fixtures],
        "skipped": skip_reason(case) or None,
    }


def _text(understood: Understood) -> str:
    lines = []
    for suite in understood.suites:
        assertions = counted(sum(len(case.assertions) for case in suite.cases), "assertion")
        lines.append(f"{suite.path} ({suite.format.value}): {counted(len(suite.cases), 'case')}, {assertions}")
    for case in understood.cases:
        lines += ["", one_line(f"{case.id}{'' if case.name == case.id else ' ' + case.name}: {case.prompt}", 110)]
        lines += [f"  [{each.kind}] {one_line(each.text, 100)}" for each in case.assertions]
    return "\n".join([*lines, "", *(f"warning: {warning}" for warning in understood.warnings)])
