"""An agent that says nothing avoids every mistake, and must not pass for that."""

from collections.abc import Mapping

from eval_regression.grading.grade import seen_by
from eval_regression.suite.checks import NotContains, Regex
from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import Grade, Transcript


def without_silent_passes(case: Case, transcript: Transcript, grades: Mapping[str, Grade]) -> Mapping[str, Grade]:
    """An empty answer fails the checks on what it must leave out, and doing nothing at all avoids no anti-pattern."""
    unseen = case.folder and transcript.calls is None  # `claude plugin eval` kept no trace, so we cannot tell
    if unseen:
        return grades
    silent = (each for each in case.assertions if not seen_by(each, transcript).answer.strip())
    idle = not (transcript.calls or transcript.files or transcript.deleted or transcript.remarks)
    avoided = (each.id for each in silent if _forbids_text(each) or (idle and each.anti_pattern))
    return {**grades, **dict.fromkeys(avoided, Grade(False, "The agent's answer is empty."))}


def _forbids_text(assertion: Assertion) -> bool:
    check = assertion.check
    if isinstance(check, Regex):
        return check.count == 0 and check.target == "last_message"
    return isinstance(check, NotContains)
