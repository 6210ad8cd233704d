"""Putting a question to a model or to a user's command, and those who do: the judges, and the player of a user."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from eval_regression.codec import digest
from eval_regression.files import json_text, own_text, parse_json, write_atomically
from eval_regression.grading.grade import INSTRUCTIONS, JUDGE_TIMEOUT, GradingRequest, UnusableReply
from eval_regression.grading.transcript import Image
from eval_regression.messages import InputError, fenced, one_line
from eval_regression.runners.base import Fault, PassingFault, RunnerOptions
from eval_regression.runners.claude.cli import DEFAULT_JUDGE_MODEL, Extras, fault_for, model_tuning
from eval_regression.runners.command import UserCommand, exit_problem
from eval_regression.runners.headless import Person
from eval_regression.runners.kinds import Site
from eval_regression.runners.others.agent import Agent, Launch
from eval_regression.runners.process import scratch
from eval_regression.runners.subagent import SubagentJob
from eval_regression.trial import Grade, Turn, Usage

_NO_CACHE = Extras(variables={"DISABLE_PROMPT_CACHING": "1"})
"""Writing a prompt to the cache costs extra, and no later question starts with it."""
_WRONG_FORM = "gave no answer in the form asked for; try another --judge-model"


_Json = Mapping[str, Any]


def structured_call(site: Site, role: str, timeout: float) -> "ClaudeCall | AgentCall":
    """The judge's model, whose `ask` gives a reply that fits a schema, or a Fault. `role` is what messages call it."""
    if site.judging_agent:
        return AgentCall(site.judging_agent, site.options, role, timeout)
    return ClaudeCall(site, role, timeout)


@dataclass(frozen=True)
class ClaudeCall:
    site: Site
    role: str
    timeout: float

    @cached_property
    def identity(self) -> tuple[str, ...]:
        return "claude", self.site.options.judge_model or DEFAULT_JUDGE_MODEL, *model_tuning()

    @property
    def model(self) -> str:
        return self.site.cli.resolve_model(self.identity[1])

    def ask(self, rules: str, material: _Json, schema: _Json, images: Sequence[Image] = ()) -> tuple[Any, Usage]:
        arguments = ["--json-schema", json.dumps(schema), "--system-prompt", rules, "--model", self.model]
        arguments += ["--tools", "", "--disable-slash-commands"]
        blocks = [block for image in images for block in _blocks(image)]
        text = [*blocks, {"type": "text", "text": _inert(material)}] if blocks else _inert(material)
        stream, finished = self.site.cli.prompt(text, arguments, None, self.timeout, _NO_CACHE)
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
    def identity(self) -> tuple[str, ...]:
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


class CommandCall:
    """The user's command in the place of the model: JSON in and JSON out, or a Fault that names the `flag`."""

    def __init__(self, command: UserCommand, flag: str, timeout: float) -> None:
        self._command, self._flag, self._timeout = command, flag, timeout
        self.identity = command.identity

    def ask(self, rules: str, material: _Json, schema: _Json, images: list[Image] | None = None) -> tuple[Any, Usage]:
        request = material if images is None else {**material, "images": [image.to_json() for image in images]}
        with scratch() as folder:
            finished = self._command.run(folder, json.dumps(request), self._timeout)
        flag, usage = self._flag, Usage(seconds=finished.seconds)
        if finished.timed_out:
            raise Fault(f"{flag} gave no answer within {self._timeout:g} s", usage)
        if finished.code:
            raise UnusableReply(f"{flag} failed: {exit_problem(finished)}", usage)
        try:
            return json.loads(finished.stdout), usage
        except (ValueError, RecursionError):
            raise UnusableReply(f"{flag} must print JSON, not {one_line(finished.stdout, 80)!r}", usage) from None


Call = ClaudeCall | AgentCall | CommandCall

_SHAPE = '{"expectations": [{"id": "the assertion\'s id", "evidence": "a short quote", "passed": true}]}'
_RULES = own_text(__file__, "person.md")
_REPLY = {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}


class HeadlessJudge:
    def __init__(self, site: Site) -> None:
        command, timeout = site.options.judge_command, max(JUDGE_TIMEOUT, site.options.timeout or 0)
        if command:
            self._call: Call = CommandCall(UserCommand(command, site.project), "--judge-command", timeout)
            self.identity = self._call.identity
            self.name = f"--judge-command {digest(self.identity)[:6]}"  # the command itself may hold a secret
        else:
            self._call = structured_call(site, "the judge", timeout)
            agent, _, *tuning = self._call.identity
            self.name = self._call.model
            self.identity = (agent, self.name, *INSTRUCTIONS.values(), *tuning)

    def grade(self, question: GradingRequest) -> tuple[Mapping[str, Grade], Usage]:
        schema = _reply_schema(question)
        reply, usage = self._call.ask(question.instructions, question.to_json(), schema, question.images)
        return question.grades_in(reply, usage), usage


