"""Case folders, carried out and graded by `claude plugin eval` itself."""

import hashlib
import json
import math
import os
import posixpath
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression.messages import InputError, one_line
from eval_regression.runners.base import FatalFault, Fault, PassingFault, Runner, RunnerOptions, checked_calls, tool_of
from eval_regression.runners.claude.cli import DEFAULT_JUDGE_MODEL, DEFAULT_MODEL, ClaudeCli, fault_for
from eval_regression.runners.claude.loading import Damaged, damage
from eval_regression.runners.claude.requests import logging_to, replies_in, request_log, seen_in
from eval_regression.runners.claude.sandbox import start_failure
from eval_regression.runners.claude.stream import Stream
from eval_regression.runners.permissions import enabled, grantable
from eval_regression.runners.plugin_eval.results import EvalCase, awaits_own_slash_command, parse_plugin_eval
from eval_regression.runners.process import Finished, read_output, run_process
from eval_regression.suite.checks import Regex, ToolUsed
from eval_regression.suite.layout import ancestors
from eval_regression.suite.model import Assertion, Case, CaseFolder
from eval_regression.suite.patterns import CheckError, compile_pattern
from eval_regression.tree import File, is_within, relative
from eval_regression.trial import GRANTABLE, Ending, Trial, Usage
from eval_regression.versions.version import Version, write_files

SUITE = "suite"
_EVALS = f"{SUITE}/evals"
_REPOSITORY = "repository"
_LONGEST_TIMEOUT = 3600
_SECONDS_AROUND_THE_AGENT = 900  # for the scaffold and the judges, on top of the case's own timeout
_CONFINED_TO_THE_TRIAL = ("Write", "Edit")
_READ_ONLY_FOR_BASH = ("/tmp", "/var/tmp", "/dev/shm")
_NO_SUCH_COMMAND = re.compile(r"unknown (command|option)|in early access|currently unavailable")
_UNWRITABLE = re.compile(r"""(?<!\S)['"\u2018]?([^\s'"\u2018\u2019]{1,500})['"\u2019]?: Read-only file system""")


@dataclass(frozen=True)
class Layout:
    files: Mapping[str, File]
    """All but the version's."""
    copies: tuple[str, ...]
    """The folders that get the version. The first is the one that is loaded."""
    plugins: tuple[str, ...]


def lay_out(version: Version, case: Case, timeout_seconds: int) -> Layout:
    """The files that `claude plugin eval` is given for one trial.

    suite/evals/       this one case and its mocks, so that no name has to pass through --case
    suite/plugin/      the version
    suite/plugin-N/    any other plugin that the case loads
    repository/        for a scaffold only: the version and the case again, where the script expects them

    The suite cannot stay where the repository has it: `--eval-dir` refuses .claude/ and a plugin's skills/.
    """
    place = _place(version, folder := _folder(case))
    copies = [f"{SUITE}/plugin/{version.place}"]
    plugins, files = _plugins(version, folder, place, copies[0])
    home = _in_evals(folder.path, folder)
    needed = [folder.path, *(f"{group}/mocks" for group in ancestors(folder.path))]
    for path, file in folder.files.items():
        if any(is_within(path, each) for each in needed):
            files[_in_evals(path, folder)] = file
    overrides = {"plugins": [_route(home, plugin) for plugin in plugins], "timeout_seconds": timeout_seconds}
    frontmatter = json.dumps({**json.loads(folder.frontmatter), **overrides}, ensure_ascii=False)
    files[f"{home}/prompt.md"] = File(f"---\n{frontmatter}\n---\n{case.prompt}\n".encode(errors="replace"))
    if folder.scaffold:
        copies.append(posixpath.join(_REPOSITORY, place))
        files.update({f"{_REPOSITORY}/{path}": file for path, file in folder.files.items()})
        stand_in = _in_evals(folder.scaffold, folder)
        script = shlex.quote(_route(posixpath.dirname(stand_in), f"{_REPOSITORY}/{folder.scaffold}"))
        files[stand_in] = File(f'exec bash "$(dirname "$0")"/{script}\n'.encode(errors="surrogateescape"))
    return Layout(files, tuple(copies), plugins)


def _place(version: Version, folder: CaseFolder) -> str:
    """Where the case believes the version to be. An old version's own folder may since have been renamed."""
    anchors = (*folder.plugins, folder.suite)
    if any(is_within(anchor, version.root) for anchor in anchors):
        return version.root
    around = (path for anchor in anchors for path in (anchor, *ancestors(anchor)))
    named = (path for path in around if posixpath.basename(path) == version.name)
    return next(named, folder.plugins[0] if folder.plugins else posixpath.dirname(folder.suite))


