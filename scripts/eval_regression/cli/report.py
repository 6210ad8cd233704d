"""`eval-regression report`: the verdict and the reports from saved files, ours or another tool's."""

import argparse
import gc
from pathlib import Path

from eval_regression.cli.console import note, say, say_json
from eval_regression.cli.flags import add_flags, apply_config
from eval_regression.cli.outputs import add_output_flags, deliver, read_gate
from eval_regression.errors import InputError
from eval_regression.reports.result_json import result_json
from eval_regression.reports.summary import summary
from eval_regression.results.result import Result
from eval_regression.versions.git import find_root
from eval_regression.workflows.report import Names, report_files, report_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", type=Path, metavar="PATH", help="a workspace, an iteration, or the old `claude plugin eval --json` file"
    )
    parser.add_argument("new_file", type=Path, nargs="?", metavar="NEW.json", help="the new version's file")
    versions = parser.add_argument_group("in another tool's workspace")
    versions.add_argument("--old", metavar="NAME", help="the old version's folder, if its name does not say so")
    versions.add_argument("--new", metavar="NAME", help="the new version's folder")
    add_flags(parser, "verdict", "fail-on")
    parser.add_argument("--out", type=Path, metavar="DIR", help="save the reports here, and change nothing in PATH")
    add_flags(parser, "output", "json")
    add_output_flags(parser)


def execute(options: argparse.Namespace) -> int:
    if top := find_root(Path.cwd()):
        apply_config(options, top)
    gc.disable()  # all that is read stays alive, so looking for garbage only adds a tenth to the time
    try:
        result = _result(options).with_gate(read_gate(options))
    finally:
        gc.freeze()
        gc.enable()
    deliver(result, options)
    if options.json:
        say_json(result_json(result))
    else:
        say(summary(result))
        if result.folder is None:
            note("\nFor the full reports, add --out DIR.")
    return result.exit()


def _result(options: argparse.Namespace) -> Result:
    if options.new_file is None:
        return report_folder(options.path, Names(options.old, options.new), options.out, note)
    if options.old or options.new:
        raise InputError("--old and --new name folders of a workspace; with two files, give the old one first")
    return report_files(options.path, options.new_file, options.out)
