"""Any program as the judge: `--judge-command`."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eval_regression.codec import digest
from eval_regression.grading.judge import JUDGE_TIMEOUT, GradingRequest, UnusableReply
from eval_regression.runners.base import Fault
from eval_regression.runners.command import UserCommand, exit_problem
from eval_regression.text import one_line
from eval_regression.trial import Grade, Usage


class CommandJudge:
    def __init__(self, command: UserCommand) -> None:
        self._command = command
        self.identity = command.identity
        self.name = f"--judge-command {digest(self.identity)[:6]}"  # the command itself may hold a secret

    def grade(self, question: GradingRequest) -> tuple[Mapping[str, Grade], Usage]:
        request = {**question.to_json(), "images": [image.to_json() for image in question.images]}
        reply, usage = ask_command(self._command, "--judge-command", request, JUDGE_TIMEOUT)
        return question.grades_in(reply, usage), usage


def ask_command(command: UserCommand, flag: str, request: Mapping[str, Any], timeout: float) -> tuple[Any, Usage]:
    """JSON in and JSON out, or a Fault that names the flag."""
    with tempfile.TemporaryDirectory() as folder:
        finished = command.run(Path(folder), json.dumps(request), timeout)
    usage = Usage(seconds=finished.seconds)
    if finished.timed_out:
        raise Fault(f"{flag} gave no answer within {timeout:g} s", usage)
    if finished.code:
        raise UnusableReply(f"{flag} failed: {exit_problem(finished)}", usage)
    try:
        return json.loads(finished.stdout), usage
    except (ValueError, RecursionError):
        raise UnusableReply(f"{flag} must print JSON, not {one_line(finished.stdout, 80)!r}", usage) from None
