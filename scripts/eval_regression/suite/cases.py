"""One case, with the aliases that all single-file formats share."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from eval_regression import limits
from eval_regression.errors import InputError
from eval_regression.files import decoded, split_frontmatter
from eval_regression.suite.assertions import distinct, output_assertion, read_assertions, trigger_assertion
from eval_regression.suite.checks import CommandSucceeds, FileContains, FileExists, Regex
from eval_regression.suite.fields import (
    FOLLOW_UP_KEYS,
    ID_KEYS,
    LIST_KEYS,
    NAME_KEYS,
    OUTPUT_KEYS,
    OWNER_KEYS,
    PROMPT_KEYS,
    QUERY_LIST_KEYS,
    SCRIPT_KEYS,
    TAG_KEYS,
    TRIGGER_KEYS,
    USER_KEYS,
    WANTED_KEYS,
    Fields,
    as_text,
)
from eval_regression.suite.fixtures import FixtureReader
from eval_regression.suite.ignored import ignored_keys, nearest
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.suite.mocks import MockReader
from eval_regression.suite.model import Assertion, Case, DuplicateId, NoCases
from eval_regression.suite.subjects import declared_name, declared_subject, enclosing_skill, placed_subject
from eval_regression.tree import Tree


class Source:
    def __init__(self, tree: Tree, path: str, top: Fields, subject: str | None) -> None:
        self.tree, self.path, self.top = tree, path, top
        self.declared = declared_subject(tree, path, top)
        self.skill_name = declared_name(top)
        self.files = FixtureReader(tree, path, self.declared, lambda: self.subject)
        self.mocks = MockReader(tree, path, top)
        self.remarks: list[tuple[str, str]] = []
        """For `validate`: a case's id, and a sentence about it."""
        self._given = subject

    @cached_property
    def subject(self) -> str | None:
        """Working it out may take a search of the repository, so it waits until a case needs it."""
        for known in (self._given, enclosing_skill(self.tree, self.path), self.declared):
            if known is not None:
                return known
        return placed_subject(self.tree, self.path, self.skill_name)

    def is_another_skill(self, name: str) -> bool:
        """Whether this is a skill's suite, and the name is not that skill's."""
        bare = name.strip().removeprefix("/").rpartition(":")[2]
        return bare != self.skill_name and bool(self._names) and bare not in self._names

    @cached_property
    def _names(self) -> set[str]:
        file = posixpath.join(self.subject or "", SKILL_FILE)
        if self.subject is None or not self.tree.is_file(file):
            return set()
        header, _ = split_frontmatter(decoded(self.tree.read(file)))
        written = re.findall(r"^name:[ \t\"']*([^\s\"']+)", header, re.MULTILINE)
        return {posixpath.basename(self.subject), *written} - {""}


def with_setup(case: Case, fields: Fields) -> Case:
    """A list of commands, or an object with `commands`. People also write prose there, which no shell may get."""
    key = fields.key("setup", "setup_commands")
    if key is None:
        return case
    given = fields.values[key]
    if isinstance(given, dict):
        fields, key = fields.section(key), "commands"
    elif key == "setup" and not (isinstance(given, list) and all(isinstance(item, str) for item in given)):
        problem = 'its "setup" is not carried out; list shell commands there, or give the input as "files"'
        return replace(case, unhonoured=(*case.unhonoured, problem))
    commands = tuple(command for command in fields.texts(key) if command.strip())
    if any("\0" in command for command in commands):
        raise fields.error("has a NUL character in a command; remove it")
    return replace(case, setup=commands)


def without_commands(case: Case) -> Case:
    """The case as it runs without --scaffold."""
    remedy = f"read them in {case.file}, then pass --scaffold"
    if case.setup:
        return replace(case, obstacle=case.obstacle or f"it has set-up commands, which run as you; {remedy}")
    if not case.check_commands:
        return case
    others = tuple(each for each in case.assertions if not isinstance(each.check, CommandSucceeds))
    if not others:
        return replace(case, obstacle=case.obstacle or f"all of its checks are commands, which run as you; {remedy}")
    commands = ", ".join(f"`{command}`" for command in case.check_commands)
    problem = f"its command_succeeds checks ({commands}) would run as you; {remedy}"
    return replace(case, assertions=others, unhonoured=(*case.unhonoured, problem))


_MESSAGE_KEYS = ("prompt", "content", "message", "user", "user_message", "text", "input", "query")
_DEFAULT_TURNS = 6


@dataclass(frozen=True)
class Script:
    """The messages that the suite spells out."""

    messages: tuple[str, ...]
    """From the prompt on."""
    graded: tuple[tuple[int, Fields], ...] = ()
    """The turns written as objects, which may hold assertions of their own, with their numbers."""
    has_other_entries: bool = False
    """Such as the agent's own lines, which a live session cannot be made to say."""


