"""Asking a model, or the user's --draft-command, for cases."""

import re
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
from eval_regression.versions.git import Repository
from eval_regression.versions.version import Checkout, Version
from eval_regression.workflows.drafting.drafts import Topic, descriptions_of, ids, usable_entries

_TIMEOUT = 600.0
_MANIFEST = re.compile(
    r"(.*/)?(package\.json|pyproject\.toml|setup\.cfg|tox\.ini|requirements\.txt|Cargo\.toml|go\.mod|Gemfile|pom\.xml"
    r"|build\.gradle(\.kts)?|composer\.json|mix\.exs|Package\.swift|[^/]+\.csproj|CMakeLists\.txt|Makefile|[Jj]ustfile)"
)
_FILES, _MANIFESTS, _MANIFEST_BYTES = 1000, 10, 6000
_TEXT = {"type": "string"}


def _listed(properties: Mapping[str, Any], *required: str) -> dict[str, Any]:
    return {"type": "array", "items": {"type": "object", "properties": properties, "required": required}}


_CASE = {
    "name": _TEXT,
    "prompt": _TEXT,
    "follow_ups": {"type": "array", "items": _TEXT},
    "files": _listed({"path": _TEXT, "content": _TEXT}, "path", "content"),
    "assertions": _listed(dict.fromkeys(("text", "type", "value", "pattern", "flags", "path"), _TEXT)),
    "should_trigger": {"type": "boolean"},
}


class Drafter:
    def __init__(self, setup: Setup, version: Version) -> None:
        options, project = setup.choices.runner, Path(setup.top)
        self._target = setup.target.name
        self._project = {"project": _describe(setup.new.checkout)} if setup.new.checkout else {}
        self._description = next((each.aim.text for each in descriptions_of(version) if each.id == "description"), "")
        self._timeout = max(_TIMEOUT, options.timeout or 0)
        self._call = structured_call(Site(options, project, Path(setup.workspace)), "the drafter", self._timeout)
        self._command = UserCommand(options.draft_command, project) if options.draft_command else None
        self.identity = self._command.identity if self._command else self._call.identity

    def request(self, topics: Sequence[Topic], touched: Collection[Topic], count: int) -> dict[str, Any]:
        wanted = {each.id for each in touched}
        rules = [{"id": t.id, "file": t.aim.file, "text": t.aim.text, "touched": t.id in wanted} for t in topics]
        about = {"target": self._target, "description": self._description, **self._project}
        return {**about, "count": count, "rules": rules}

    def draft(self, engine: Engine, request: Mapping[str, Any]) -> list[Entry] | None:
        """Cases for the request's rules. None if the job has stopped."""
        case = {"rule": {"enum": ids(request, "rules")}, **_CASE}
        return self._ask(engine, request, "for_rules.md", _listed(case, "rule", "prompt"))

    def read(self, engine: Engine, request: Mapping[str, Any]) -> list[Entry] | None:
        """The changes that the request's parts make, each with its case."""
        kinds = ["side_effect"] if request["refactor"] else ["meant", "side_effect"]
        change = {"part": {"enum": ids(request, "parts")}, "what": _TEXT, "kind": {"enum": kinds}, "covered_by": _TEXT}
        shown = request if self._command else {**request, "rules": []}  # the files and the parts hold them all
        return self._ask(engine, shown, "for_edit.md", _listed({**change, **_CASE}, "part", "what", "kind"))

    def _ask(self, engine: Engine, request: Mapping[str, Any], prompt: str, cases: object) -> list[Entry] | None:
        def attempt() -> tuple[list[Entry], Usage]:
            if self._command:
                reply, usage = ask_command(self._command, "--draft-command", request, self._timeout)
            else:
                schema = {"type": "object", "properties": {"cases": cases}, "required": ["cases"]}
                reply, usage = self._call.ask(files(__package__).joinpath(prompt).read_text("utf-8"), request, schema)
            try:
                return Mask()(usable_entries(reply, request)), usage
            except InputError as error:
                raise UnusableReply(str(error), usage) from None

        try:
            return engine.source.call(attempt)
        except Fault as fault:
            remedy = 'mend --draft-command, which must print {"cases": [...]}'
            remedy = remedy if self._command else "run it again, or check the login with `eval-regression doctor`"
            problem = str(fault) if ";" in str(fault) else f"{fault}; {remedy}"
            raise NoDrafts(Mask()(f"the drafter failed on {self._target}: {problem}")) from None


class NoDrafts(InputError):
    """The drafter failed, or gave nothing usable, on every attempt."""


def _describe(checkout: Checkout) -> dict[str, object]:
    """The code that trials work on, so that drafted tasks fit it. Of a large project, what lies nearest to the top."""
    with Repository(Path(checkout.repository)) as repository:
        tree, own = repository.tree(checkout.commit), {**checkout.edited, **checkout.own}
        paths = sorted(set(tree.paths).difference(checkout.without) | own.keys(), key=lambda p: (p.count("/"), p))
        names = list(filter(_MANIFEST.fullmatch, paths))[:_MANIFESTS]
        manifests = Mask()({path: own[path].content if path in own else tree.text(path) for path in names})
    return {
        "files": sorted(paths[:_FILES]),
        "files_left_out": len(paths[_FILES:]),
        "manifests": {path: text[:_MANIFEST_BYTES].decode(errors="replace") for path, text in manifests.items()},
    }
