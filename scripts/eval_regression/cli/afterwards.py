"""`accept`, `overrule` and `report`, which work on a saved comparison and call no model."""

import argparse
import gc
from pathlib import Path

from eval_regression.cli.console import note, reply, say
from eval_regression.cli.flags import add_flags, apply_config, flags_of
from eval_regression.cli.outputs import files_wanted, give, read_gate
from eval_regression.codec import encode
from eval_regression.corpus.ledger import LEDGER_FILE
from eval_regression.messages import Exit, InputError, one_line
from eval_regression.reports.save import overall_json, result_json
from eval_regression.reports.summary import Answer, summary
from eval_regression.reports.wording import headline
from eval_regression.results.result import Overall
from eval_regression.versions.git import find_root
from eval_regression.workflows.afterwards import accept, last_comparison, overrule, report_files, report_folder

_SECURITY = "WARNING: THIS IS A SECURITY CASE. Its failure no longer stops a merge. Have someone else review it."


def add_accept(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("iteration", type=Path, nargs="?", metavar="ITERATION", help="default: the latest comparison")
    parser.add_argument("--case", dest="case_id", metavar="ID", help="one case (default: everything that fell)")
    parser.add_argument("--assertion", metavar="ID", help="one assertion of that case")
    parser.add_argument("--reason", required=True, metavar="TEXT", help="why the change is meant, for reviewers")
    parser.add_argument("--workspace", metavar="DIR", help="where to look for the latest comparison")
    add_flags(parser, "json")


def execute_accept(options: argparse.Namespace) -> int:
    apply_config(options, top := find_root(Path.cwd()))
    path = options.iteration or (Path(options.workspace) if options.workspace else None)
    accepted = accept(top, path, options.case_id, options.assertion, options.reason)
    if accepted.security:
        (note if options.json else say)(_SECURITY)
    targets = accepted.whole.targets
    lines = [
        f"Accepted for {', '.join(each.header.target for each in targets)}, in {LEDGER_FILE}:",
        *(f"  case {each.case}: {one_line(each.assertion, 100) or 'it does not finish'}" for each in accepted.entries),
        f"Commit that file with the edit. It holds while the base has the version of {targets[0].header.old.label}.",
        *(f"{each.header.target} now reads: {headline(each)}" for each in targets),
    ]
    document = {**overall_json(accepted.whole), "ledger": LEDGER_FILE, "entries": encode(accepted.entries)}
    reply(options.json, document, "\n".join(lines))
    return Exit.OK


def add_overrule(parser: argparse.ArgumentParser) -> None:
    meaning = "such as ITERATION/eval-1/new_version/run-2; a folder above it means all of its runs"
    parser.add_argument("run_folder", type=Path, metavar="RUN_FOLDER", help=meaning)
    parser.add_argument("assertion", metavar="ASSERTION_ID", help="as in that folder's grading.json")
    parser.add_argument("grade", choices=("pass", "fail"), help="the right grade")
    parser.add_argument("--reason", required=True, metavar="TEXT", help="what the judge got wrong")
    add_flags(parser, "fail-on", "json")


def execute_overrule(options: argparse.Namespace) -> int:
    apply_config(options, top := find_root(Path.cwd()))
    gate = read_gate(options)
    result, notes = overrule(top, options.run_folder, options.assertion, options.grade == "pass", options.reason)
    for each in notes:
        note(each)
    result = result.with_gate(gate)
    reply(options.json, result_json(result), summary(Overall.of(result), {}))
    return result.exit()


def add_report(parser: argparse.ArgumentParser) -> None:
    meaning = "a workspace, an iteration, or the old `claude plugin eval --json` file (default: the last comparison)"
    parser.add_argument("path", type=Path, nargs="?", metavar="PATH", help=meaning)
    parser.set_defaults(workspace=None)  # from the config file
    parser.add_argument("new_file", type=Path, nargs="?", metavar="NEW.json", help="the new version's file")
    versions = parser.add_argument_group("in another tool's workspace")
    versions.add_argument("--old", metavar="NAME", help="the old version's folder, if its name does not say so")
    versions.add_argument("--new", metavar="NAME", help="the new version's folder")
    parser.add_argument("--out", type=Path, metavar="DIR", help="save the reports here, and change nothing in PATH")
    add_flags(parser, "fail-on", "json", *flags_of("files for CI"))


def execute_report(options: argparse.Namespace) -> int:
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
        return report_folder(options.path, options.old, options.new, options.out, note)
    if options.old or options.new:
        raise InputError("--old and --new name folders of a workspace; with two files, give the old one first")
    return report_files(options.path, options.new_file, options.out)