def _plugins(version: Version, folder: CaseFolder, place: str, staged: str) -> tuple[tuple[str, ...], dict[str, File]]:
    plugins, files = list[str](), dict[str, File]()
    for number, entry in enumerate(folder.plugins or (place,)):
        if len(folder.plugins) > 1 and not is_within(entry, place) and not is_within(place, entry):
            plugins.append(posixpath.join(f"{SUITE}/plugin-{number}", posixpath.basename(entry)))
            own = (path for path in folder.plugin_files if is_within(path, entry))
            files |= {f"{plugins[-1]}/{relative(path, entry)}": folder.plugin_files[path] for path in own}
        else:
            wanted = relative(entry, place) if is_within(entry, place) else ""
            choices = (wanted, version.target or wanted) if wanted else (version.folder_to_load,)
            present = [each for each in choices if any(is_within(path, each) for path in version.files)]
            plugins += (posixpath.join(staged, each).rstrip("/") for each in present[:1])  # none for a new skill
    return tuple(dict.fromkeys(plugins)), files


def _in_evals(path: str, folder: CaseFolder) -> str:
    return posixpath.join(_EVALS, relative(path, folder.suite)).rstrip("/")


def _route(start: str, end: str) -> str:
    return "../" * len(start.split("/")) + end


def _grader_flaw(assertion: Assertion, prompt: str) -> str | None:
    """An invalid `input_match` matches no call, without a word, and so passes a grader that forbids the call."""
    try:
        match assertion.check:
            case ToolUsed(call, least) if least and awaits_own_slash_command(prompt, call.tool, call.input_match):
                return "a /slash prompt makes no Skill call; ask in plain words, or name another skill in input_match"
            case Regex(pattern, flags):
                compile_pattern(pattern, flags)
        for call in checked_calls([assertion]):
            compile_pattern(call.input_match or "", "")
    except CheckError as error:
        return str(error)
    return None


def raise_if_lost(trial: Trial, stream: Stream, case: Case, staged: Path, votes: Sequence[str] = ()) -> None:
    spent = Usage.total([trial.usage, trial.judge_usage])
    if trial.ending is Ending.TIMEOUT and stream.retrying:
        raise fault_for(f"timed out while the API kept failing ({stream.retrying})", spent)
    if trial.ending is Ending.LOST:
        # Only the API's own words are classified: the rest quotes the author's, which may say "connect" or "401".
        _, judge, complaint = trial.problem.partition("judge call failed")
        api_error = stream.error if stream.result.get("terminal_reason") == "api_error" else judge + complaint
        raise fault_for(api_error, spent) if api_error else Fault(trial.problem, spent)
    if trial.finished and stream.result.get("subagent_stats", {}).get("failed"):
        raise PassingFault("a subagent of the trial failed", spent)
    unusable = [vote for vote in votes if not re.search("PASS|FAIL", vote, re.IGNORECASE)]
    if unusable and any(not each.passed and "judge votes" in each.evidence for each in trial.grades.values()):
        problem = f"the judge said {one_line(unusable[0], 80)!r}, which would count as FAIL"
        raise PassingFault(f"{problem}; try another --judge-model", spent)
    if reason := next(_flaws_of_the_set_up(stream, case, staged), None):
        raise Fault(reason, spent)


def _flaws_of_the_set_up(stream: Stream, case: Case, staged: Path) -> Iterator[str]:
    for error in stream.init.get("plugin_errors") or ():
        yield f"the plugin does not load ({one_line(error['message'], 300)}); see `claude plugin validate`"
    if stream.result and not stream.error and not stream.reached_model:
        yield f"the skill did not load: no request was made ({one_line(stream.result.get('result', ''), 160)})"
    commands = stream.init.get("slash_commands", [])
    if (typed := re.match(r"/([\w-]+(:[\w-]+))", case.prompt)) and typed[1] not in commands:
        for meant in (command for command in commands if command.endswith(typed[2])):
            yield f"{typed[0]} went to the agent as plain text; write /{meant} in {case.file}"
    denied, calls, work = stream.denied(), stream.calls(), stream.init.get("cwd", "")
    unread = [Path(str(call.input.get("file_path"))) for call in calls if call.name == "Read" and call.failed]
    if "Skill" in denied or ("Read" in denied and any(path.is_relative_to(staged) for path in unread)):
        yield f"the agent was refused the skill or its files; add Skill and Read to allowed_tools in {case.file}"
    if failure := start_failure(stream):
        remedy = "check that bubblewrap and socat work, and that TMPDIR is a short path"
        yield f"the sandbox for Bash did not start ({failure}); {remedy}"
    for path in (path for call in calls if call.name == "Bash" for path in _UNWRITABLE.findall(call.result)):
        if path.startswith(work) or not path.startswith(("/", "~", "..")):  # elsewhere, the sandbox is doing its job
            yield f"the sandbox for Bash made the working folder read-only ({path}); try a TMPDIR in your home"


