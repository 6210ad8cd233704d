"""Asking a model, or the user's --draft-command, for cases."""

from collections.abc import Collection, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from eval_regression.credentials import Mask
from eval_regression.engine.scheduler import Engine
from eval_regression.errors import InputError
from eval_regression.grading.judge import UnusableReply
from eval_regression.grading.structured_call import ask_command, structured_call
from eval_regression.runners.base import Fault
from eval_regression.runners.command import UserCommand
from eval_regression.runners.kinds import Site
from eval_regression.selection.setup import Setup
from eval_regression.suite.appending import Entry
from eval_regression.trial import Usage
from eval_regression.versions.version import Version
from eval_regression.workflows.drafting.drafts import usable_entries
from eval_regression.workflows.drafting.rules import Topic, descriptions_of

_TIMEOUT = 600.0
_TEXT = {"type": "string"}


class Drafter:
    """It is shown one version, and nothing else."""

    def __init__(self, setup: Setup, version: Version) -> None:
        options, project = setup.choices.runner, Path(setup.top)
        self._target = setup.target.name
        self._description = next((each.aim.text for each in descriptions_of(version) if each.id == "description"), "")
        self._call = structured_call(Site(options, project, Path(setup.workspace)), "the drafter", _TIMEOUT)
        self._command = UserCommand(options.draft_command, project) if options.draft_command else None
        self.identity = self._command.identity if self._command else self._call.identity

    def request(self, topics: Sequence[Topic], touched: Collection[Topic], count: int) -> dict[str, Any]:
        wanted = {each.id for each in touched}
        rules = [{"id": t.id, "file": t.aim.file, "text": t.aim.text, "touched": t.id in wanted} for t in topics]
        return {"target": self._target, "description": self._description, "count": count, "rules": rules}

    def draft(self, engine: Engine, request: Mapping[str, Any]) -> list[Entry] | None:
        """None if the job has stopped."""
        rules = [each["id"] for each in request["rules"]]

        def attempt() -> tuple[list[Entry], Usage]:
            reply, usage = self._ask(request, rules)
            try:
                return Mask()(usable_entries(reply, rules)), usage
            except InputError as error:
                raise UnusableReply(str(error), usage) from None

        try:
            return engine.source.call(attempt)
        except Fault as fault:
            remedy = 'mend --draft-command, which must print {"cases": [{"rule", "prompt", "assertions"}]}'
            remedy = remedy if self._command else "run it again, or check the login with `eval-regression doctor`"
            raise NoDrafts(
                Mask()(
                    f"no case could be drafted for {self._target}: {fault}{'' if ';' in str(fault) else f'; {remedy}'}"
                )
            ) from None

    def _ask(self, request: Mapping[str, Any], rules: Sequence[str]) -> tuple[Any, Usage]:
        if self._command:
            return ask_command(self._command, "--draft-command", request, _TIMEOUT)
        return self._call.ask(
            files(__package__).joinpath("prompt.md").read_text("utf-8"), request, _reply_schema(rules)
        )


class NoDrafts(InputError):
    """The drafter failed, or gave nothing usable, on every attempt."""


def _reply_schema(rules: Sequence[str]) -> dict[str, Any]:
    def listed(properties: Mapping[str, Any], *required: str) -> dict[str, Any]:
        return {"type": "array", "items": {"type": "object", "properties": properties, "required": required}}

    operands = dict.fromkeys(("text", "type", "value", "pattern", "flags", "path"), _TEXT)
    case = {
        "rule": {"enum": rules},
        "name": _TEXT,
        "prompt": _TEXT,
        "follow_ups": {"type": "array", "items": _TEXT},
        "files": listed({"path": _TEXT, "content": _TEXT}, "path", "content"),
        "assertions": listed(operands),
        "should_trigger": {"type": "boolean"},
    }
    return {"type": "object", "properties": {"cases": listed(case, "rule", "prompt")}, "required": ["cases"]}