def _reply_schema(question: GradingRequest) -> dict[str, object]:
    """Narrowed to this question, so that Claude Code itself sends a bad reply back. Evidence precedes the verdict."""
    ids = [assertion.id for assertion in question.assertions]
    fields = {"id": {"enum": ids}, "evidence": {"type": "string"}, "passed": {"type": "boolean"}}
    entry = {"type": "object", "properties": fields, "required": list(fields)}
    entries = {"type": "array", "items": entry, "minItems": len(ids), "maxItems": len(ids)}
    return {"type": "object", "properties": {"expectations": entries}, "required": ["expectations"]}


class SubagentJudge:
    """Serves one trial, whose grading job lives in `folder`."""

    def __init__(self, folder: Path, model: str | None) -> None:
        self._job = SubagentJob("grader", folder, model or DEFAULT_JUDGE_MODEL)
        self._saved = folder / "grading.json"
        self.name = f"{self._job.model} subagent"
        self.identity = ("subagent", self._job.model, *INSTRUCTIONS.values())

    def grade(self, question: GradingRequest) -> tuple[Mapping[str, Grade], Usage]:
        if not self._saved.is_file():
            self._job.request(lambda: self._brief(question), f"nothing was saved to {self._saved}")
        try:
            grades = question.grades_in(parse_json(self._saved.read_bytes(), self._saved.name))
        except (InputError, UnusableReply) as error:
            self._job.request(lambda: self._brief(question), str(error))
        self._job.file.unlink(missing_ok=True)  # it names the assertions, and more executors may run
        return grades, Usage()

    def _brief(self, question: GradingRequest) -> str:
        self._saved.unlink(missing_ok=True)  # the Write tool refuses to replace a file that it has not read
        material = question.to_json()
        transcript = material.pop("transcript")
        # The Read tool takes a file line by line, so no long text may stand on one line of JSON.
        inputs = material.pop("fixtures")
        fixtures = "".join(f"## Fixture {one_line(each['path'])}\n\n{fenced(each['content'])}\n\n" for each in inputs)
        return (
            f"# Job\n\n{question.instructions}\n\n## Prompt and assertions\n\n{fenced(json_text(material), 'json')}\n\n"
            f"{fixtures}{self._images(question)}## Transcript\n\n{fenced(transcript)}\n\n"
            f"## What to do\n\nUse this shape: {_SHAPE}\n\nSave the JSON, and nothing else, to: {self._saved}\n"
        )

    def _images(self, question: GradingRequest) -> str:
        sections = []
        for number, image in enumerate(question.images, 1):
            copy = self._saved.with_name(f"image-{number}.{image.media_type.removeprefix('image/')}")
            write_atomically(copy, image.content)
            sections.append(f"## Image: the {image.origin} {one_line(image.path)}\n\nRead it from {copy}\n\n")
        return "".join(sections)


Judge = HeadlessJudge | SubagentJudge
"""Each has a `name` for people, and an `identity`: a grade is reused only for the same judge."""


class PlayedPerson(Person):
    """The judge's model as the user. It is told who it is and what was said, and never the assertions."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._call = structured_call(site, "the model that plays the user", JUDGE_TIMEOUT)

    @cached_property
    def obstacle(self) -> str | None:
        options = self._site.options
        if options.command and options.judge_command and not (options.judge_model or options.claude):
            return 'a Claude model must play its "user"; pass --judge-model, or write "follow_ups" instead'
        try:
            self._site.require_judge()
        except InputError as error:
            return f'a Claude model must play its "user", but {error}'
        return None

    @property
    def identity(self) -> tuple[str, ...]:
        _, _, *tuning = self._call.identity
        return () if self.obstacle else (self._call.model, _RULES, *tuning)

    def reply(self, description: str, turns: Sequence[Turn]) -> tuple[str | None, Usage]:
        said = [{"you": turn.message, "agent": turn.answer} for turn in turns]
        reply, usage = self._call.ask(_RULES, {"person": description, "conversation": said}, _REPLY)
        return reply["message"].strip() or None, usage