def read_script(case: Fields, prompt: str) -> Script:
    listed = next((key for key in SCRIPT_KEYS if isinstance(case.values.get(key), list) and case.key(key)), None)
    further = case.key(*FOLLOW_UP_KEYS)
    if listed and further:
        raise case.error(f'has both "{listed}" and "{further}"; list all further messages in one of them')
    entries = list(_entries(case, listed or further))
    own = [entry for entry in entries if _is_the_users(entry)]
    for entry in entries:
        entry.used.update(("turn",) if _is_the_users(entry) else entry.values)  # the others are reported as a whole
    messages = [_message(entry) for entry in own]
    if not listed or (prompt.strip() and [each.strip() for each in messages[:1]] != [prompt.strip()]):
        messages.insert(0, prompt)
    graded = tuple(enumerate(own, len(messages) - len(own) + 1))
    return Script(tuple(messages or [prompt]), graded, has_other_entries=len(own) < len(entries))


def with_conversation(case: Case, fields: Fields, script: Script) -> Case:
    """Assertions about a turn that can never come, or that no turn can decide, are left out and named."""
    key = fields.key(*USER_KEYS)
    user = as_text(fields.values[key]).strip() if key else ""
    if user and script.messages[1:]:
        raise fields.error(f'has both further messages and "{key}"; keep the messages or the person, not both')
    most = (fields.count("max_turns") or _DEFAULT_TURNS) if user else None
    problems = {each: _problem(each, most or len(script.messages)) for each in case.assertions}
    unhonoured = [f"assertion {each.id} {problem}" for each, problem in problems.items() if problem]
    if script.has_other_entries:
        unhonoured.append("only the user's messages are sent; remove the other entries from its conversation")
    return replace(
        case,
        follow_ups=script.messages[1:],
        user=user,
        max_turns=most,
        assertions=tuple(each for each, problem in problems.items() if not problem),
        unhonoured=(*case.unhonoured, *unhonoured),
    )


def _entries(case: Fields, key: str | None) -> Iterator[Fields]:
    for number, item in enumerate(case.items(key) if key else (), 1):
        entry = item if isinstance(item, dict | list) else {"text": item}
        yield case.part(entry, "a turn", f'item {number} of "{key}"')


def _is_the_users(entry: Fields) -> bool:
    role = entry.text("role").lower()
    return role in ("user", "human") if role else any(key in entry.values for key in _MESSAGE_KEYS)


def _message(entry: Fields) -> str:
    key = entry.key(*_MESSAGE_KEYS)
    if key and isinstance(entry.values[key], bool):
        raise entry.error("is true or false instead of a message; put the word in quotes")
    message = entry.text(*_MESSAGE_KEYS)
    if not message.strip():
        raise entry.error("has no message; write what the user says, as text")
    return message


def _problem(assertion: Assertion, turns: int) -> str | None:
    check = assertion.check
    if assertion.turn is None:
        return None
    if assertion.turn > turns:
        return f'looks at turn {assertion.turn}, but the case has at most {turns}; lower "turn" or add a turn'
    at_the_end = isinstance(check, FileExists | FileContains | CommandSucceeds) or (
        isinstance(check, Regex) and check.target != "last_message"
    )
    if at_the_end and turns > 1:
        return 'can only be checked when the conversation is over; remove "turn", or check that turn with tool_used'
    return None


_NOT_TO_RUN = re.compile(r"disabled|skip|retired|archive|draft|todo|example|result|baseline|history|^[_$#/]")
_READ_ELSEWHERE = ("scenarios", "quality_evals", "checks")


def case_lists(top: Fields) -> dict[str, list[object]]:
    """A file's cases by the key that lists them, the usual keys first and as one. The file may itself be a case."""
    if top.key(*LIST_KEYS):
        usual = [item for key in LIST_KEYS for item in top.items(key)]
    elif is_one_case(top):
        return {"": [top.values]}
    else:
        usual = top.items("checks")
    return ({"": usual} if usual else {}) | {key: top.items(key) for key in _other_lists(top)}


def is_one_case(top: Fields) -> bool:
    return not top.key(*LIST_KEYS) and top.key(*PROMPT_KEYS) is not None


def case_list(top: Fields) -> list[object]:
    return [item for items in case_lists(top).values() for item in items]


def _other_lists(top: Fields) -> list[str]:
    """The keys, such as `agent_evals`, that list prompts with something to grade."""

    def is_case(item: object) -> bool:
        return isinstance(item, dict) and all(item.keys() & keys for keys in (PROMPT_KEYS, WANTED_KEYS + OUTPUT_KEYS))

    known = (*LIST_KEYS, *_READ_ELSEWHERE, *QUERY_LIST_KEYS)
    lists = {key: value for key, value in top.values.items() if isinstance(key, str) and isinstance(value, list)}
    return [key for key in lists if key not in known and not _NOT_TO_RUN.search(key) and any(map(is_case, lists[key]))]


