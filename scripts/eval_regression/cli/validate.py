"""`eval-regression validate`: what we understand of a target or a file."""

import argparse
from pathlib import Path
from typing import Any

from eval_regression.cli.console import say, say_json
from eval_regression.cli.flags import add_flags
from eval_regression.errors import Exit, InputError
from eval_regression.grading.files import check_grading, is_grading_file, repair_grading, summary_json
from eval_regression.selection.suites import skip_reason
from eval_regression.suite.model import Case
from eval_regression.text import counted, one_line
from eval_regression.workflows.suites.validation import Understood, understand

EXAMPLE = "validate skills/release"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="a target, a suite or a grading file (default: here)")
    parser.add_argument("--fix", action="store_true", help="rewrite a grading file so that skill-creator can read it")
    add_flags(parser, "output", "json")


def execute(options: argparse.Namespace) -> int:
    if options.path and is_grading_file(Path(options.path)):
        return _validate_grading(Path(options.path), options)
    if options.fix:
        raise InputError(f"{options.path or 'this folder'} is not a grading file; --fix rewrites nothing else")
    understood = understand(options.path)
    if options.json:
        suites = [{"path": suite.path, "format": suite.format.value} for suite in understood.suites]
        say_json({"suites": suites, "cases": list(map(_case_json, understood.cases)), "warnings": understood.warnings})
    else:
        say(_text(understood))
    return 0


def _validate_grading(path: Path, options: argparse.Namespace) -> int:
    checked = check_grading(path)
    fixed = checked.drift if options.fix else []
    if fixed:
        repair_grading(path)
    problems = [] if fixed else list(checked.drift)
    remedy = ["Add --fix to rewrite the file."] if problems else []
    problems += [f'"{one_line(each.text, 80)}" has no verdict; give it true or false' for each in checked.ungraded]
    counts = summary_json([each.passed for each in checked.expectations if each.passed is not None])
    if options.json:
        expectations = [each._asdict() for each in checked.expectations]
        say_json({"expectations": expectations, "summary": counts, "problems": problems, "fixed": fixed})
    else:
        lines = [*(f"fixed: {change}" for change in fixed), *(f"problem: {problem}" for problem in problems), *remedy]
        say("\n".join([f"{path} (grading): {counts['passed']} of {counts['total']} passed", *lines]))
    return Exit.FAILED if problems else Exit.OK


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
        name = "" if case.name == case.id or case.prompt.strip() in case.name else f" {case.name}"
        lines += ["", one_line(f"{case.id}{name}: {case.prompt}", 110)]
        lines += [f"  then: {one_line(message, 100)}" for message in case.follow_ups]
        lines += [f"  mock: {mock.server}/{mock.name}" for mock in case.mocks]
        lines += [f"  [{each.kind}] {one_line(each.text, 100)}" for each in case.assertions]
    return "\n".join([*lines, "", *(f"warning: {warning}" for warning in understood.warnings)])
