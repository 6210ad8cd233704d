"""Any program as the agent: `--command`."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from string import Template

from eval_regression.runners.base import Fault, RunnerOptions, needs_calls, timeout_problem
from eval_regression.runners.folder import trial_folders, with_files
from eval_regression.runners.process import Finished, run_process
from eval_regression.runners.timeouts import Timeouts
from eval_regression.runners.trace_file import Trace, read_trace
from eval_regression.suite.model import Case
from eval_regression.text import one_line
from eval_regression.trial import Ending, Transcript, Trial
from eval_regression.versions.version import Version

_SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".ps1", ".bat", ".cmd")


class UserCommand:
    """A shell command of the user's. It runs in another folder, and finds the repository in EVAL_PROJECT_DIR."""

    def __init__(self, text: str, project: Path) -> None:
        self._text = text
        self._project = project
        hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in _programs(text, project)]
        self.identity = ("command", text, *hashes)
        """Editing a program or script that the command names makes it another command."""

    def run(self, cwd: Path, stdin: str, timeout: float, **variables: str) -> Finished:
        environment = {**os.environ, "EVAL_PROJECT_DIR": str(self._project), **variables}
        return run_process(self._text, cwd=cwd, env=environment, stdin=stdin, timeout=timeout)


class CommandRunner:
    def __init__(self, command: UserCommand, options: RunnerOptions) -> None:
        self._command = command
        self._model = options.model
        self._timeouts = Timeouts(options.timeout)

    def obstacle(self, case: Case) -> str | None:
        return "only `claude plugin eval` grades a case folder; drop --command" if case.folder else None

    def identity(self, version: Version, case: Case) -> tuple[str, ...]:
        return (*self._command.identity, version.model or self._model or "", case.id)

    def recall(self, version: Version, case: Case, trial: Trial) -> bool:
        self._timeouts.learn(version, case, trial)
        return not self._timeouts.was_too_short(trial) and not _lacks_calls(case, trial)

    def run(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        model, timeout = version.model or self._model, self._timeouts.of(case)
        with trial_folders(version, case) as (work, staged):
            trace_file = work.with_name("trace.json")
            finished = self._command.run(
                work,
                case.prompt,
                timeout,
                EVAL_SKILL_DIR=str(staged / version.target),
                EVAL_CASE_ID=case.id,
                EVAL_DEPTH=case.depth.value,
                EVAL_MODEL=model or "",
                EVAL_TRACE_FILE=str(trace_file),
            )
            trace = _trace(trace_file, finished)
            transcript = with_files(Transcript(finished.stdout, trace.calls), work, case)
        trial = Trial(Ending.FINISHED, transcript, replace(trace.usage, seconds=finished.seconds), model)
        if finished.timed_out:
            return replace(trial, ending=Ending.TIMEOUT, problem=timeout_problem(timeout))
        if finished.code:
            return replace(trial, ending=Ending.CRASHED, problem=exit_problem(finished))
        if _lacks_calls(case, trial):
            raise Fault(
                'its checks read tool calls; have the command write "tool_calls" to $EVAL_TRACE_FILE', trial.usage
            )
        self._timeouts.learn(version, case, trial)
        return trial


def _trace(path: Path, finished: Finished) -> Trace:
    """A command that broke off may have left half a file. Why it broke off is then the better reason."""
    try:
        return read_trace(path)
    except Fault:
        if finished.timed_out or finished.code:
            return Trace()
        raise


def _lacks_calls(case: Case, trial: Trial) -> bool:
    return trial.ending is Ending.FINISHED and trial.transcript.calls is None and needs_calls(case)


def _programs(command: str, project: Path) -> Iterator[Path]:
    """The programs and scripts that a command names by their full paths. Other files may be its logs."""
    variables = {**os.environ, "EVAL_PROJECT_DIR": str(project)}
    words = shlex.shlex(command, posix=os.name != "nt", punctuation_chars=True)
    words.whitespace_split = True
    with suppress(ValueError):  # a quote that is not closed, which the shell will report
        for word in words:
            name = os.path.expanduser(Template(word.strip('"')).safe_substitute(variables))  # noqa: PTH111
            is_file = os.path.isabs(name) and os.path.isfile(name)  # noqa: PTH113, PTH117 (Path raises on long text)
            if is_file and (name.endswith(_SCRIPT_SUFFIXES) or shutil.which(name)):
                yield Path(name)


def exit_problem(finished: Finished) -> str:
    """Why a user's command failed."""
    problem = f"the command exited with {finished.code}: {one_line(finished.stderr[-300:]) or 'no message'}"
    if re.search("not found|no such file", finished.stderr, re.IGNORECASE):
        problem += " (it runs in a folder of its own; give absolute paths, or start them with $EVAL_PROJECT_DIR)"
    return problem