def skills_named(case: Fields) -> tuple[str, ...]:
    """The skills that a case says it is for."""
    return tuple(name.strip() for key in OWNER_KEYS for name in case.items(key) if isinstance(name, str))


def identify(items: Sequence[object], path: str, prefix: str = "") -> list[tuple[str, Fields]]:
    """Pair each case with its id: its own, else its name, else its position from 1."""
    if len(items) > limits.CASES:
        raise InputError(f"{path}: has more than {limits.CASES:,} cases; split it")
    cases = [Fields.of(item, f"{path}: the case at position {n}") for n, item in enumerate(items, 1)]
    ids = [_own_id(case) for case in cases]
    names = [case.text(*NAME_KEYS).strip() for case in cases]
    uses = Counter(id_ or name for id_, name in zip(ids, names, strict=True))
    identified = []
    for position, (case, id_, name) in enumerate(zip(cases, ids, names, strict=True), 1):
        by_position = f"{prefix}{position}" if f"{prefix}{position}" not in uses else f"position-{position}"
        chosen = id_ or (name if name and uses[name] == 1 else by_position)
        identified.append((chosen, replace(case, place=f"{path}: case {chosen}")))
    return identified


def _own_id(case: Fields) -> str:
    """Some exporters write the number 1 as 1.0."""
    id_ = case.text(*ID_KEYS).strip()
    return id_.removesuffix(".0") if any(isinstance(case.values.get(key), float) for key in ID_KEYS) else id_


def read_case(id_: str, fields: Fields, source: Source) -> Case:
    """Every key that has not been read by the end of this counts as ignored."""
    script = read_script(fields, fields.text(*PROMPT_KEYS))
    prompt = script.messages[0]
    if not prompt.strip():
        typo = nearest("prompt", map(str, fields.values.keys() - {"prompt"}))
        raise fields.error("has no prompt; " + (f'rename "{typo}" to "prompt"' if typo else 'add "prompt"'))
    output_key = fields.key(*OUTPUT_KEYS)
    expected_output = as_text(fields.values[output_key]).strip() if output_key else ""
    assertions = read_assertions(fields)
    assertions += [replace(each, turn=turn) for turn, entry in script.graded for each in read_assertions(entry)]
    if expected_output and all(assertion.anti_pattern for assertion in assertions):
        assertions.insert(0, output_assertion(expected_output))
    should_trigger = fields.flag(*TRIGGER_KEYS)
    stays_out = _is_not_for_this_skill(fields, source)
    if should_trigger is not None or (stays_out and not assertions):
        assertions.append(trigger_assertion(bool(should_trigger)))
    fixtures, missing = source.files.read(fields, prompt)
    case = Case(
        id=id_,
        name=fields.text(*NAME_KEYS).strip() or id_,
        prompt=prompt,
        assertions=distinct(assertions),
        expected_output=expected_output,
        fixtures=fixtures,
        missing_fixtures=missing,
        tags=tuple(dict.fromkeys(tag for key in TAG_KEYS for tag in fields.texts(key))),
        category=", ".join(fields.texts("category")),
        tests_triggering=should_trigger is not None or stays_out,
        file=source.path,
        owners=skills_named(fields),
        drafted=fields.get("drafted") is True,
    )
    case = source.mocks.add_to(with_setup(with_conversation(case, fields, script), fields), fields)
    return _with_ignored(case, fields, source)


def _is_not_for_this_skill(fields: Fields, source: Source) -> bool:
    expected = fields.get("expected_skill", "")
    names = [name for name in fields.items("expected_skill") if isinstance(name, str)]
    is_anothers = bool(names) and all(map(source.is_another_skill, names))
    return fields.flag("expect_activation") is False or expected is None or is_anothers


def _with_ignored(case: Case, fields: Fields, source: Source) -> Case:
    ignored = dict.fromkeys(ignored_keys(fields))
    source.remarks += [(case.id, each.sentence) for each in ignored if not each.matters]
    unhonoured = tuple(each.sentence for each in ignored if each.matters)
    return replace(case, unhonoured=case.unhonoured + unhonoured) if unhonoured else case


def checked(cases: Sequence[Case], path: str) -> tuple[Case, ...]:
    """The cases of a suite, once it is sure that there are some and that their ids differ."""
    if not cases:
        raise NoCases(f"{path}: has no cases; add one with a prompt and an assertion")
    if odd := next((case.id for case in cases if "\0" in case.id), None):
        raise InputError(f"{path}: the id {odd!r} holds a NUL character; remove it")
    [(id_, uses)] = Counter(case.id for case in cases).most_common(1)
    if uses > 1:
        raise DuplicateId(f"{path}: {uses} cases have the id {id_!r}; give each its own")
    return tuple(cases)
