"""Asking a model, or the user's --draft-command, for cases."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eval_regression.codec import digest
from eval_regression.credentials import Mask
from eval_regression.edit.rules import Rule, single_rules
from eval_regression.engine.scheduler import Engine, Round
from eval_regression.files import own_text
from eval_regression.grading.grade import UnusableReply
from eval_regression.grading.judges import Call, CommandCall, structured_call
from eval_regression.messages import InputError, one_line
from eval_regression.runners.base import Fault
from eval_regression.runners.command import UserCommand
from eval_regression.runners.kinds import Site
from eval_regression.selection.setup import Setup
from eval_regression.selection.suites import bound, name_for
from eval_regression.suite import keys
from eval_regression.suite.appending import Entry
from eval_regression.suite.assertions import read_assertions
from eval_regression.suite.cases import Source, read_case
from eval_regression.suite.checks import CommandSucceeds
from eval_regression.suite.fields import Fields, shown
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.suite.lint import check_problem
from eval_regression.suite.model import Aim, Assertion, Case
from eval_regression.tree import MemoryTree, inside
from eval_regression.trial import Usage
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.git import Repository
from eval_regression.versions.version import Checkout, Version
from eval_regression.workspace.cache import DraftCache

_DESCRIPTION = "description"
_TAKEN_AS_GIVEN = ("name", "prompt", "follow_ups", "mocks", *keys.TRIGGER)
"""Any other key is dropped. Some, such as `setup`, would run a command."""
_CAN_START_A_COMMAND = (".claude", ".mcp.json", ".git")


@dataclass(frozen=True)
class Topic:
    """Something to draft a case about: a rule, or a skill's description."""

    id: str
    rule: Rule
    aim: Aim
    skill: str | None
    """The folder, in the staged version, of the skill that a case about it belongs to."""

    @property
    def is_description(self) -> bool:
        return self.id.startswith(_DESCRIPTION)


def rules_of(version: Version) -> list[Topic]:
    return [_topic(version, f"r{number}", rule) for number, rule in enumerate(single_rules(version), 1)]


def descriptions_of(version: Version) -> Iterator[Topic]:
    for folder, content in version.skills.items():
        setting = read_frontmatter(content).settings.get(_DESCRIPTION)
        if not version.form and version.target in ("", folder) and setting and setting.value:
            id_ = _DESCRIPTION if folder == version.target else f"{_DESCRIPTION}:{folder}"
            rule = Rule(posixpath.join(folder, SKILL_FILE), setting.line, setting.line, setting.value)
            yield _topic(version, id_, rule)


def _topic(version: Version, id_: str, rule: Rule) -> Topic:
    return Topic(id_, rule, Aim(version.repository_path(rule.path), rule.start, rule.text), version.skill_of(rule.path))


@dataclass(frozen=True)
class Draft:
    topic: Topic
    entry: Entry

    @property
    def id(self) -> str:
        """From its content, so that a trial or an accepted regression never passes to another draft."""
        return f"draft-{digest(self.topic.aim.text, {**self._case, 'rule': None})[:6]}"

    @property
    def _case(self) -> Entry:
        return {key: value for key, value in self.entry.items() if key not in ("part", "kind", "what")}

    def case(self, setup: Setup) -> Case:
        name = self.entry.get("name") or name_for(self.topic.aim.text)
        case = replace(_read(self._case), id=self.id, name=str(name), drafted=True, aim=self.topic.aim)
        mocks = {(each.server, each.name): each for each in (*setup.mocks, *case.mocks)}
        case = replace(case, mocks=tuple(mock for _, mock in sorted(mocks.items())))
        return bound(case, self.topic.skill, setup.new, setup.choices.depth)

    def keeping(self, assertions: Collection[Assertion]) -> Entry:
        """As it goes into a suite, with only these of its assertions."""
        wanted = {(each.text.removesuffix(f" ({each.id})"), each.check) for each in assertions}
        items = [item for item in self.entry["assertions"] if ((read := _assertion(item)).text, read.check) in wanted]
        labels = {"name": name_for(self.topic.aim.text), **self._case, "drafted": True, "rule": self.topic.aim.text}
        return {key: value for key, value in {**labels, "assertions": items}.items() if value != []}


def _ids(request: Mapping[str, Any], listing: str) -> list[str]:
    return [each["id"] for each in request.get(listing, ())]


def _usable_entries(reply: object, request: Mapping[str, Any]) -> list[Entry]:
    """One bad case does not spoil the others, but a reply with only bad ones is unusable. An edit may need none."""
    cases = reply.get("cases") if isinstance(reply, dict) else None
    if not isinstance(cases, list) or not (cases or "parts" in request):
        raise InputError(f'the drafter gave {shown(reply)}, with no list of "cases"')
    entries, problems = [], []
    for number, case in enumerate(cases, 1):
        try:
            entries.append(_cleaned(Fields.of(case, f"case {number}"), request))
        except InputError as error:
            problems.append(str(error).partition(";")[0])
    if problems and not entries:
        raise InputError(f"the drafter's {problems[0]}")
    return entries


def _cleaned(case: Fields, request: Mapping[str, Any]) -> Entry:
    subject = "part" if "parts" in request and (case.key("part") or not case.key("rule")) else "rule"
    if case.text(subject) not in _ids(request, f"{subject}s"):
        raise case.error(f'has {shown(case.values.get(subject))} as "{subject}", which is not the id of a {subject}')
    if subject == "rule":
        return {"rule": case.text("rule"), **_runnable(case)}
    kind = "meant" if case.text("kind") == "meant" else "side_effect"
    change = {"part": case.text("part"), "kind": kind, "what": one_line(case.text("what") or case.text("prompt"), 300)}
    if case.text("covered_by") in _ids(request, "assertions"):
        return {**change, "covered_by": case.text("covered_by")}
    with suppress(InputError):  # a change without a usable case is still listed
        return {**change, **_runnable(case)}
    return change


