"""What a command has to say when it is done."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eval_regression.errors import Exit
from eval_regression.reports.result_json import overall_json
from eval_regression.reports.summary import summary
from eval_regression.results.result import Overall

if TYPE_CHECKING:  # `report` would load all that it takes to run a trial
    from eval_regression.runners.subagent import Pending


@dataclass(frozen=True)
class Answer:
    """As text and for --json, with the exit code."""

    text: str
    document: Any
    exit: Exit = Exit.OK
    result: Overall | None = None
    """For the outputs to CI, if the job has a verdict."""

    @staticmethod
    def of(whole: Overall, blame_commands: Mapping[str, str]) -> "Answer":
        return Answer(summary(whole, blame_commands), overall_json(whole), whole.exit(), whole)


class Action(Enum):
    DISPATCH = "dispatch"
    CONTINUE = "continue"
    ASK = "ask"
    CHOOSE = "choose"
    NO_EVALS = "no-evals"


@dataclass(frozen=True)
class Step:
    """What the skill must do before the job can go on."""

    action: Action
    iteration: Path | None
    message: str = ""
    jobs: tuple["Pending", ...] = ()
    options: tuple[str, ...] = ()

    @property
    def then(self) -> str:
        return f"next {shlex.quote(str(self.iteration))}"
