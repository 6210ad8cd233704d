"""`agent-eval-trend diff`, `pr`, which gates on it, and `record`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from eval_regression.cli.console import note, reply, say, say_json
from eval_regression.files import json_text, parse_json, write_output
from eval_regression.messages import Exit, counted
from eval_regression.results.sarif import sarif_log
from eval_regression.trend.diff import Kind, review
from eval_regression.trend.from_results import record_document
from eval_regression.trend.gate import TOOL, diff_json, diff_markdown, finding_json, gate, gate_markdown
from eval_regression.trend.project import Project
from eval_regression.trend.record import decimal, to_line
from eval_regression.workflows.score.job import suite_cases


def add_diff(parser: ArgumentParser) -> None:
    parser.add_argument("agent", nargs="?", help="default: every agent")
    parser.add_argument("--vs", "--base", metavar="REF", help="the commit to compare with (default: main)")


def execute_diff(project: Project, options: Namespace) -> Exit:
    base, diffs = review(project, options.agent, options.vs, suite_cases)
    reply(options.json, diff_json(base, diffs), diff_markdown(base, diffs))
    return Exit.OK


def add_pr(parser: ArgumentParser) -> None:
    add_diff(parser)
    parser.add_argument("--ci", action="store_true", help="print only the findings, as a JSON array")
    parser.add_argument("--sarif", type=Path, metavar="FILE", help="also write the findings as SARIF")


def execute_pr(project: Project, options: Namespace) -> Exit:
    base, diffs = review(project, options.agent, options.vs, suite_cases)
    findings, checked = gate(base, diffs), [diff for diff in diffs if diff.is_current]
    unchecked = [diff.agent for diff in sorted(diffs, key=lambda diff: not diff.needs_record) if not diff.is_current]
    for agent in unchecked:
        note(f"warning: {agent} has no current record and was not checked")
    if options.sarif:
        write_output(options.sarif, json_text(sarif_log(TOOL, findings)))
    listed = list(map(finding_json, findings))
    if options.ci:
        for diff in checked:
            for text in diff.notes():
                note(f"{diff.agent}: {text}")
            for each in diff.of_kind(Kind.ACCEPTED):
                title = "SECURITY REGRESSION ACCEPTED" if each.security else "Accepted"
                note(f"{diff.agent}: {title}: {each.case} / {each.axis}. Reason: {each.reason}")
        say_json(listed)
    else:
        document = {**diff_json(base, checked), "passed": not findings, "findings": listed, "notChecked": unchecked}
        reply(options.json, document, f"{gate_markdown(checked, findings)}\n\n{diff_markdown(base, checked)}")
    return Exit.FAILED if findings else Exit.OK


def add_record(parser: ArgumentParser) -> None:
    parser.add_argument("agent", help="whose scores these are")
    parser.add_argument("result", help="a JSON file, - for stdin, or the JSON itself")


def execute_record(project: Project, options: Namespace) -> Exit:
    path = project.history.path(options.agent)
    data, name = _read(options.result)
    records = record_document(project, options.agent, parse_json(data, name, unique_keys=True), name)
    if options.json:
        say_json({"format": 1, "file": str(path), "recorded": [to_line(options.agent, record) for record in records]})
    elif records:
        scores = (f"overall {decimal(record.overall)} on {counted(len(record.cases), 'case')}" for record in records)
        say(f"Recorded {options.agent}: {', then '.join(scores)}, in {path}")
    else:
        say(f"This result is already in {path}")
    return Exit.OK


def _read(result: str) -> tuple[bytes, str]:
    if result == "-":
        return sys.stdin.buffer.read(), "stdin"
    if result.lstrip().startswith(("{", "[")) and not os.path.isfile(result):  # noqa: PTH113  # Path's fails on a long name
        return os.fsencode(result), "the inline JSON"
    return Path(result).read_bytes(), result
