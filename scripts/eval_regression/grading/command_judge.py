"""Any program as the judge: `--judge-command`."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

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
        with tempfile.TemporaryDirectory() as folder:
            finished = self._command.run(Path(folder), json.dumps(request), JUDGE_TIMEOUT)
        usage = Usage(seconds=finished.seconds)
        if finished.timed_out:
            raise Fault(f"--judge-command gave no answer within {JUDGE_TIMEOUT:g} s", usage)
        if finished.code:
            raise UnusableReply(f"--judge-command failed: {exit_problem(finished)}", usage)
        try:
            reply = json.loads(finished.stdout)
        except (ValueError, RecursionError):
            raise UnusableReply(
                f"--judge-command must print JSON, not {one_line(finished.stdout, 80)!r}", usage
            ) from None
        return question.grades_in(reply, usage), usage
