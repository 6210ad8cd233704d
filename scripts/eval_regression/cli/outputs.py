"""What a command puts out: its answer and, if it has a verdict, the files and annotations for CI."""

import argparse
import os
from pathlib import Path

from eval_regression.cli.console import note, on_github, reply, tell_github
from eval_regression.credentials import Mask
from eval_regression.files import write_output
from eval_regression.limits import MIB
from eval_regression.reports.ci import TOOL, annotations, ci_findings, comment, junit_xml, sarif_json
from eval_regression.reports.summary import Answer
from eval_regression.results.result import Gate, Overall
from eval_regression.workspace.cache import folder_name

_SUMMARY_BYTES = MIB  # GitHub shows none of a larger one
_SUFFIXES = {"junit": "xml", "sarif": "sarif", "markdown": "md"}
_FILES = {"junit": junit_xml, "sarif": sarif_json, "markdown": comment}


def read_gate(options: argparse.Namespace) -> Gate:
    findings = {word.strip() for value in options.fail_on or () for word in value.split(",")}
    return Gate("suspect" in findings, "untested" in findings, "no-effect" in findings)


def files_wanted(options: argparse.Namespace) -> dict[str, Path]:
    return {name: path for name in (*_FILES, "reports") if (path := getattr(options, name, None))}


def report_files(folder: Path, target: str) -> dict[str, Path]:
    return {name: folder / f"{folder_name(target)}.{suffix}" for name, suffix in _SUFFIXES.items()}


def give(answer: Answer, options: argparse.Namespace) -> int:
    """Print it, write the files that were asked for, and return its exit code."""
    reply(options.json, answer.document, answer.text)
    if answer.result:
        deliver(answer.result, options)
    return answer.exit


def deliver(whole: Overall, options: argparse.Namespace) -> None:
    files = files_wanted(options)
    if not (files or on_github()):
        return
    whole, folder = Mask()(whole), files.pop("reports", None)
    for name, path in files.items():
        write_output(path, _FILES[name](whole))
    for each in whole.targets:
        for name, path in report_files(folder, each.header.path or ".").items() if folder else ():
            write_output(path, _FILES[name](Overall.of(each)))
    if on_github():
        title = whole.single.header.target if whole.single else TOOL
        tell_github(annotations(title, ci_findings(whole)), stdout=not options.json)
        add_to_job_summary(comment(whole))


def add_to_job_summary(markdown: str) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("ab") as summary:
            if summary.tell() + len(text := f"{markdown}\n".encode()) <= _SUMMARY_BYTES:
                summary.write(text)
            else:
                note("warning: this step's summary is full, so the result is not in it; use one job for each target")
