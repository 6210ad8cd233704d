"""Telling apart the ways in which a run of Claude Code can fail."""

import re

from eval_regression.runners.base import FatalFault, Fault, PassingFault, RateLimited, timeout_problem
from eval_regression.runners.process import Finished
from eval_regression.runners.stream import Stream
from eval_regression.text import one_line
from eval_regression.trial import Ending, Usage

LOGIN_REMEDY = "run `claude auth login`, or set ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN"

_KINDS: tuple[tuple[str, type[Fault], str], ...] = (
    # After these two openings come the server's own words, which may sound like any of the others.
    (r"Request rejected \(429\)|temporarily limiting requests", RateLimited, ""),
    (r"authentication_failed|auth_failed|not logged in|invalid api key|\b401\b", FatalFault, LOGIN_REMEDY),
    (r"billing_error|credit balance", FatalFault, "add credit to the account"),
    (r"(hit|reached) your .*limit|usage limit|limit.* resets", FatalFault, "wait until your plan's limit resets"),
    (r"model_not_found|issue with the selected model", FatalFault, "check --model and --judge-model"),
    (r"rate.?limit|overloaded|\b[45]29\b", RateLimited, ""),
    (r"server_error|connect|socket|timed out|\b5\d\d\b", PassingFault, ""),
)
_GAVE_UP = re.compile(r"max_turns|max_output_tokens")


def fault_for(error: str, usage: Usage | None = None) -> Fault:
    """The kind of Fault that one of Claude Code's error messages describes."""
    summary = one_line(error, 300)
    for pattern, kind, remedy in _KINDS:
        if re.search(pattern, error, re.IGNORECASE):
            return kind(f"{summary}; {remedy}" if remedy else summary, usage)
    return Fault(summary, usage)


def ending_of(stream: Stream, finished: Finished, timeout: float) -> tuple[Ending, str]:
    """How the agent's work ended; raises a Fault where the version is not to blame."""
    usage = stream.usage(finished.seconds)
    if finished.timed_out and stream.retrying:
        raise fault_for(f"timed out while the API kept failing ({stream.retrying})", usage)
    if finished.timed_out:
        return Ending.TIMEOUT, timeout_problem(timeout)
    if not stream.result:
        return Ending.CRASHED, f"claude exited with {finished.code}: {one_line(finished.stderr, 300) or 'no message'}"
    if _GAVE_UP.match(stream.error):
        return Ending.CRASHED, one_line(stream.error, 300)
    if stream.error:
        raise fault_for(stream.error, usage)
    if stream.result.get("subagent_stats", {}).get("failed"):
        raise fault_for("server_error: a subagent of the trial failed", usage)
    return Ending.FINISHED, ""
