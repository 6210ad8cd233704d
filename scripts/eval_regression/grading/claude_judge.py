"""A Claude model as the judge, with no tools, answering in structured output."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

from eval_regression.files import json_text
from eval_regression.grading.judge import INSTRUCTIONS, GradingRequest, UnusableReply
from eval_regression.runners.base import DEFAULT_TIMEOUT, PassingFault
from eval_regression.runners.claude_cli import DEFAULT_JUDGE_MODEL, ClaudeCli
from eval_regression.runners.faults import fault_for
from eval_regression.trial import Grade, Usage


class ClaudeJudge:
    def __init__(self, cli: ClaudeCli, model: str | None) -> None:
        self._cli = cli
        self._model = cli.resolve_model(model or DEFAULT_JUDGE_MODEL)
        self.identity = ("claude", self._model, INSTRUCTIONS)

    def grade(self, question: GradingRequest) -> tuple[Mapping[str, Grade], Usage]:
        arguments = [
            *("--json-schema", json.dumps(_reply_schema(question)), "--system-prompt", INSTRUCTIONS),
            *("--tools", "", "--disable-slash-commands", "--model", self._model),
        ]
        # Claude Code attaches the file that an `@path` in a prompt names. In JSON the escape means the same.
        text = json_text(question.to_json()).replace("@", "\\u0040")
        with tempfile.TemporaryDirectory() as folder:
            stream, finished = self._cli.prompt(text, arguments, Path(folder), DEFAULT_TIMEOUT)
        usage = stream.usage(finished.seconds)
        if not stream.result:
            raise PassingFault("the judge timed out" if finished.timed_out else "the judge crashed", usage)
        if stream.result.get("terminal_reason") == "api_error":
            raise fault_for(f"the judge failed: {stream.error}", usage)
        if "structured_output" not in stream.result:
            raise UnusableReply("the judge gave no verdict; try another --judge-model", usage)
        return question.grades_in(stream.result["structured_output"], usage), usage


def _reply_schema(question: GradingRequest) -> dict[str, object]:
    """Narrowed to this question, so that Claude Code itself sends a bad reply back. Evidence precedes the verdict."""
    ids = [assertion.id for assertion in question.assertions]
    fields = {"id": {"enum": ids}, "evidence": {"type": "string"}, "passed": {"type": "boolean"}}
    entry = {"type": "object", "properties": fields, "required": list(fields)}
    entries = {"type": "array", "items": entry, "minItems": len(ids), "maxItems": len(ids)}
    return {"type": "object", "properties": {"expectations": entries}, "required": ["expectations"]}
