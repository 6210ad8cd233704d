"""The two steps of action.yml that are ours. Inputs arrive as INPUT_* variables, so no shell ever reads them."""

import argparse
import json
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eval_regression.cli.console import run_command, say, tell_github
from eval_regression.cli.flags import apply_config, number
from eval_regression.cli.jobs import add_run, execute_run
from eval_regression.cli.outputs import add_to_job_summary, report_files
from eval_regression.codec import digest
from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.changes import render_changes
from eval_regression.credentials import Mask
from eval_regression.engine.spending import Budget
from eval_regression.messages import Exit, InputError, one_line
from eval_regression.reports.ci import TOOL, annotations
from eval_regression.results.sarif import Finding, Rule
from eval_regression.runners.kinds import AGENTS
from eval_regression.selection.choices import base_of_event, edit_since, gate_base, refuse_orphans, starting_folder
from eval_regression.versions.git import Repository, find_root
from eval_regression.workflows.suites.validation import guard
from eval_regression.workspace.cache import FOLDER, TrialCache

_GUARD = Rule("CORPUS_GUARD", "error", "The corpus guard failed")
_CHANGES_IN_THE_SUMMARY = 200
_UNUSED_DAYS = 30


def main() -> int:
    return run_command({"prepare": prepare, "compare": compare}[sys.argv[1]])


def prepare() -> Exit:
    """Find the base and the targets, and run the corpus guard before anything is installed or paid for."""
    target, workspace = _input("target"), _workspace()
    (workspace / "reports").mkdir(parents=True, exist_ok=True)  # a later step may upload it, however early we fail
    _set_outputs(workspace=workspace, reports=workspace / "reports")
    _total_budget()
    with Repository(starting_folder(target or None)) as repository:
        ref = _input("base") or base_of_event(repository, _event(), os.environ.get("GITHUB_BASE_REF"))
        base = gate_base(repository, ref)
        say(f"The base is {base[:7]}, where this branch left {ref}.")
        _set_outputs(base=base)
        options = _options()
        apply_config(options, repository.root)
        if _switch("corpus-guard") and not _guard_passes(repository, base):
            return Exit.FAILED
        targets = [target] if target else _changed(repository, base, options)
    _set_outputs(targets=json.dumps(targets))
    if targets:
        scripted = options.command and options.judge_command and (options.draft_command or not options.draft)
        agent = AGENTS[options.runner]() if options.runner in AGENTS else None
        needs_claude = not (options.claude or scripted or agent)
        key = f"{TOOL}-{digest(target, _input('args'))}"
        _set_outputs(needs_claude=json.dumps(needs_claude), cache=workspace / FOLDER, cache_key=key)
        _set_outputs(package=agent.package if agent and not shutil.which(agent.name) else "")
    return Exit.OK


def compare() -> int:
    """A budget in `args` holds for each target, and the `max-cost-usd` input for all together."""
    for name in ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"):
        # An input that is left empty must not hide a variable that the job sets.
        if value := os.environ.pop(f"INPUT_{name}", "").strip():
            os.environ[name] = value
    workspace, target, total = _workspace(), _input("target"), _total_budget()
    ours = [f"--base={_input('base')}", f"--workspace={workspace}", "--no-record"]
    if target:
        files = report_files(workspace / "reports", target)
        options = _options(*ours, *(f"--{flag}={path}" for flag, path in files.items()), "--", target)
        apply_config(options, find_root(starting_folder(target)) or Path.cwd())
        options.max_cost_usd = min(filter(None, (options.max_cost_usd, total.max_cost_usd)), default=None)
    else:
        options = _options(*ours, f"--reports={workspace / 'reports'}", "--changed")
        options.total_budget = total
    if not (intent := options.intent or _input("intent")):
        request = _event().get("pull_request") or {}
        intent = "\n\n".join(filter(None, (request.get("title"), request.get("body"))))
    options.intent = intent
    try:
        return execute_run(options)
    finally:
        TrialCache(workspace).prune(_UNUSED_DAYS)


def _event() -> Any:
    return json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())


def _options(*ours: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="the `args` input")
    add_run(parser)
    parser.set_defaults(invocation="run this job again")
    try:
        theirs = shlex.split(_input("args"))
    except ValueError as error:
        raise InputError(f"the `args` input: {str(error).lower()}; quote it as you would in a shell") from None
    return parser.parse_args([*theirs, *ours])


def _total_budget() -> Budget:
    try:
        return Budget(number(0)(text) if (text := _input("max-cost-usd")) else None)
    except argparse.ArgumentTypeError as error:
        raise InputError(f"the `max-cost-usd` input: {error}") from None


def _guard_passes(repository: Repository, base: str) -> bool:
    guarded = Mask()(guard(Catalog(repository.tree(base)), Catalog(repository.working_tree())))
    if shown := guarded.changes[:_CHANGES_IN_THE_SUMMARY]:
        rest = f" These are the gravest of {len(guarded.changes)}." if shown != guarded.changes else ""
        add_to_job_summary(render_changes(shown, f"Compared the evals with {base[:7]}.{rest}"))
    tell_github(annotations(TOOL, [Finding(_GUARD, one_line(message, 1000), path) for path, message in guarded.faults]))
    return not guarded.faults


def _changed(repository: Repository, base: str, options: argparse.Namespace) -> Sequence[str]:
    """The targets to run. If there are none, no later step runs, so all that needs no model is said here."""
    edit = edit_since(repository, base, wide=bool(options.wide), drafting=bool(options.draft))
    refuse_orphans(edit)
    if targets := edit.targets if options.draft else edit.testable:
        return [each.path or "." for each in targets]
    say("No target with evals has changed.")
    if code := execute_run(_options(f"--base={base}", f"--reports={_workspace() / 'reports'}", "--changed")):
        raise SystemExit(code)
    return []


def _workspace() -> Path:
    """Outside the checkout, where an untracked file would count as part of the edit."""
    return Path(os.environ["RUNNER_TEMP"]) / TOOL


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def _switch(name: str) -> bool:
    if (value := _input(name).lower()) not in ("true", "false"):
        raise InputError(f"the `{name}` input is {value!r}; set it to true or false")
    return value == "true"


def _set_outputs(**values: object) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as outputs:
        outputs.writelines(f"{name.replace('_', '-')}={value}\n" for name, value in values.items())
