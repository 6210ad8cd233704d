"""`agent-eval-trend pr`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from eval_regression.cli.console import note, say, say_json
from eval_regression.cli.trend import diff
from eval_regression.errors import Exit, InputError
from eval_regression.files import json_text, write_output
from eval_regression.sarif import sarif_log
from eval_regression.trend.diff import Kind, review
from eval_regression.trend.gate import TOOL, Gate, findings_json, gate, gate_json, gate_markdown
from eval_regression.trend.project import Project
from eval_regression.workflows.score.job import suite_cases

EXAMPLE = "pr --vs main"


def add_arguments(parser: ArgumentParser) -> None:
    diff.add_arguments(parser)
    parser.add_argument("--ci", action="store_true", help="print only the findings, as a JSON array")
    parser.add_argument("--sarif", type=Path, metavar="FILE", help="also write the findings as SARIF")


def execute(project: Project, options: Namespace) -> Exit:
    outcome = gate(project, review(project, options.agent, options.vs, suite_cases))
    if outcome.missing and not outcome.findings:
        names, commands = ", ".join(outcome.missing), "` and `".join(dict.fromkeys(outcome.missing.values()))
        rule = f". Only a comparison of {outcome.checked.ref} with what is checked out counts; cached trials are reused"
        raise InputError(
            f"{project.history.folder}: no current record for {names}; add one with `{commands}`"
            + (rule if "--base" in commands else "")
        )
    if outcome.gaps and not outcome.findings:
        raise InputError(outcome.gaps[0])
    for agent in (*outcome.missing, *outcome.skipped):
        note(f"warning: {agent} has no current record and was not checked")
    if options.sarif:
        write_output(options.sarif, json_text(sarif_log(TOOL, outcome.findings)))
    _print(outcome, options)
    return Exit.FAILED if outcome.findings else Exit.OK


def _print(outcome: Gate, options: Namespace) -> None:
    if options.ci:
        for agent in outcome.checked.agents:
            for text in agent.notes:
                note(f"{agent.diff.agent}: {text}")
            for each in agent.diff.of_kind(Kind.ACCEPTED):
                title = "SECURITY REGRESSION ACCEPTED" if each.security else "Accepted"
                note(f"{agent.diff.agent}: {title}: {each.case} / {each.axis}. Reason: {each.reason}")
        say_json(findings_json(outcome.findings))
    elif options.json:
        say_json(gate_json(outcome))
    else:
        say(gate_markdown(outcome))