def _runnable(case: Fields) -> Entry:
    entry: dict[str, Any] = {key: case.values[key] for key in _TAKEN_AS_GIVEN if case.key(key)}
    entry["files"] = list(filter(_is_harmless, case.items("files")))
    items = case.items("assertions", "expectations") or case.items("expected_output")
    entry["assertions"] = [item for item in items if _is_usable(item)]
    read = _read(entry, case.place)
    if not read.assertions or read.missing_fixtures or len(entry["files"]) < len(case.items("files")):
        raise case.error("has no assertion, or a file without a plain relative path and its content")
    return entry


def _is_harmless(file: object) -> bool:
    """A path without content would name a file of the repository."""
    path = inside(str(file.get("path"))) if isinstance(file, Mapping) and "content" in file else None
    return path is not None and not set(path.lower().replace("\\", "/").split("/")) & set(_CAN_START_A_COMMAND)


def _is_usable(item: object) -> bool:
    with suppress(InputError):
        check = _assertion(item).check
        return not (isinstance(check, CommandSucceeds) or check_problem(check, Case("", "", "", ())))
    return False


def _assertion(item: object) -> Assertion:
    return read_assertions(Fields({"assertions": [item]}, ""))[0]


def _read(entry: Entry, place: str = "a drafted case") -> Case:
    return read_case("", Fields(entry, place), Source(MemoryTree({}), "", Fields({}, place), ""))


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
        options, project, self._workspace = setup.choices.runner, Path(setup.top), Path(setup.workspace)
        self._target = setup.target.name
        self._project = {"project": _describe(setup.new.checkout)} if setup.new.checkout else {}
        self._description = next((each.aim.text for each in descriptions_of(version) if each.id == "description"), "")
        timeout = max(_TIMEOUT, options.timeout or 0)
        if options.draft_command:
            self._call: Call = CommandCall(UserCommand(options.draft_command, project), "--draft-command", timeout)
            self._remedy = 'mend --draft-command, which must print {"cases": [...]}'
        else:
            self._call = structured_call(Site(options, project, self._workspace), "the drafter", timeout)
            self._remedy = "run it again, or check the login with `eval-regression doctor`"

    def request(self, topics: Sequence[Topic], touched: Collection[Topic], count: int) -> dict[str, Any]:
        wanted = {each.id for each in touched}
        rules = [{"id": t.id, "file": t.aim.file, "text": t.aim.text, "touched": t.id in wanted} for t in topics]
        about = {"target": self._target, "description": self._description, **self._project}
        return {**about, "count": count, "rules": rules}

    def draft(
        self, engine: Engine, request: Mapping[str, Any], forecast: Round | None, first: Sequence[Entry] = ()
    ) -> Sequence[Entry] | None:
        """None if the job has stopped. A cached request gives no `forecast`, and does not get the `first` cases."""
        cache = DraftCache(self._workspace, digest(self._call.identity, request))
        if (known := cache.get()) is not None:
            return known
        if forecast:
            engine.announce(forecast)
        try:
            entries = engine.source.call(lambda: self._ask(request))
        except Fault as fault:
            problem = str(fault) if ";" in str(fault) else f"{fault}; {self._remedy}"
            raise NoDrafts(Mask()(f"the drafter failed on {self._target}: {problem}")) from None
        if entries is None:
            return None
        asked = {(each["kind"], each["prompt"]) for each in first}
        cases = (*first, *(each for each in entries if (each.get("kind"), each.get("prompt")) not in asked))
        cache.put(cases)
        return cases

    def _ask(self, request: Mapping[str, Any]) -> tuple[list[Entry], Usage]:
        shown, prompt = request, "for_rules.md"
        cases = _listed({"rule": {"enum": _ids(request, "rules")}, **_CASE}, "rule", "prompt")
        if "parts" in request:
            kind = {"enum": ["side_effect"] if request["refactor"] else ["meant", "side_effect"]}
            change = {"part": {"enum": _ids(request, "parts")}, "what": _TEXT, "kind": kind, "covered_by": _TEXT}
            prompt, cases = "for_edit.md", _listed({**change, **_CASE}, "part", "what", "kind")
            if not isinstance(self._call, CommandCall):
                shown = {**request, "rules": []}  # the files and the parts hold them all
        schema = {"type": "object", "properties": {"cases": cases}, "required": ["cases"]}
        reply, usage = self._call.ask(own_text(__file__, prompt), shown, schema)
        try:
            return Mask()(_usable_entries(reply, request)), usage
        except InputError as error:
            raise UnusableReply(str(error), usage) from None


class NoDrafts(InputError):
    """The drafter failed, or gave nothing usable, on every attempt."""


def _describe(checkout: Checkout) -> dict[str, object]:
    """The code that trials work on, so that drafted tasks fit it. Of a large project, what lies nearest to the top."""
    with Repository(Path(checkout.repository)) as repository:
        tree, own = repository.tree(checkout.commit), {**checkout.edited, **checkout.own}
        paths = sorted(set(tree.paths).difference(checkout.without) | own.keys(), key=lambda p: (p.count("/"), p))
        names = list(filter(_MANIFEST.fullmatch, paths))[:_MANIFESTS]
        manifests = Mask()({path: own[path].content if path in own else tree.text(path) for path in names})
    starts = {path: text[:_MANIFEST_BYTES].decode(errors="replace") for path, text in manifests.items()}
    return {"files": sorted(paths[:_FILES]), "files_left_out": len(paths[_FILES:]), "manifests": starts}
