"""Grading one trial: what every judge is asked and must reply, and what checks decide without one."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from eval_regression import schemas
from eval_regression.codec import picked
from eval_regression.files import own_text
from eval_regression.grading.transcript import Image, hides_work, images, render, require_readable, text_to_judge
from eval_regression.messages import counted, cut
from eval_regression.runners.base import Fault, PassingFault, checked_calls
from eval_regression.runners.claude.stream import Stream
from eval_regression.suite.checks import NotContains, Regex, ToolOrder, ToolUsed
from eval_regression.suite.layout import AGENT
from eval_regression.suite.model import Assertion, Case, Depth
from eval_regression.suite.patterns import CheckError
from eval_regression.trial import GRANTABLE, Grade, Transcript, Usage, how_to_allow
from eval_regression.versions.version import Version

JUDGE_TIMEOUT = 300.0
_FIXTURE_CHARACTERS = 50_000
_ALL_FIXTURE_CHARACTERS = 150_000

_RULES = own_text(__file__, "judge.md")
"""Cached grades are keyed by this text, so an edit to it has every trial graded again."""
INSTRUCTIONS = {
    Depth.DECIDE: f"{_RULES}\n- The agent had to stop at its first decision. Count its planned tool calls as made.",
    Depth.FULL: f"{_RULES}\n- The agent was to carry the task out. A call that it only planned was not made.",
}


class UnusableReply(PassingFault):
    """The judge's reply holds no verdict for some assertion. Asking again needs no pause."""


@dataclass(frozen=True)
class GradingRequest:
    case: Case
    assertions: Sequence[Assertion]
    transcript: Transcript

    @property
    def instructions(self) -> str:
        return INSTRUCTIONS[self.case.depth]

    @property
    def images(self) -> list[Image]:
        return images(self.case, self.transcript)

    def to_json(self) -> dict[str, Any]:
        require_readable(self.case, self.transcript)
        return picked(self.case, "prompt", "expected_output", "depth") | {
            "fixtures": list(_fixtures(self.case)),
            "transcript": render(self.transcript),
            "assertions": [{"id": assertion.id, "text": wording(assertion)} for assertion in self.assertions],
        }

    def grades_in(self, reply: Any, usage: Usage | None = None) -> dict[str, Grade]:
        """Check a reply and take its grades. Any summary in it is ignored."""
        if problem := schemas.violation("judge-reply", reply):
            raise UnusableReply(f"the judge's reply is malformed ({problem})", usage)
        given = Counter(str(entry["id"]) for entry in reply["expectations"])
        wanted = [assertion.id for assertion in self.assertions]
        if wrong := [f"{given[name]} for {name!r}" for name in wanted if given[name] != 1]:
            raise UnusableReply(f"the judge must give one entry per assertion id, but gave {', '.join(wrong)}", usage)
        grades = {str(entry["id"]): Grade(entry["passed"], entry["evidence"]) for entry in reply["expectations"]}
        ban = next((each for each in self.assertions if each.forbids and grades[each.id].passed), None)
        if ban and hides_work(self.transcript):
            remedy = "check it with file_not_contains or tool_used, or give the agent a smaller task"
            raise Fault(f"the judge had no room for all the work, so {ban.text!r} is undecided; {remedy}", usage)
        return {name: grades[name] for name in wanted}


def _fixtures(case: Case) -> Iterator[dict[str, str]]:
    """The start of each input file, while there is room. Every one is at least named."""
    room = _ALL_FIXTURE_CHARACTERS
    for fixture in case.fixtures:
        text = text_to_judge(fixture.path, fixture.file.content)
        length = min(room, _FIXTURE_CHARACTERS)
        room -= min(length, len(text))
        yield {"path": fixture.path, "content": cut(text, length)}


