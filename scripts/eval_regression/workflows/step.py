"""One step of a job that a skill conducts."""

import shlex
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from eval_regression.runners.handoff import Pending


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
    """For the person."""
    jobs: tuple[Pending, ...] = ()
    options: tuple[str, ...] = ()
    """To choose from."""

    @property
    def then(self) -> str:
        return f"next {shlex.quote(str(self.iteration))}"
