"""Case folders, carried out and graded by `claude plugin eval` itself."""

import hashlib
import json
import math
import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from eval_regression import limits
from eval_regression.errors import InputError
from eval_regression.runners.base import FatalFault, Fault, PassingFault, Runner, RunnerOptions
from eval_regression.runners.claude.cli import DEFAULT_JUDGE_MODEL, DEFAULT_MODEL, ClaudeCli, fault_for
from eval_regression.runners.claude.damage import Damaged, damage
from eval_regression.runners.claude.requests import seen_in
from eval_regression.runners.claude.sandbox import start_failure
from eval_regression.runners.claude.stream import Stream
from eval_regression.runners.permissions import grantable, granted_tools, rules
from eval_regression.runners.plugin_eval.layout import SUITE, Layout, lay_out
from eval_regression.runners.plugin_eval.results import EvalCase, awaits_own_slash_command, parse_plugin_eval
from eval_regression.runners.process import Finished, run_process
from eval_regression.runners.staging import enabled
from eval_regression.suite.checks import Check, Regex, ToolOrder, ToolUsed
from eval_regression.suite.model import Case, CaseFolder
from eval_regression.suite.patterns import CheckError, compile_pattern
from eval_regression.text import one_line
from eval_regression.trial import GRANTABLE, Ending, Trial, Usage
from eval_regression.versions.version import Version, write_files

_UNWRITABLE = re.compile(r"""(?<!\S)['"\u2018]?([^\s'"\u2018\u2019]{1,500})['"\u2019]?: Read-only file system""")


def grader_flaw(check: Check | None, prompt: str) -> str | None:
    """An invalid `input_match` matches no call, without a word, and so passes a grader that forbids the call."""
    patterns: list[tuple[str | None, str]] = []
    match check:
        case ToolUsed(call, least) if least and awaits_own_slash_command(prompt, call.tool, call.input_match):
            return "a /slash prompt makes no Skill call; ask in plain words, or name another skill in input_match"
        case ToolUsed(call):
            patterns = [(call.input_match, "")]
        case ToolOrder(before, after):
            patterns = [(before.input_match, ""), (after.input_match, "")]
        case Regex(pattern, flags):
            patterns = [(pattern, flags)]
    try:
        for source, options in patterns:
            compile_pattern(source or "", options)
    except CheckError as error:
        return str(error)
    return None


def raise_if_lost(trial: Trial, stream: Stream, case: Case, staged: Path) -> None:
    spent = Usage.total([trial.usage, trial.judge_usage])
    if trial.ending is Ending.TIMEOUT and stream.retrying:
        raise fault_for(f"timed out while the API kept failing ({stream.retrying})", spent)
    if trial.ending is Ending.LOST:
        # Only the API's own words are classified: the rest quotes the author's, which may say "connect" or "401".
        _, judge, complaint = trial.problem.partition("judge call failed")
        api_error = stream.error if stream.result.get("terminal_reason") == "api_error" else judge + complaint
        raise fault_for(api_error, spent) if api_error else Fault(trial.problem, spent)
    if trial.ending is Ending.FINISHED and stream.result.get("subagent_stats", {}).get("failed"):
        raise PassingFault("a subagent of the trial failed", spent)
    if reason := _not_loaded(stream, case) or _refused(stream, case, staged) or _broken_sandbox(stream):
        raise Fault(reason, spent)


def _not_loaded(stream: Stream, case: Case) -> str | None:
    if errors := stream.init.get("plugin_errors"):
        return f"the plugin does not load ({one_line(errors[0]['message'], 300)}); see `claude plugin validate`"
    if stream.result and not stream.error and not stream.reached_model:
        return f"the skill did not load: no request was made ({one_line(stream.result.get('result', ''), 160)})"
    commands = stream.init.get("slash_commands", [])
    if (typed := re.match(r"/([\w-]+(:[\w-]+))", case.prompt)) and typed[1] not in commands:
        meant = next((command for command in commands if command.endswith(typed[2])), None)
        return meant and f"{typed[0]} went to the agent as plain text; write /{meant} in {case.file}"
    return None


