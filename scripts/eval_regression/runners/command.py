"""Any program as the agent: `--command`."""

import hashlib
import json
import math
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import NamedTuple

from eval_regression import limits
from eval_regression.files import parse_json
from eval_regression.messages import InputError, one_line
from eval_regression.runners.base import Fault, RunnerOptions, timeout_problem
from eval_regression.runners.folder import as_a_command
from eval_regression.runners.headless import Conversation, HeadlessRunner, MockServers, Person
from eval_regression.runners.process import Finished, run_process
from eval_regression.runners.seeing import Witness, seen_in_report
from eval_regression.schemas import violation
from eval_regression.suite.model import Case
from eval_regression.trial import Ending, ToolCall, Transcript, Trial, Usage
from eval_regression.versions.version import Version

_NAME = "$EVAL_TRACE_FILE"
_SHAPE = '{"tool_calls": [{"name": "Read", "input": {}}], "loaded": ["SKILL.md"], "tokens": 120, "cost_usd": 0.01}'
_SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".ps1", ".bat", ".cmd")
_MEANT = {
    **dict.fromkeys(("arguments", "args", "parameters", "params"), "input"),
    **dict.fromkeys(("toolCalls", "calls"), "tool_calls"),
    **dict.fromkeys(("cost", "costUsd", "total_cost_usd"), "cost_usd"),
    "total_tokens": "tokens",
}
"""Other tools' names. Passing over one would let a forbidden call, or a budget, go unnoticed."""


class Trace(NamedTuple):
    calls: tuple[ToolCall, ...] | None = None
    """None when the command did not say, which is not the same as no call."""
    usage: Usage = Usage()
    loaded: tuple[str, ...] = ()


def read_trace(path: Path) -> Trace:
    if not path.exists():
        return Trace()
    if not path.is_file() or path.stat().st_size > limits.OUTPUT_BYTES:
        raise Fault(f"{_NAME} is not a plain file of at most {limits.OUTPUT_BYTES // limits.MIB} MiB; write one")
    try:
        document = parse_json(path.read_bytes(), _NAME)
    except InputError as error:
        raise Fault(str(error)) from None
    if problem := violation("trace", document):
        raise Fault(f"{_NAME}: {problem}; write it like {_SHAPE}")
    tokens, cost, listed = map(document.get, ("tokens", "cost_usd", "tool_calls"))
    for entry in (document, *(listed or ())):
        if wrong := next((key for key in entry if key in _MEANT and _MEANT[key] not in entry), None):
            raise Fault(f'{_NAME}: "{wrong}" is not read; call it "{_MEANT[wrong]}", as in {_SHAPE}')
    if cost is not None and math.isnan(cost):  # it passes any bound, and would switch the budget off
        raise Fault(f"{_NAME}: cost_usd is NaN; give a number, or leave it out")
    calls = None if listed is None else tuple(ToolCall(call["name"], call.get("input") or {}) for call in listed)
    return Trace(calls, Usage(None if tokens is None else int(tokens), cost), tuple(document.get("loaded") or ()))


class UserCommand:
    """A shell command of the user's. It runs in another folder, and finds the repository in EVAL_PROJECT_DIR."""

    def __init__(self, text: str, project: Path) -> None:
        self._text = text
        self._project = project
        hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in _programs(text, project)]
        self.identity: tuple[str, ...] = ("command", text, *hashes)
        """Editing a program or script that the command names makes it another command."""

    def spelled_out(self, variables: Mapping[str, str]) -> str:
        return Template(self._text).safe_substitute(variables, EVAL_PROJECT_DIR=self._project)

    def run(self, cwd: Path, stdin: str, timeout: float, **variables: str) -> Finished:
        environment = {**os.environ, "EVAL_PROJECT_DIR": str(self._project), **variables}
        return run_process(self._text, cwd=cwd, env=environment, stdin=stdin, timeout=timeout)


