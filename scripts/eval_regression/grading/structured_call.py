"""One question to a Claude model that has no tools, answered in structured output."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_regression.files import json_text
from eval_regression.grading.judge import UnusableReply
from eval_regression.grading.transcript import Image
from eval_regression.runners.base import PassingFault
from eval_regression.runners.claude.cli import ClaudeCli, fault_for
from eval_regression.trial import Usage

_RULES_FILE = "rules.md"


@dataclass(frozen=True)
class StructuredCall:
    cli: ClaudeCli
    model: str
    role: str
    """What messages call the model, such as "the judge"."""
    model_flag: str
    """The flag that picks another model."""
    timeout: float

    def ask(
        self, rules: str, material: Mapping[str, Any], schema: Mapping[str, Any], images: Sequence[Image] = ()
    ) -> tuple[Any, Usage]:
        """The reply, which Claude Code has checked against the JSON `schema`, and its cost; or a Fault."""
        arguments = [
            *("--json-schema", json.dumps(schema), "--system-prompt-file", _RULES_FILE),
            *("--tools", "", "--disable-slash-commands", "--model", self.model),
        ]
        blocks = [block for image in images for block in _blocks(image)]
        text = [*blocks, {"type": "text", "text": _inert(material)}] if blocks else _inert(material)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, _RULES_FILE).write_text(rules, encoding="utf-8")
            stream, finished = self.cli.prompt(text, arguments, Path(folder), self.timeout)
        usage = stream.usage(finished.seconds)
        if not stream.result:
            raise PassingFault(f"{self.role} {'timed out' if finished.timed_out else 'crashed'}", usage)
        if stream.result.get("terminal_reason") == "api_error":
            raise fault_for(f"{self.role} failed: {stream.error}", usage)
        if "structured_output" not in stream.result:
            raise UnusableReply(
                f"{self.role} gave no answer in the form asked for; try another {self.model_flag}", usage
            )
        return stream.result["structured_output"], usage


def _inert(material: Mapping[str, Any]) -> str:
    """Claude Code attaches the file that an `@path` in a prompt names. In JSON the escape means the same."""
    return json_text(material).replace("@", "\\u0040")


def _blocks(image: Image) -> list[dict[str, Any]]:
    source = {"type": "base64", "media_type": image.media_type, "data": image.to_json()["data"]}
    return [{"type": "text", "text": _inert({image.origin: image.path})}, {"type": "image", "source": source}]