def _refused(stream: Stream, case: Case, staged: Path) -> str | None:
    denied = stream.denied()
    unread = [Path(str(call.input.get("file_path"))) for call in stream.calls() if call.name == "Read" and call.failed]
    if "Skill" in denied or ("Read" in denied and any(path.is_relative_to(staged) for path in unread)):
        return f"the agent was refused the skill or its files; add Skill and Read to allowed_tools in {case.file}"
    return None


def _broken_sandbox(stream: Stream) -> str | None:
    """That a command cannot write outside the working folder is the sandbox doing its job."""
    if failure := start_failure(stream):
        return (
            f"the sandbox for Bash did not start ({failure}); "
            "check that bubblewrap and socat work, and that TMPDIR is a short path"
        )
    work = stream.init.get("cwd", "")
    for call in (call for call in stream.calls() if call.name == "Bash"):
        for path in _UNWRITABLE.findall(call.result):
            if path.startswith(work) or not path.startswith(("/", "~", "..")):
                return f"the sandbox for Bash made the working folder read-only ({path}); try a TMPDIR in your home"
    return None


_LONGEST_TIMEOUT = 3600
_SECONDS_AROUND_THE_AGENT = 900
"""For the scaffold and the judges, on top of the case's own timeout."""
_CONFINED_TO_THE_TRIAL = ("Write", "Edit")
_READ_ONLY_FOR_BASH = ("/tmp", "/var/tmp", "/dev/shm")
_NO_SUCH_COMMAND = re.compile(r"unknown (command|option)|in early access|currently unavailable")


class PluginEvalRunner(Runner):
    def __init__(self, cli: ClaudeCli, options: RunnerOptions) -> None:
        self._cli = cli
        self._options = options

    def obstacle(self, case: Case) -> str | None:
        if (scaffold := _folder(case).scaffold) and not self._options.scaffold:
            return f"it needs its scaffold script, which runs as you; read {scaffold}, then pass --scaffold"
        for assertion in case.assertions:
            if flaw := grader_flaw(assertion.check, case.prompt):
                return f'its grader "{assertion.id}" cannot be decided: {flaw}'
        return None

    def identity(self, version: Version, case: Case) -> tuple[str, ...]:
        variables = sorted(item for item in os.environ.items() if item[0].startswith("EVAL_"))
        return (
            "plugin eval",
            self._cli.version,
            replace(version, files=self._layout(version, case).files).digest,
            hashlib.sha256(json.dumps(variables).encode()).hexdigest(),  # they may hold secrets
            *self._choices(version, case),
            *self._cli.tuning,
        )

    def run(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        if obstacle := self.obstacle(case):
            raise Fault(obstacle)
        layout = self._layout(version, case)
        # A short name, because mocks put a socket below it.
        with tempfile.TemporaryDirectory(prefix="", dir=self._temporary_folder(), ignore_cleanup_errors=True) as name:
            top = Path(name).resolve()
            write_files(top, layout.files)
            for copy in layout.copies:
                write_files(top / copy, enabled(version).files)
            staged = top / layout.copies[0]
            finished = self._launch(top, staged, version, case, budget_usd)
            result = _only_case(finished, top, bool(layout.plugins))
            stream = _read_trace(result.traces[0])
        trial, denied = result.trials[0], tuple(dict.fromkeys([*stream.denied(), *self._withheld(case)]))
        trial = replace(
            trial,
            transcript=stream.transcript(),
            usage=replace(trial.usage, tokens=stream.usage().tokens, seconds=finished.seconds),
            model=stream.model or trial.model,
            denied=denied,
            grantable=grantable(denied, self._options),
            seen=seen_in(stream, version, case, staged),
        )
        if broken := damage(version, stream):
            return replace(trial, ending=Ending.CRASHED, grades={}, problem=str(Damaged(broken, stream, trial.usage)))
        raise_if_lost(trial, stream, case, staged)
        return trial

    def _temporary_folder(self) -> Path:
        """The sandbox for Bash denies writes to the shared ones, even where the trial's own folder is inside."""
        usual = Path(tempfile.gettempdir())
        shared = any(usual.resolve().is_relative_to(Path(each).resolve()) for each in _READ_ONLY_FOR_BASH)
        if not shared or "Bash" not in granted_tools(self._options):
            return usual
        private = Path.home() / ".cache"
        try:
            private.mkdir(exist_ok=True)
        except OSError as error:
            raise FatalFault(
                f"cannot create {private} ({error.strerror}); set TMPDIR to a folder outside /tmp"
            ) from None
        return private

    def _layout(self, version: Version, case: Case) -> Layout:
        return lay_out(version, _folder(case), case.prompt, self._timeout(case))

    def _timeout(self, case: Case) -> int:
        return math.ceil(min(self._options.timeout or _folder(case).timeout_seconds, _LONGEST_TIMEOUT))

    def _choices(self, version: Version, case: Case) -> list[str]:
        """The arguments that bear on the outcome."""
        folder, options, resolve = _folder(case), self._options, self._cli.resolve_model
        arguments = ["--model", resolve(version.model or options.model or folder.model or DEFAULT_MODEL)]
        if any(each.check is None for each in case.assertions) or any("/mocks/" in path for path in folder.files):
            # Left alone, it may judge with the agent's model.
            arguments += ["--judge-model", resolve(options.judge_model or DEFAULT_JUDGE_MODEL)]
        writes = [rule for rule in folder.allowed_tools if _tool(rule) in _CONFINED_TO_THE_TRIAL]
        if tools := sorted({*rules(options), *writes}):
            arguments += ["--allow-tools", *tools]
        return [*arguments, "--scaffold" if folder.scaffold else "--no-scaffold"]

    def _withheld(self, case: Case) -> list[str]:
        """The tools that the case asks for in vain. The agent never sees them, so the trace shows no refusal."""
        granted = granted_tools(self._options)
        wanted = map(_tool, _folder(case).allowed_tools)
        return [tool for tool in wanted if tool in GRANTABLE and tool not in granted]

    def _launch(self, top: Path, staged: Path, version: Version, case: Case, budget_usd: float | None) -> Finished:
        command = [
            *(self._cli.path, "plugin", "eval", str(top / SUITE), "--trust-plugin", "--no-publish", "--keep-temp"),
            *("--ablation", "none", "--runs", "1", "--output-dir", str(top / "results")),
            *(["--max-cost-usd", f"{max(budget_usd, 1e-6):.6f}"] if budget_usd is not None else []),
            *self._choices(version, case),
            "--json",
        ]
        # What --keep-temp keeps then goes with our own folder, even if the program is killed.
        environment = self._cli.environment(staged) | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(top))
        return run_process(command, cwd=top, env=environment, timeout=self._timeout(case) + _SECONDS_AROUND_THE_AGENT)


