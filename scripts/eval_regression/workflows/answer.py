"""What a command has to say when it is done."""

from dataclasses import dataclass
from typing import Any

from eval_regression.errors import Exit
from eval_regression.results.combined import Combined
from eval_regression.results.result import Result


@dataclass(frozen=True)
class Answer:
    """As text and for --json, with the exit code."""

    text: str
    document: Any
    exit: Exit = Exit.OK
    result: Result | Combined | None = None
    """For the outputs to CI, if the job has a verdict."""
