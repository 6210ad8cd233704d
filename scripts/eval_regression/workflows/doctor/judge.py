"""Measuring a judge against grades that are known."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from typing import Any

from eval_regression.grading.judge import GradingRequest, Judge
from eval_regression.runners.base import Fault
from eval_regression.suite.model import Assertion, Case, Depth
from eval_regression.text import one_line, some
from eval_regression.trial import ToolCall, Transcript
from eval_regression.workflows.overrule import CorrectedGrade

_LEAST_AGREEMENT = 0.9
_AT_ONCE = 4

_Known = tuple[GradingRequest, Sequence[bool]]


def against_known_answers(judge: Judge) -> str:
    samples = json.loads(files(__package__).joinpath("known_grades.json").read_bytes())
    return _agreement(judge, list(map(_known, samples)), "model-labelled grades")


def against_corrections(judge: Judge, corrections: Sequence[CorrectedGrade]) -> str:
    return _agreement(judge, [(each.question, [each.passed]) for each in corrections], "grades that you overruled")


def _agreement(judge: Judge, known: Sequence[_Known], what: str) -> str:
    """Raises a Fault if it is too low to go by."""
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        given = list(threads.map(judge.grade, (question for question, _ in known)))
    marks = [
        (assertion.text, grades[assertion.id].passed == right)
        for (question, rights), (grades, _) in zip(known, given, strict=True)
        for assertion, right in zip(question.assertions, rights, strict=True)
    ]
    wrong = [f'"{one_line(text, 60)}"' for text, agrees in marks if not agrees]
    share = 1 - len(wrong) / len(marks)
    found = f"{judge.name} agrees with {len(marks) - len(wrong)} of {len(marks)} {what} ({share:.0%})"
    if share < _LEAST_AGREEMENT:
        raise Fault(f"{found}, and differs on {some(wrong, 3)}; try a stronger --judge-model, or plainer assertions")
    return found


def _known(sample: dict[str, Any]) -> _Known:
    assertions = tuple(Assertion(str(number), text) for number, text in enumerate(sample["grades"], 1))
    case = Case("1", "1", sample["prompt"], assertions, depth=Depth(sample.get("depth", "full")))
    calls = tuple(ToolCall(**call) for call in sample.get("calls", ()))
    return GradingRequest(case, assertions, Transcript(sample["answer"], calls)), list(sample["grades"].values())