def _folder(case: Case) -> CaseFolder:
    assert case.folder, "only case folders are routed here"
    return case.folder


def _tool(rule: str) -> str:
    return rule.partition("(")[0]


def _only_case(finished: Finished, top: Path, needs_plugin: bool) -> EvalCase:
    """A case that does not load is simply missing from the JSON; only stderr says why."""
    if finished.timed_out:
        raise PassingFault("`claude plugin eval` did not end, long after the case's own timeout")
    lines = [line for line in finished.stderr.splitlines() if not line.startswith(("Note:", "Report:", "⚠ kept"))]
    complaint = one_line(" ".join(lines).replace(f"{top / SUITE}{os.sep}", ""), 400) or f"exit {finished.code}"
    try:
        results = parse_plugin_eval(json.loads(finished.stdout), "`claude plugin eval`", needs_plugin=needs_plugin)
    except InputError as error:
        raise FatalFault(str(error)) from None
    except ValueError:
        if _NO_SUCH_COMMAND.search(complaint):
            raise FatalFault(f"this Claude Code cannot run case folders ({complaint}); run `claude update`") from None
        raise fault_for(f"`claude plugin eval` gave no result: {complaint}") from None
    if results.cases and results.cases[0].trials:
        return results.cases[0]
    if results.partial:
        raise fault_for(f"`claude plugin eval` stopped early ({results.partial}): {complaint}", results.usage)
    raise Fault(f"`claude plugin eval` cannot load the case: {complaint}")


def _read_trace(name: str) -> Stream:
    """Empty if the agent never started."""
    trace = Path(name)
    if not trace.is_file():
        return Stream.parse("")
    if trace.stat().st_size > limits.OUTPUT_BYTES:
        raise Fault(f"the agent printed more than {limits.OUTPUT_BYTES // limits.MIB} MiB; make it print less")
    return Stream.parse(trace.read_bytes().decode(errors="replace"))
