"""`capture` adds a case to a suite, and `validate` shows what we understand of one."""

import argparse
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from eval_regression.cli.console import reply
from eval_regression.cli.flags import add_flags
from eval_regression.codec import picked
from eval_regression.files import json_text, update_file
from eval_regression.grading.files import check_grading, is_grading_file, summary_json
from eval_regression.messages import Exit, InputError, counted, one_line, program
from eval_regression.suite.model import Case
from eval_regression.workflows.suites.validation import Understood, understand


def add_capture(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("session", nargs="?", type=Path, metavar="SESSION.jsonl", help="a file that Claude Code saved")
    source.add_argument("--last", action="store_true", help="take this project's latest conversation")
    expect = "what a good answer does; may be repeated"
    parser.add_argument("--expect", action="append", required=True, metavar="TEXT", help=expect)
    parser.add_argument("--target", help="whose suite gets the case (default: the skill that the conversation used)")
    parser.add_argument("--dry-run", action="store_true", help="show the case, and write nothing")
    add_flags(parser, "evals", "json")


def execute_capture(options: argparse.Namespace) -> int:
    from eval_regression.workflows.suites.capture import capture  # `validate` has no use for it

    if not all(text.strip() for text in options.expect):
        raise InputError("--expect is empty; say what a good answer does, such as 'Asks before it pushes'")
    captured = capture(options.session, options.target, options.expect, options.evals, write=not options.dry_run)
    case, target = captured.case, captured.target
    lines = [
        f"{'Would add' if options.dry_run else 'Added'} the case {case['name']} to {captured.suite}.\n",
        *(f"  {label + ':':<11}{one_line(text, 100)}" for label, text in _case_rows(case)),
        "",
        *captured.notes,
        "Read the case before you commit it, because it may hold private text.",
        f"To see whether it fails today: {program()} score {shlex.join([target.path or '.', '--case', case['name']])}",
    ]
    document = {"target": target.name, "suite": captured.suite, "written": not options.dry_run}
    reply(options.json, {**document, "case": case, "notes": captured.notes}, "\n".join(lines))
    return Exit.OK


def _case_rows(case: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Prompt", case["prompt"]
    yield from (("Follow-up", message) for message in case.get("follow_ups", ()))
    for file in case.get("files", ()):
        yield "File", f"{file['path']} ({counted(len(file['content'].splitlines()), 'line')})"
    for server, tools in case.get("mocks", {}).items():
        yield from (("Mock", f"{server}/{tool}: {answer}") for tool, answer in tools.items())
    yield from (("Expects", text) for text in case["assertions"])


def add_validate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="a target, a suite or a grading file (default: here)")
    parser.add_argument("--fix", action="store_true", help="rewrite a grading file so that skill-creator can read it")
    add_flags(parser, "json")


def execute_validate(options: argparse.Namespace) -> int:
    if options.path and is_grading_file(Path(options.path)):
        return _validate_grading(Path(options.path), options)
    if options.fix:
        raise InputError(f"{options.path or 'this folder'} is not a grading file; --fix rewrites nothing else")
    understood = understand(options.path)
    suites = [{"path": suite.path, "format": suite.format.value} for suite in understood.suites]
    document = {"suites": suites, "cases": list(map(_case_json, understood.cases)), "warnings": understood.warnings}
    reply(options.json, document, _understood_text(understood))
    return Exit.OK


def _validate_grading(path: Path, options: argparse.Namespace) -> int:
    checked = check_grading(path)
    fixed = checked.drift if options.fix else []
    if fixed:
        update_file(path.resolve(), lambda _: json_text(check_grading(path).repaired).encode(errors="backslashreplace"))
    problems = [] if fixed else list(checked.drift)
    remedy = ["Add --fix to rewrite the file."] if problems else []
    problems += [f'"{one_line(each.text, 80)}" has no verdict; give it true or false' for each in checked.ungraded]
    counts = summary_json([each.passed for each in checked.expectations if each.passed is not None])
    expectations = [each._asdict() for each in checked.expectations]
    lines = [*(f"fixed: {change}" for change in fixed), *(f"problem: {problem}" for problem in problems), *remedy]
    text = "\n".join([f"{path} (grading): {counts['passed']} of {counts['total']} passed", *lines])
    reply(options.json, {"expectations": expectations, "summary": counts, "problems": problems, "fixed": fixed}, text)
    return Exit.FAILED if problems else Exit.OK


def _case_json(case: Case) -> dict[str, Any]:
    return picked(case, "id", "name", "prompt", "tags", "depth") | {
        "assertions": [picked(each, "id", "text", "kind") for each in case.assertions],
        "fixtures": [fixture.path for fixture in case.fixtures],
        "skipped": case.skip_reason or None,
    }


def _understood_text(understood: Understood) -> str:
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
