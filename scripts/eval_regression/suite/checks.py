"""Mechanical checks: assertions that are decided without a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from eval_regression.trial import Grade, Transcript


@dataclass(frozen=True)
class Contains:
    kind: ClassVar[str] = "contains"
    needs_calls: ClassVar[bool] = False
    value: str

    def grade(self, transcript: Transcript, inputs: Mapping[str, bytes]) -> Grade:
        found = self.value in transcript.answer
        return Grade(found, f"The answer {'contains' if found else 'lacks'} {self.value!r}.")


Check = Contains
