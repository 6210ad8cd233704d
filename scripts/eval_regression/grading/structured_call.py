"""One question to a model that has no tools, or to a user's command, answered in JSON."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_regression.files import json_text
from eval_regression.grading.judge import UnusableReply
from eval_regression.grading.transcript import Image
from eval_regression.runners.base import Fault, PassingFault, RunnerOptions
from eval_regression.runners.claude.cli import DEFAULT_JUDGE_MODEL, Extras, fault_for
from eval_regression.runners.command import UserCommand, exit_problem
from eval_regression.runners.kinds import Site
from eval_regression.runners.others.agent import Agent, Launch, scratch
from eval_regression.text import one_line
from eval_regression.trial import Usage

_RULES_FILE = "rules.md"
_NO_CACHE = Extras(variables={"DISABLE_PROMPT_CACHING": "1"})
"""Writing a prompt to the cache costs extra, and no later question starts with it."""
_WRONG_FORM = "gave no answer in the form asked for; try another --judge-model"


_Json = Mapping[str, Any]


def structured_call(site: Site, role: str, timeout: float) -> "ClaudeCall | AgentCall":
    """The judge's model. `role` is what messages call it, such as "the drafter".

    Its `identity` is the agent and the model as the user named it, and `model` is what that name stands for today.
    `ask` returns a reply that fits a JSON schema, with its cost, or raises a Fault.
    """
    if site.judging_agent:
        return AgentCall(site.judging_agent, site.options, role, timeout)
    return ClaudeCall(site, role, timeout)


@dataclass(frozen=True)
class ClaudeCall:
    site: Site
    role: str
    timeout: float

    @property
    def identity(self) -> tuple[str, str]:
        return "claude", self.site.options.judge_model or DEFAULT_JUDGE_MODEL

    @property
    def model(self) -> str:
        return self.site.cli.resolve_model(self.identity[1])

    def ask(self, rules: str, material: _Json, schema: _Json, images: Sequence[Image] = ()) -> tuple[Any, Usage]:
        arguments = [
            *("--json-schema", json.dumps(schema), "--system-prompt-file", _RULES_FILE),
            *("--tools", "", "--disable-slash-commands", "--model", self.model),
        ]
        blocks = [block for image in images for block in _blocks(image)]
        text = [*blocks, {"type": "text", "text": _inert(material)}] if blocks else _inert(material)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, _RULES_FILE).write_text(rules, encoding="utf-8")
            stream, finished = self.site.cli.prompt(text, arguments, Path(folder), self.timeout, extras=_NO_CACHE)
        usage = stream.usage(finished.seconds)
        if not stream.result:
            raise PassingFault(f"{self.role} {'timed out' if finished.timed_out else 'crashed'}", usage)
        if stream.result.get("terminal_reason") == "api_error":
            raise fault_for(f"{self.role} failed: {stream.error}", usage)
        if "structured_output" not in stream.result:
            raise UnusableReply(f"{self.role} {_WRONG_FORM}", usage)
        return stream.result["structured_output"], usage


@dataclass(frozen=True)
class AgentCall:
    """These agents cannot hold a model to a schema, so we ask for JSON and check it ourselves."""

    agent: Agent
    options: RunnerOptions
    role: str
    timeout: float

    @property
    def identity(self) -> tuple[str, str]:
        return self.agent.name, self.options.judge_model or self.agent.endpoint.get("model") or self.options.model or ""

    @property
    def model(self) -> str:
        return self.identity[1] or f"the default model of {self.agent.title} {self.agent.version}"

    def ask(self, rules: str, material: _Json, schema: _Json, images: Sequence[Image] = ()) -> tuple[Any, Usage]:
        from jsonschema import ValidationError, validate

        brief = f"{rules}\n\nReply with nothing but one JSON object of this schema:\n{_inert(schema)}"
        with scratch() as work:
            files = [work / f"image-{n}.{each.media_type.removeprefix('image/')}" for n, each in enumerate(images, 1)]
            for file, image in zip(files, images, strict=True):
                file.write_bytes(image.content)
            named = {"images": [{each.origin: each.path} for each in images]} if images else {}
            launch = Launch(work, self.identity[1] or None, images=files)
            session, finished = self.agent.turn(f"{brief}\n\n{_inert({**material, **named})}", launch, self.timeout)
        usage, answer = session.usage(finished.seconds), "".join(session.said[-1:])
        if problem := self.agent.ending(session, finished, self.timeout, usage)[1]:
            raise PassingFault(f"{self.role} failed: {problem}", usage)
        try:
            reply = json.loads(answer[answer.find("{") : answer.rfind("}") + 1])
            validate(reply, json.loads(json.dumps(schema)))
        except (ValueError, ValidationError):
            raise UnusableReply(f"{self.role} {_WRONG_FORM}", usage) from None
        return reply, usage


def _inert(material: Mapping[str, Any]) -> str:
    """An agent attaches the file that an `@path` in a prompt names. In JSON the escape means the same."""
    return json_text(material).replace("@", "\\u0040")


def _blocks(image: Image) -> list[dict[str, Any]]:
    source = {"type": "base64", "media_type": image.media_type, "data": image.to_json()["data"]}
    return [{"type": "text", "text": _inert({image.origin: image.path})}, {"type": "image", "source": source}]


def ask_command(command: UserCommand, flag: str, request: Mapping[str, Any], timeout: float) -> tuple[Any, Usage]:
    """JSON in and JSON out, or a Fault that names the flag."""
    with tempfile.TemporaryDirectory() as folder:
        finished = command.run(Path(folder), json.dumps(request), timeout)
    usage = Usage(seconds=finished.seconds)
    if finished.timed_out:
        raise Fault(f"{flag} gave no answer within {timeout:g} s", usage)
    if finished.code:
        raise UnusableReply(f"{flag} failed: {exit_problem(finished)}", usage)
    try:
        return json.loads(finished.stdout), usage
    except (ValueError, RecursionError):
        raise UnusableReply(f"{flag} must print JSON, not {one_line(finished.stdout, 80)!r}", usage) from None
