"""`eval-regression report`: the verdict and the reports from saved files, ours or another tool's."""

import argparse
import gc
from pathlib import Path

from eval_regression.cli.console import note
from eval_regression.cli.flags import add_flags, apply_config
from eval_regression.cli.outputs import add_output_flags, files_wanted, give, read_gate
from eval_regression.errors import InputError
from eval_regression.results.result import Overall
from eval_regression.versions.git import find_root
from eval_regression.workflows.afterwards.report import Names, last_comparison, report_files, report_folder
from eval_regression.workflows.answer import Answer

EXAMPLE = "report .eval-workspace/release"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = "a workspace, an iteration, or the old `claude plugin eval --json` file (default: the last comparison)"
    parser.add_argument("path", type=Path, nargs="?", metavar="PATH", help=meaning)
    parser.set_defaults(workspace=None)  # from the config file
    parser.add_argument("new_file", type=Path, nargs="?", metavar="NEW.json", help="the new version's file")
    versions = parser.add_argument_group("in another tool's workspace")
    versions.add_argument("--old", metavar="NAME", help="the old version's folder, if its name does not say so")
    versions.add_argument("--new", metavar="NAME", help="the new version's folder")
    add_flags(parser, "verdict", "fail-on")
    parser.add_argument("--out", type=Path, metavar="DIR", help="save the reports here, and change nothing in PATH")
    add_flags(parser, "output", "json")
    add_output_flags(parser)


def execute(options: argparse.Namespace) -> int:
    apply_config(options, top := find_root(Path.cwd()))
    options.path = options.path or last_comparison(top, options.workspace, note)
    gc.disable()  # all that is read stays alive, so looking for garbage only adds a tenth to the time
    try:
        found = _result(options)
    finally:
        gc.freeze()
        gc.enable()
    if isinstance(found, Answer):
        if files := files_wanted(options):
            raise InputError(f"--{min(files)} needs a comparison, and {options.path} holds a run of `mutate`; drop it")
        return give(found, options)
    code = give(Answer.of(found.with_gate(read_gate(options)), {}), options)
    if found.folder is None and not options.json:
        note("\nFor the full reports, add --out DIR.")
    return code


def _result(options: argparse.Namespace) -> Overall | Answer:
    if options.new_file is None:
        return report_folder(options.path, Names(options.old, options.new), options.out, note)
    if options.old or options.new:
        raise InputError("--old and --new name folders of a workspace; with two files, give the old one first")
    return report_files(options.path, options.new_file, options.out)