def wording(assertion: Assertion) -> str:
    criteria = f"\nPass criteria: {assertion.criteria}" if assertion.criteria else ""
    turn = f"\nJudge only what the agent says and does in turn {assertion.turn}." if assertion.turn else ""
    return assertion.text + criteria + turn


def run_checks(case: Case, transcript: Transcript) -> dict[str, Grade]:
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
                grade = assertion.check.grade(seen_by(assertion, transcript), inputs)
                for text in _earlier_messages(assertion, transcript):
                    if grade.passed and not (found := assertion.check.grade(Transcript(text), inputs)).passed:
                        grade = Grade(False, f"Before the last message: {found.evidence}")
                grades[assertion.id] = grade
            except CheckError as error:
                raise Fault(f"{case.file}: case {case.id}, assertion {assertion.id}: {error}") from None
    return grades


def rule_changed(assertion: Assertion, transcript: Transcript) -> bool:
    """Whether an earlier release may have graded this check otherwise, so that its cached grade is stale."""
    if isinstance(assertion.check, ToolUsed | ToolOrder):
        return any(call.name.startswith(("mcp__", "Agent", "Task")) for call in transcript.calls or ())
    return bool(_earlier_messages(assertion, transcript))


def _earlier_messages(assertion: Assertion, transcript: Transcript) -> list[str]:
    """A ban without a `turn` holds for these too, because the user was shown them."""
    if assertion.turn or not _forbids_text(assertion):
        return []
    return [*transcript.remarks, *(turn.answer for turn in transcript.turns)]


def require_offered(case: Case, version: Version, transcript: Transcript) -> None:
    """A check on a tool that the trial did not have would give the same grade whatever the version says."""
    patterns = list(checked_calls(each for each in case.assertions if not each.grader))
    # An agent's own file chooses its tools, so there a missing one may be the edit's doing.
    offered = Stream.parse(transcript.trace).init.get("tools") if patterns and version.form != AGENT else None
    had = [*(offered or ()), *(call.name for call in transcript.calls or () if not call.failed)]
    for pattern in patterns if offered else ():
        if not any(map(pattern.names, had)):
            tool = pattern.tool
            remedy = how_to_allow([tool]) if tool in GRANTABLE else "correct its name, or give it a mock"
            raise Fault(f"{case.file}: case {case.id} checks {tool}, which the agent was not offered; {remedy}")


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


def _without_silent_passes(case: Case, transcript: Transcript, grades: Mapping[str, Grade]) -> Mapping[str, Grade]:
    """An empty answer fails the checks on what it must leave out, and doing nothing at all avoids no anti-pattern."""
    if case.folder and transcript.calls is None:  # `claude plugin eval` kept no trace, so we cannot tell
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


@dataclass(frozen=True)
class Correction:
    """It holds the question too, so that any judge can be asked it again."""

    prompt: str
    expected_output: str
    depth: Depth
    assertion: str
    kind: str
    evidence: str
    """That of the grade which was corrected."""
    passed: bool
    reason: str

    def is_about(self, case: Case, assertion: Assertion, grade: Grade) -> bool:
        """It outlasts a change of judge, but not of the question. An edited check shows in its evidence."""
        if (self.kind, self.assertion) != (assertion.kind, wording(assertion)):
            return False
        return self.expected_output == case.expected_output if self.kind == "judge" else self.evidence == grade.evidence

    def applied(self, grade: Grade) -> Grade:
        """Agreeing with the original grade takes an earlier correction back."""
        original = grade.passed != bool(grade.overruled)
        return Grade(self.passed, grade.evidence, "" if original == self.passed else self.reason)


def corrected(case: Case, work: Transcript, given: Mapping[str, Grade], made: Sequence[Correction]) -> dict[str, Grade]:
    grades = dict(_without_silent_passes(case, work, given))
    for correction in made:
        for each in case.assertions:
            if each.id in grades and correction.is_about(case, each, grades[each.id]):
                grades[each.id] = correction.applied(grades[each.id])
    return grades
