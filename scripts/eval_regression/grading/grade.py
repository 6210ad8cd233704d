"""Grading one trial: checks decide what they can, and a judge is asked only what it has not answered before."""

from dataclasses import replace

from eval_regression.runners.base import Fault
from eval_regression.suite.checks import CheckError
from eval_regression.suite.model import Assertion, Case
from eval_regression.text import counted
from eval_regression.trial import Grade, Transcript


def needs_judge(case: Case) -> bool:
    return any(assertion.kind == "judge" for assertion in case.assertions)


def run_checks(case: Case, transcript: Transcript) -> dict[str, Grade]:
    """The grades that need no judge."""
    inputs = transcript.prepared
    if inputs is None:
        inputs = {fixture.path: fixture.file.content for fixture in case.fixtures}
    turns = len(transcript.turns) or 1
    grades = {}
    for assertion in case.assertions:
        if transcript.violation:  # as in `claude plugin eval`
            grades[assertion.id] = Grade(False, transcript.violation)
        elif (assertion.turn or 1) > turns:
            grades[assertion.id] = Grade(False, f"The conversation ended after {counted(turns, 'turn')}.")
        elif assertion.check and not assertion.grader:
            try:
                grades[assertion.id] = assertion.check.grade(seen_by(assertion, transcript), inputs)
            except CheckError as error:
                raise Fault(f"{case.file}: case {case.id}, assertion {assertion.id}: {error}") from None
    return grades


def seen_by(assertion: Assertion, transcript: Transcript) -> Transcript:
    """For an assertion about one turn, that turn's answer and tool calls take the place of the whole."""
    if assertion.turn is None or assertion.turn > len(transcript.turns):
        return transcript
    *earlier, turn = transcript.turns[: assertion.turn]
    first = sum(each.calls for each in earlier)
    own = slice(first, first + turn.calls)
    if transcript.calls is None:
        return replace(transcript, answer=turn.answer, mock_calls=transcript.mock_calls and transcript.mock_calls[own])
    return replace(transcript, answer=turn.answer, calls=transcript.calls[own])