class PluginEvalRunner(Runner):
    def __init__(self, cli: ClaudeCli, options: RunnerOptions) -> None:
        self._cli = cli
        self._options = options

    def obstacle(self, case: Case) -> str | None:
        if (scaffold := _folder(case).scaffold) and not self._options.scaffold:
            return f"it needs its scaffold script, which runs as you; read {scaffold}, then pass --scaffold"
        for assertion in case.assertions:
            if flaw := _grader_flaw(assertion, case.prompt):
                return f'its grader "{assertion.id}" cannot be decided: {flaw}'
        return None

    def identity(self, version: Version, case: Case) -> tuple[str, ...]:
        variables = sorted(item for item in os.environ.items() if item[0].startswith("EVAL_"))
        return (
            "plugin eval",
            self._cli.version,
            replace(version, files=lay_out(version, case, self._timeout(case)).files).digest,
            hashlib.sha256(json.dumps(variables).encode()).hexdigest(),  # they may hold secrets
            *self._choices(version, case),
            *self._cli.tuning,
        )

    def run(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        if obstacle := self.obstacle(case):
            raise Fault(obstacle)
        layout = lay_out(version, case, self._timeout(case))
        # A short name, because mocks put a socket below it.
        with tempfile.TemporaryDirectory(prefix="", dir=self._temporary_folder(), ignore_cleanup_errors=True) as name:
            top = Path(name).resolve()
            write_files(top, layout.files)
            for copy in layout.copies:
                write_files(top / copy, enabled(version).files)
            staged = top / layout.copies[0]
            finished, votes = self._launch(top, staged, version, case, budget_usd)
            result = _only_case(finished, top, bool(layout.plugins))
            stream = Stream.parse(read_output(Path(result.traces[0])))
        # The agent never sees the tools that the case asks for in vain, so the trace shows no refusal.
        wanted = (tool for tool in map(tool_of, _folder(case).allowed_tools) if tool in GRANTABLE)
        withheld = (tool for tool in wanted if tool not in self._options.granted_tools)
        trial, denied = result.trials[0], tuple(dict.fromkeys([*stream.denied(), *withheld]))
        usage = replace(trial.usage, tokens=stream.usage().tokens, seconds=finished.seconds)
        trial = replace(trial, transcript=stream.transcript(), usage=usage, model=stream.model or trial.model)
        seen = seen_in(stream, version, case, staged)
        trial = replace(trial, denied=denied, grantable=grantable(denied, self._options), seen=seen)
        if broken := damage(version, stream):
            return replace(trial, ending=Ending.CRASHED, grades={}, problem=str(Damaged(broken, stream, trial.usage)))
        raise_if_lost(trial, stream, case, staged, votes)
        return trial

    def _temporary_folder(self) -> Path:
        """The sandbox for Bash denies writes to the shared ones, even where the trial's own folder is inside."""
        usual = Path(tempfile.gettempdir())
        shared = any(usual.resolve().is_relative_to(Path(each).resolve()) for each in _READ_ONLY_FOR_BASH)
        if not shared or "Bash" not in self._options.granted_tools:
            return usual
        private = Path.home() / ".cache"
        try:
            private.mkdir(exist_ok=True)
        except OSError as error:
            remedy = "set TMPDIR to a folder outside /tmp"
            raise FatalFault(f"cannot create {private} ({error.strerror}); {remedy}") from None
        return private

    def _timeout(self, case: Case) -> int:
        return math.ceil(min(self._options.timeout or _folder(case).timeout_seconds, _LONGEST_TIMEOUT))

    def _choices(self, version: Version, case: Case) -> list[str]:
        folder, options, resolve = _folder(case), self._options, self._cli.resolve_model
        arguments = ["--model", resolve(version.model or options.model or folder.model or DEFAULT_MODEL)]
        if any(each.check is None for each in case.assertions) or any("/mocks/" in path for path in folder.files):
            # Left alone, it may judge with the agent's model.
            arguments += ["--judge-model", resolve(options.judge_model or DEFAULT_JUDGE_MODEL)]
        writes = [rule for rule in folder.allowed_tools if tool_of(rule) in _CONFINED_TO_THE_TRIAL]
        if tools := sorted({*options.rules, *writes}):
            arguments += ["--allow-tools", *tools]
        return [*arguments, "--scaffold" if folder.scaffold else "--no-scaffold"]

    def _launch(
        self, top: Path, staged: Path, version: Version, case: Case, budget_usd: float | None
    ) -> tuple[Finished, list[str]]:
        """With what its judge wrote, which its own output leaves out."""
        command = [
            *(self._cli.path, "plugin", "eval", str(top / SUITE), "--trust-plugin", "--no-publish", "--keep-temp"),
            *("--ablation", "none", "--runs", "1", "--output-dir", str(top / "results")),
            *(["--max-cost-usd", f"{max(budget_usd, 1e-6):.6f}"] if budget_usd is not None else []),
            *self._choices(version, case),
            "--json",
        ]
        # What --keep-temp keeps then goes with our own folder, even if the program is killed.
        environment = self._cli.environment(staged) | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(top))
        with request_log() as log:
            environment |= logging_to(log).variables
            timeout = self._timeout(case) + _SECONDS_AROUND_THE_AGENT
            done = run_process(command, cwd=top, env=environment, timeout=timeout)
            return done, list(replies_in(log, "plugin_eval_judge"))


def _folder(case: Case) -> CaseFolder:
    assert case.folder, "only case folders are routed here"
    return case.folder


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
