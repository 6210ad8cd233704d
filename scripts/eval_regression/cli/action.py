"""The two steps of action.yml that are ours. Inputs arrive as INPUT_* variables, so no shell ever reads them."""

import argparse
import json
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eval_regression.cli import main as commands
from eval_regression.cli import run
from eval_regression.cli.console import run_command, say, tell_github
from eval_regression.cli.flags import apply_config
from eval_regression.cli.outputs import add_to_job_summary
from eval_regression.codec import digest
from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.summary import render_changes
from eval_regression.credentials import Mask
from eval_regression.errors import Exit, InputError
from eval_regression.reports.annotations import annotations
from eval_regression.reports.ci import TOOL
from eval_regression.sarif import Finding, Rule
from eval_regression.selection.changed import base_of_event, gate_base, touched_since
from eval_regression.selection.setup import starting_folder
from eval_regression.text import markdown, one_line
from eval_regression.versions.git import Repository
from eval_regression.workflows.guard import guard
from eval_regression.workspace.cache import FOLDER, TrialCache
from eval_regression.workspace.location import folder_name

_GUARD = Rule("CORPUS_GUARD", "error", "The corpus guard failed")
_NO_EVALS = Rule("NO_EVALS", "warning", "An edit has no evals")
_CHANGES_IN_THE_SUMMARY = 200
_UNUSED_DAYS = 30
_REPORTS = {"junit": "xml", "sarif": "sarif", "markdown": "md"}


def main() -> int:
    return run_command({"prepare": prepare, "compare": compare}[sys.argv[1]])


def prepare() -> Exit:
    """Find the base and the targets, and run the corpus guard before anything is installed or paid for."""
    target, workspace = _input("target"), _workspace()
    _set_outputs(workspace=workspace, reports=workspace / "reports")
    with Repository(starting_folder(target or None)) as repository:
        base = _base(repository)
        _set_outputs(base=base)
        needs_claude = _needs_claude(repository.root)
        if _switch("corpus-guard") and not _guard_passes(repository, base):
            return Exit.FAILED
        targets = [target] if target else _changed(repository, base)
    _set_outputs(targets=json.dumps(targets))
    if targets:
        key = f"{TOOL}-{digest(target, _input('args'))}"
        _set_outputs(needs_claude=json.dumps(needs_claude), cache=workspace / FOLDER, cache_key=key)
    return Exit.OK


def compare() -> int:
    """Compare every target, whatever the earlier ones showed, and end with the gravest exit code."""
    for name in ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"):
        # An input that is left empty must not hide a variable that the job sets.
        if value := os.environ.pop(f"INPUT_{name}", "").strip():
            os.environ[name] = value
    workspace, codes = _workspace(), set()
    for target in json.loads(_input("targets")):
        report = workspace / "reports" / folder_name(target)
        ours = [f"--base={_input('base')}", f"--workspace={workspace}", "--no-record"]
        ours += [f"--{flag}={report}.{suffix}" for flag, suffix in _REPORTS.items()]
        codes.add(commands.main(["run", *_arguments(), *ours, "--", target]))
    TrialCache(workspace).prune(_UNUSED_DAYS)
    return min(codes - {Exit.OK}, default=Exit.OK)


def _base(repository: Repository) -> str:
    ref = _input("base") or base_of_event(_event(), os.environ.get("GITHUB_BASE_REF"))
    base = gate_base(repository, ref)
    say(f"The base is {base[:7]}, where this branch left {ref}.")
    return base


def _event() -> Any:
    return json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())


def _needs_claude(top: Path) -> bool:
    parser = argparse.ArgumentParser(prog="the `args` input")
    run.add_arguments(parser)
    options = parser.parse_args(_arguments())
    apply_config(options, top)
    return not (options.claude or (options.command and options.judge_command))


def _guard_passes(repository: Repository, base: str) -> bool:
    guarded = Mask()(guard(Catalog(repository.tree(base)), Catalog(repository.working_tree())))
    if shown := guarded.changes[:_CHANGES_IN_THE_SUMMARY]:
        rest = f" These are the gravest of {len(guarded.changes)}." if shown != guarded.changes else ""
        add_to_job_summary(render_changes(shown, f"Compared the evals with {base[:7]}.{rest}"))
    _annotate([Finding(_GUARD, one_line(message, 1000), path) for path, message in guarded.faults])
    return not guarded.faults


def _changed(repository: Repository, base: str) -> Sequence[str]:
    touched = touched_since(repository, base)
    _annotate(
        [
            Finding(_NO_EVALS, f"{each.name} changed, and no eval tests it.", each.path or ".")
            for each in touched.without_evals
        ]
    )
    if not touched.testable:
        untested = "".join(f"\n- {markdown(each.name)} changed, and has no evals." for each in touched.without_evals)
        say("No target with evals has changed.")
        add_to_job_summary(f"## No target with evals has changed\n{untested}")
    return [each.path or "." for each in touched.testable]


def _annotate(findings: Sequence[Finding]) -> None:
    tell_github(annotations(TOOL, findings))


def _workspace() -> Path:
    """Outside the checkout, where an untracked file would count as part of the edit."""
    return Path(os.environ["RUNNER_TEMP"]) / TOOL


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def _switch(name: str) -> bool:
    if (value := _input(name).lower()) not in ("true", "false"):
        raise InputError(f"the `{name}` input is {value!r}; set it to true or false")
    return value == "true"


def _arguments() -> list[str]:
    try:
        return shlex.split(_input("args"))
    except ValueError as error:
        raise InputError(f"the `args` input: {str(error).lower()}; quote it as you would in a shell") from None


def _set_outputs(**values: object) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as outputs:
        outputs.writelines(f"{name.replace('_', '-')}={value}\n" for name, value in values.items())
