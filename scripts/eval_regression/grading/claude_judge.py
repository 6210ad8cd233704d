"""A Claude model as the judge."""

from collections.abc import Mapping

from eval_regression.grading.judge import INSTRUCTIONS, JUDGE_TIMEOUT, GradingRequest
from eval_regression.grading.structured_call import StructuredCall
from eval_regression.runners.claude.cli import DEFAULT_JUDGE_MODEL, ClaudeCli
from eval_regression.trial import Grade, Usage


class ClaudeJudge:
    def __init__(self, cli: ClaudeCli, model: str | None) -> None:
        self.name = cli.resolve_model(model or DEFAULT_JUDGE_MODEL)
        self._call = StructuredCall(cli, self.name, "the judge", "--judge-model", JUDGE_TIMEOUT)
        self.identity = ("claude", self.name, *INSTRUCTIONS.values())

    def grade(self, question: GradingRequest) -> tuple[Mapping[str, Grade], Usage]:
        reply, usage = self._call.ask(
            question.instructions, question.to_json(), _reply_schema(question), question.images
        )
        return question.grades_in(reply, usage), usage


def _reply_schema(question: GradingRequest) -> dict[str, object]:
    """Narrowed to this question, so that Claude Code itself sends a bad reply back. Evidence precedes the verdict."""
    ids = [assertion.id for assertion in question.assertions]
    fields = {"id": {"enum": ids}, "evidence": {"type": "string"}, "passed": {"type": "boolean"}}
    entry = {"type": "object", "properties": fields, "required": list(fields)}
    entries = {"type": "array", "items": entry, "minItems": len(ids), "maxItems": len(ids)}
    return {"type": "object", "properties": {"expectations": entries}, "required": ["expectations"]}
