"""Grading one trial: checks decide what they can, and a judge is asked only what it has not answered before."""

from eval_regression.runners.base import Fault
from eval_regression.suite.checks import CheckError
from eval_regression.suite.model import Case
from eval_regression.trial import Grade, Transcript


def needs_judge(case: Case) -> bool:
    return any(assertion.kind == "judge" for assertion in case.assertions)


def run_checks(case: Case, transcript: Transcript) -> dict[str, Grade]:
    """The grades of the mechanical assertions."""
    inputs = {fixture.path: fixture.file.content for fixture in case.fixtures}
    grades = {}
    for assertion in case.assertions:
        if assertion.check and not assertion.grader:
            try:
                grades[assertion.id] = assertion.check.grade(transcript, inputs)
            except CheckError as error:
                raise Fault(f"{case.file}: case {case.id}, assertion {assertion.id}: {error}") from None
    return grades
