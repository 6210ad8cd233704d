"""What cases are drafted about, and a drafter's reply, cut down to what is safe to run and read as cases."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from eval_regression.codec import digest
from eval_regression.edit.rules import Rule, single_rules
from eval_regression.errors import InputError
from eval_regression.selection.growing import name_for
from eval_regression.selection.setup import Setup
from eval_regression.selection.suites import bound
from eval_regression.suite import keys
from eval_regression.suite.appending import Entry
from eval_regression.suite.assertions import read_assertions
from eval_regression.suite.cases import Source, read_case
from eval_regression.suite.checks import CommandSucceeds
from eval_regression.suite.fields import Fields, shown
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.suite.lint import check_problem
from eval_regression.suite.model import Aim, Assertion, Case
from eval_regression.text import one_line
from eval_regression.tree import MemoryTree, inside, is_within
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.manifests import skills_of
from eval_regression.versions.version import Version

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
    for folder, content in skills_of(version).items():
        setting = read_frontmatter(content).settings.get(_DESCRIPTION)
        if not version.form and version.target in ("", folder) and setting and setting.value:
            id_ = _DESCRIPTION if folder == version.target else f"{_DESCRIPTION}:{folder}"
            rule = Rule(posixpath.join(folder, SKILL_FILE), setting.line, setting.line, setting.value)
            yield _topic(version, id_, rule)


def _topic(version: Version, id_: str, rule: Rule) -> Topic:
    holders = [folder for folder in skills_of(version) if is_within(rule.path, folder)]
    skill = version.target or max(holders, key=len, default=None)
    return Topic(id_, rule, Aim(version.repository_path(rule.path), rule.start, rule.text), skill)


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


def ids(request: Mapping[str, Any], listing: str) -> list[str]:
    return [each["id"] for each in request.get(listing, ())]


def usable_entries(reply: object, request: Mapping[str, Any]) -> list[Entry]:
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


def fairly_chosen(drafts: Iterable[Draft], first: Collection[Topic], most: int) -> list[Draft]:
    """Each of the `first` topics gets a case before any gets two, and all of theirs come before the others'."""
    seen: Counter[str] = Counter()
    ranks = {}
    for draft in {draft.id: draft for draft in drafts}.values():
        seen[draft.topic.id] += 1
        ranks[draft.id] = (draft.topic not in first, seen[draft.topic.id]), draft
    return [draft for _, draft in sorted(ranks.values(), key=lambda ranked: ranked[0])][:most]


def drafts_of(entries: Iterable[Entry], topics: Sequence[Topic]) -> list[Draft]:
    """Those that are about one of the topics."""
    by_id = {topic.id: topic for topic in topics}
    return [Draft(by_id[entry["rule"]], entry) for entry in entries if entry["rule"] in by_id]


def _cleaned(case: Fields, request: Mapping[str, Any]) -> Entry:
    subject = "part" if "parts" in request and (case.key("part") or not case.key("rule")) else "rule"
    if case.text(subject) not in ids(request, f"{subject}s"):
        raise case.error(f'has {shown(case.values.get(subject))} as "{subject}", which is not the id of a {subject}')
    if subject == "rule":
        return {"rule": case.text("rule"), **_runnable(case)}
    kind = "meant" if case.text("kind") == "meant" else "side_effect"
    change = {"part": case.text("part"), "kind": kind, "what": one_line(case.text("what") or case.text("prompt"), 300)}
    if case.text("covered_by") in ids(request, "assertions"):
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
    """It runs no command, and it can both pass and fail."""
    with suppress(InputError):
        check = _assertion(item).check
        return not (isinstance(check, CommandSucceeds) or check_problem(check, Case("", "", "", ())))
    return False


def _assertion(item: object) -> Assertion:
    return read_assertions(Fields({"assertions": [item]}, ""))[0]


def _read(entry: Entry, place: str = "a drafted case") -> Case:
    return read_case("", Fields(entry, place), Source(MemoryTree({}), "", Fields({}, place), ""))
