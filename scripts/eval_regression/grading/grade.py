"""Grading one trial: checks decide what they can, and a judge is asked only what it has not answered before."""

from eval_regression.codec import digest
from eval_regression.grading.judge import wording
from eval_regression.runners.base import Fault
from eval_regression.suite.checks import CheckError
from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import Grade, Transcript


def needs_judge(case: Case) -> bool:
    return any(assertion.kind == "judge" for assertion in case.assertions)


def grade_keys(case: Case, judge: tuple[str, ...], with_checks: bool) -> dict[Assertion, str]:
    """The name under which each grade is cached. Checks cost nothing, so theirs usually are not."""
    return {
        each: digest(each.kind, each.check) if each.check else digest(judge, wording(each), case.expected_output)
        for each in case.assertions
        if not each.grader and (with_checks or not each.check)
    }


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
