"""The traps of `claude plugin eval` that its JSON does not show: they are in the case, or only in the trace."""

import re
from pathlib import Path

from eval_regression.runners.base import Fault, PassingFault
from eval_regression.runners.faults import fault_for
from eval_regression.runners.plugin_eval.results import awaits_own_slash_command
from eval_regression.runners.sandbox import start_failure
from eval_regression.runners.stream import Stream
from eval_regression.suite.checks import Check, Regex, ToolOrder, ToolUsed
from eval_regression.suite.model import Case
from eval_regression.suite.patterns import CheckError, compile_pattern
from eval_regression.text import one_line
from eval_regression.trial import Ending, Trial, Usage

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
