"""A person's corrections to the grades of one trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eval_regression.grading.judge import wording
from eval_regression.suite.model import Assertion, Case, Depth
from eval_regression.trial import Grade


@dataclass(frozen=True)
class Correction:
    """It holds the question too, so that any judge can be asked it again."""

    prompt: str
    expected_output: str
    depth: Depth
    assertion: str
    """As a judge is told it."""
    kind: str
    evidence: str
    """That of the grade which was corrected."""
    passed: bool
    reason: str

    def is_about(self, assertion: Assertion, grade: Grade) -> bool:
        """It outlasts a change of judge. An edited check may keep its text, so there the evidence must agree too."""
        same = (self.kind, self.assertion) == (assertion.kind, wording(assertion))
        return same and (self.kind == "judge" or self.evidence == grade.evidence)

    def applied(self, grade: Grade) -> Grade:
        """Agreeing with the original grade takes an earlier correction back."""
        original = grade.passed != bool(grade.overruled)
        return Grade(self.passed, grade.evidence, "" if original == self.passed else self.reason)


def corrected(case: Case, grades: Mapping[str, Grade], corrections: Sequence[Correction]) -> dict[str, Grade]:
    grades = dict(grades)
    for correction in corrections:
        for each in case.assertions:
            if each.id in grades and correction.is_about(each, grades[each.id]):
                grades[each.id] = correction.applied(grades[each.id])
    return grades
