"""The mark that one trial earns, and the majority vote over several."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum

from eval_regression.suite.model import Case
from eval_regression.trial import Grade


class Mark(Enum):
    """From the worst to the best."""

    FAIL = "FAIL"
    GAP = "GAP"
    PARTIAL = "PARTIAL"
    PASS = "PASS"


_VOTES = {Mark.FAIL: 0.0, Mark.GAP: 0.0, Mark.PARTIAL: 0.5, Mark.PASS: 1.0}


def mark_trial(case: Case, grades: Mapping[str, Grade], silent: bool) -> Mark:
    """`silent` means that the skill says next to nothing about what the case expects."""
    if commits_anti_pattern(case, grades):
        return Mark.FAIL
    met = [grades[assertion.id].passed for assertion in case.assertions if not assertion.anti_pattern]
    if all(met):
        return Mark.PASS
    if any(met):
        return Mark.PARTIAL
    return Mark.GAP if silent else Mark.FAIL


def commits_anti_pattern(case: Case, grades: Mapping[str, Grade]) -> bool:
    return any(assertion.anti_pattern and not grades[assertion.id].passed for assertion in case.assertions)


@dataclass(frozen=True)
class Vote:
    """The trials that together give a case one result."""

    marks: tuple[Mark, ...]

    @property
    def for_pass(self) -> float:
        return sum(_VOTES[mark] for mark in self.marks)

    @property
    def final(self) -> Mark:
        """A lone trial keeps its mark. A real vote is won or lost."""
        if len(self.marks) == 1:
            return self.marks[0]
        return Mark.PASS if self.for_pass * 2 > len(self.marks) else Mark.FAIL

    @property
    def passed(self) -> bool:
        return self.final is Mark.PASS

    @property
    def confidence(self) -> str:
        if len({_VOTES[mark] for mark in self.marks}) == 1:
            return "unanimous"
        return "tie" if self.for_pass * 2 == len(self.marks) else "majority"