class CommandRunner(HeadlessRunner):
    def __init__(self, project: Path, options: RunnerOptions, hidden: Sequence[Path], person: Person) -> None:
        super().__init__(options, hidden, person)
        self._command = UserCommand(options.command or "", project)

    def obstacle(self, case: Case) -> str | None:
        if case.folder:
            return "only `claude plugin eval` grades a case folder; drop --command"
        return super().obstacle(case)

    def identity(self, version: Version, case: Case) -> tuple[str, ...]:
        return (*self._command.identity, version.model or self._options.model or "", case.id, *self._played_by(case))

    def recall(self, version: Version, case: Case, trial: Trial) -> bool:
        return super().recall(version, case, trial) and not _lacks_calls(case, trial)

    def attempt(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        model = version.model or self._options.model
        conversation = Conversation(as_a_command(version, case), self._person)
        with self._laid_out(version, case) as (folder, mocks):
            variables = {
                "EVAL_SKILL_DIR": str(folder.staged if version.form else folder.staged / version.target),
                "EVAL_TARGET_FILE": _target_file(version, folder.staged),
                "EVAL_CASE_ID": case.id,
                "EVAL_DEPTH": case.depth.value,
                "EVAL_MODEL": model or "",
                "EVAL_MCP_CONFIG": str(mocks.config) if case.mocks else "",
                **folder.variables(os.environ),
            }
            trial, loaded = Trial(Ending.FINISHED, model=model), list[str]()
            while conversation.waiting is not None:
                trial, paths = self._take_turn(trial, conversation, folder.work, variables, mocks)
                loaded += (str(Path(variables["EVAL_SKILL_DIR"], path)) for path in paths)
            transcript = replace(trial.transcript, turns=conversation.recorded)
            transcript = folder.inspected(transcript, finished=trial.finished)
        if _lacks_calls(case, trial):
            remedy = 'have the command write "tool_calls" to $EVAL_TRACE_FILE'
            raise Fault(f"its checks read tool calls; {remedy}", trial.usage)
        witness = Witness(version, case, folder.work, folder.staged)
        witness.ran(self._command.spelled_out(variables), succeeded=trial.finished)
        seen = seen_in_report(witness, transcript, loaded)
        return replace(trial, transcript=transcript, judge_usage=conversation.usage, seen=seen)

    def _take_turn(
        self, so_far: Trial, conversation: Conversation, work: Path, variables: dict[str, str], mocks: MockServers
    ) -> tuple[Trial, tuple[str, ...]]:
        """Call the command once, and add what it did to the trial. Also returns the files that it says it loaded."""
        number, timeout = len(conversation.turns) + 1, self._timeout(conversation.case)
        trace_file, history_file = work.with_name(f"trace-{number}.json"), work.with_name("history.json")
        said = (each for turn in conversation.turns for each in (("user", turn.message), ("assistant", turn.answer)))
        history_file.write_text(json.dumps([{"role": role, "content": content} for role, content in said]))
        own = {"EVAL_TURN": str(number), "EVAL_TRACE_FILE": str(trace_file), "EVAL_HISTORY_FILE": str(history_file)}
        left = timeout - (so_far.usage.seconds or 0)
        finished = self._command.run(work, conversation.waiting or "", left, **variables, **own)
        broke_off, before, trace = finished.timed_out or finished.code, so_far.transcript, Trace()
        try:
            trace = read_trace(trace_file)
        except Fault as fault:
            if not broke_off:  # then it may have left half a file, and why it broke off is the better reason
                raise Fault(str(fault), so_far.usage) from None
        usage = Usage.total([so_far.usage, replace(trace.usage, seconds=finished.seconds)])
        calls = before.calls if trace.calls is None else (*(before.calls or ()), *trace.calls)
        after = mocks.add_calls(Transcript(finished.stdout, calls), usage)
        made = len(after.known_calls) - sum(turn.calls for turn in conversation.turns)
        trial = replace(so_far, transcript=after, usage=usage)
        if not broke_off:
            conversation.answer(finished.stdout, made)
            return trial, trace.loaded
        conversation.break_off(finished.stdout, made)
        if finished.timed_out:
            return replace(trial, ending=Ending.TIMEOUT, problem=timeout_problem(timeout)), ()
        return replace(trial, ending=Ending.CRASHED, problem=exit_problem(finished)), ()


def _target_file(version: Version, staged: Path) -> str:
    if not (version.form and version.target):
        return ""
    return str(staged / (version.repository_path(version.target) if version.checkout else version.target))


def _lacks_calls(case: Case, trial: Trial) -> bool:
    unseen = trial.transcript.calls is None and trial.transcript.mock_calls is None
    return trial.finished and unseen and case.needs_calls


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
    problem = f"the command exited with {finished.code}: {one_line(finished.stderr[-300:]) or 'no message'}"
    if re.search("not found|no such file", finished.stderr, re.IGNORECASE):
        problem += " (it runs in a folder of its own; give absolute paths, or start them with $EVAL_PROJECT_DIR)"
    return problem
