"""One case and its input files, with the aliases that all single-file formats share."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from eval_regression import limits
from eval_regression.files import decoded, split_frontmatter, texts_in
from eval_regression.messages import InputError
from eval_regression.suite import keys
from eval_regression.suite.assertions import distinct, output_assertion, read_assertions, trigger_assertion
from eval_regression.suite.checks import CommandSucceeds, FolderCheck, Regex
from eval_regression.suite.fields import Fields, Remark, as_text, ignored_keys, nearest
from eval_regression.suite.layout import SKILL_FILE, ancestors, enclosing_skill, home_of, placed_subject
from eval_regression.suite.mocks import MockReader
from eval_regression.suite.model import Assertion, Case, Fixture
from eval_regression.tree import File, Tree, inside, is_within, relative

_ABSOLUTE = re.compile(r"/|~[^/]*/|~$|[A-Za-z]:")
_PATH_IN_PROSE = re.compile(r"(?<![\w./:-])[\w.-]*[./][\w./-]*\w")
_INPUT_FOLDERS = ("fixtures", "files", "inputs")
_BYTES_PER_USE = 1024
"""What each use of a file counts for besides its content, so that the limit on bytes bounds their number too."""


class _Entry(NamedTuple):
    path: str
    content: str | None = None
    source: str = ""  # where to copy it from, if not from `path`


class FileStore:
    """The input files of one suite, up to the limit. A file that many cases use is held once."""

    def __init__(self, tree: Tree, suite: str, remedy: str) -> None:
        self._tree, self._suite, self._remedy = tree, suite, remedy
        self._files: dict[str, File] = {}
        self._room = limits.FIXTURE_BYTES

    def file(self, path: str, charge: int = 0) -> File:
        if path not in self._files:
            self._files[path] = self._tree.file(path, limits.FIXTURE_BYTES)
            self._room -= len(self._files[path].content)
        self._room -= charge
        if self._room < 0:
            limit = f"{limits.FIXTURE_BYTES // limits.MIB} MiB"
            raise InputError(f"{self._suite}: the fixtures go over {limit} at {path}; {self._remedy}")
        return self._files[path]


class FixtureReader:
    def __init__(self, tree: Tree, suite: str, declared: str | None, subject: Callable[[], str | None]) -> None:
        self._tree, self._suite, self._subject = tree, suite, subject
        self._folder = posixpath.dirname(suite)
        self._bases = [home_of(tree, suite), self._folder, declared or "", ""]
        self._file = FileStore(tree, suite, "use fewer or smaller files").file

    def read(self, case: Fields, prompt: str) -> tuple[tuple[Fixture, ...], tuple[str, ...]]:
        fixtures: dict[str, Fixture] = {}
        missing, mentions = [], dict(self._mentions(prompt))
        # A bare name in the prompt is not enough: it may as well be that of a file to write.
        for entry in list(_entries(case)) or [_Entry(word) for word in mentions if "/" in word]:
            found = self._resolve(entry)
            # A `.git` folder could make git run commands in the trial's folder.
            if not found or any(not each.path or ".git" in each.path.lower().split("/") for each in found):
                missing.append(entry.source or entry.path)
                continue
            for fixture in found:
                if fixtures.setdefault(fixture.path, fixture).file != fixture.file:
                    raise case.error(f"has two different files for {fixture.path}; rename one")
        if case.section("setup").flag("copy_test_files"):
            fixtures = {each.path: each for each in self._copied(self._folder, "", "copy_test_files")} | fixtures
        if both := [folder for path in sorted(fixtures) for folder in ancestors(path) if folder in fixtures]:
            raise case.error(f"uses {both[0]} as both a file and a folder; rename one")
        for word, source in mentions.items():
            if not any(is_within(each.source or "", source) or each.path.endswith(word) for each in fixtures.values()):
                remark = f'the prompt names {word}, but the agent does not get {source}; add it to "files"'
                case.remarks.append(Remark(remark))
        return tuple(fixtures.values()), tuple(missing)

    def _mentions(self, prompt: str) -> Iterator[tuple[str, str]]:
        for word in dict.fromkeys(_PATH_IN_PROSE.findall(prompt)) if self._input_folders else ():
            source = self._locate(word, [*self._bases, *self._input_folders])
            if source is not None and any(is_within(source, folder) for folder in self._input_folders):
                yield word, source

    def _resolve(self, entry: _Entry) -> list[Fixture]:
        path = _slashed(entry.path)
        if entry.content is None and not entry.source:
            # It keeps the path that the prompt knows it by, less any steps up.
            kept = "/".join(part for part in posixpath.normpath(path).split("/") if part not in (".", ".."))
            return self._copied(self._locate(path, self._places()), kept, entry.path)
        destination = None if _ABSOLUTE.match(path) else inside(path)
        if destination is None:
            return []
        if entry.content is not None:
            return [Fixture(destination, File(entry.content.encode()), entry.path)]
        bases = [self._subject() or self._folder, *self._places()]
        return self._copied(self._locate(_slashed(entry.source), bases), destination, entry.source)

    def _places(self) -> Iterator[str]:
        yield from (*self._bases, *self._input_folders)
        yield self._subject() or ""

    @cached_property
    def _input_folders(self) -> list[str]:
        """Such as `evals/fixtures`, beside the suite or further up in its evals/."""
        holders = dict.fromkeys([self._folder, posixpath.join(self._bases[0], "evals")])
        folders = (posixpath.join(holder, name) for holder in holders for name in _INPUT_FOLDERS)
        return list(filter(self._tree.is_dir, folders))

    def _locate(self, path: str, bases: Iterable[str]) -> str | None:
        if not path or _ABSOLUTE.match(path):
            return None
        places = (inside(posixpath.join(base, path)) for base in bases)
        return next((place for place in places if place is not None and self._tree.resolve(place) is not None), None)

    def _copied(self, source: str | None, destination: str, declared: str) -> list[Fixture]:
        if source is None:
            return []
        if self._tree.is_file(source):
            return [Fixture(destination, self._file(source, _BYTES_PER_USE), declared, source)]
        files = self._tree.unignored(self._tree.walk(source))
        places = {file: posixpath.join(destination, relative(file, source)) for file in files}
        places.pop(self._suite, None)  # it holds the answers
        return [Fixture(place, self._file(file, _BYTES_PER_USE), declared, file) for file, place in places.items()]


def _entries(case: Fields) -> Iterator[_Entry]:
    items = [*case.items("files", "input_files"), *case.section("setup").items("files")]
    for key in ("fixture", "fixtures"):
        # Some suites describe their input here in a form of their own, which then counts as ignored.
        value = case.values.get(key)
        case.asked.update([] if value else [key])
        listed = value if isinstance(value, list) else [value]
        if all(isinstance(item, str) or (isinstance(item, dict) and "path" in item) for item in listed):
            items += case.items(key)
    for number, item in enumerate(items, 1):
        entry = case.part({"path": item} if isinstance(item, str) else item, "a file", f"file {number}")
        if not entry.key("path"):
            raise entry.error('has no path; write a path, or an object with "path" and "content"')
        content = entry.get("content")
        yield _Entry(entry.text("path"), None if content is None else as_text(content), entry.text("source"))


def _slashed(path: str) -> str:
    return path.strip().replace("\\", "/")


_DEFAULT_TURNS = 6


class Source:
    def __init__(self, tree: Tree, path: str, top: Fields, subject: str | None) -> None:
        self.tree, self.path, self.top, self._given = tree, path, top, subject
        self.declared = declared_subject(tree, path, top)
        self.skill_name = declared_name(top)
        self.files = FixtureReader(tree, path, self.declared, lambda: self.subject)
        self.mocks = MockReader(tree, path, top)
        self.remarks: list[tuple[str, str]] = []
        """For `validate`: a case's id, and a sentence about it."""

    @cached_property
    def subject(self) -> str | None:
        """Working it out may take a search of the repository, so it waits until a case needs it."""
        for known in (self._given, enclosing_skill(self.tree, self.path), self.declared):
            if known is not None:
                return known
        return placed_subject(self.tree, self.path, self.skill_name)

    def is_another_skill(self, name: str) -> bool:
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


def declared_subject(tree: Tree, path: str, top: Fields) -> str | None:
    """`skill_path` counts from the project's top, which may be any folder above the suite."""
    declared = top.text("skill_path")
    for base in ancestors(path) if declared else ():
        place = inside(posixpath.join(base, declared))
        if place is not None and (found := tree.resolve(place)) is not None:
            return posixpath.dirname(found) if posixpath.basename(found) == SKILL_FILE else found
    return None


def declared_name(top: Fields) -> str | None:
    has_own_id = top.values.keys() & keys.SCENARIO_LISTS
    name = top.text("skill", "skill_name", "id") if has_own_id else top.text("skill_name", "skill")
    return name or next(iter(texts_in(top.items("skills"))), None)


def skills_named(case: Fields) -> tuple[str, ...]:
    return tuple(name.strip() for key in keys.OWNER for name in texts_in(case.items(key)))


def identify(items: Sequence[object], path: str, prefix: str = "") -> list[tuple[str, Fields]]:
    """Pair each case with its id: its own, else its name, else its position from 1."""
    if len(items) > limits.CASES:
        raise InputError(f"{path}: has more than {limits.CASES:,} cases; split it")
    cases = [Fields.of(item, f"{path}: the case at position {n}") for n, item in enumerate(items, 1)]
    labels = [(_own_id(case), case.text(*keys.NAME).strip()) for case in cases]
    uses = Counter(id_ or name for id_, name in labels)
    identified = []
    for position, (case, (id_, name)) in enumerate(zip(cases, labels, strict=True), 1):
        by_position = f"{prefix}{position}" if f"{prefix}{position}" not in uses else f"position-{position}"
        chosen = id_ or (name if name and uses[name] == 1 else by_position)
        identified.append((chosen, replace(case, place=f"{path}: case {chosen}")))
    return identified


def _own_id(case: Fields) -> str:
    """Some exporters write the number 1 as 1.0."""
    id_ = case.text(*keys.ID).strip()
    return id_.removesuffix(".0") if any(isinstance(case.values.get(key), float) for key in keys.ID) else id_


def read_case(id_: str, fields: Fields, source: Source) -> Case:
    """Every key that has not been read by the end of this counts as ignored."""
    (prompt, *follow_ups), turns = _script(fields)
    if not prompt.strip():
        typo = nearest("prompt", map(str, fields.values.keys() - {"prompt"}))
        raise fields.error("has no prompt; " + (f'rename "{typo}" to "prompt"' if typo else 'add "prompt"'))
    expected_output, user = (_prose(fields, names) for names in (keys.OUTPUT, keys.USER))
    if user and follow_ups:
        problem = f'has both further messages and "{fields.key(*keys.USER)}"'
        raise fields.error(f"{problem}; keep the messages or the person, not both")
    assertions = read_assertions(fields)
    assertions += [replace(each, turn=turn) for turn, entry in turns.items() for each in read_assertions(entry)]
    if expected_output and all(assertion.anti_pattern for assertion in assertions):
        assertions.insert(0, output_assertion(expected_output))
    should_trigger, stays_out = fields.flag(*keys.TRIGGER), _is_not_for_this_skill(fields, source)
    if should_trigger is not None or (stays_out and not assertions):
        assertions.append(trigger_assertion(bool(should_trigger)))
    fixtures, missing = source.files.read(fields, prompt)
    most = (fields.count("max_turns") or _DEFAULT_TURNS) if user else None
    case = Case(
        id=id_,
        name=fields.text(*keys.NAME).strip() or id_,
        prompt=prompt,
        assertions=tuple(each for each in distinct(assertions) if _fits(each, most or 1 + len(follow_ups), fields)),
        expected_output=expected_output,
        fixtures=fixtures,
        missing_fixtures=missing,
        tags=tuple(dict.fromkeys(tag for key in keys.TAG for tag in fields.texts(key))),
        category=", ".join(fields.texts("category")),
        tests_triggering=should_trigger is not None or stays_out,
        file=source.path,
        follow_ups=tuple(follow_ups),
        user=user,
        max_turns=most,
        setup=_setup(fields),
        mocks=source.mocks.of_case(fields),
        owners=skills_named(fields),
        drafted=fields.get("drafted") is True,
    )
    remarks = dict.fromkeys(ignored_keys(fields))
    source.remarks += [(id_, each.sentence) for each in remarks if not each.matters]
    unhonoured = tuple(each.sentence for each in remarks if each.matters)
    return replace(case, unhonoured=unhonoured) if unhonoured else case


def _prose(case: Fields, names: Sequence[str]) -> str:
    key = case.key(*names)
    return as_text(case.values[key]).strip() if key else ""


def _is_not_for_this_skill(fields: Fields, source: Source) -> bool:
    names = texts_in(fields.items("expected_skill"))
    is_anothers = bool(names) and all(map(source.is_another_skill, names))
    return fields.flag("expect_activation") is False or fields.get("expected_skill", "") is None or is_anothers


def _script(case: Fields) -> tuple[list[str], dict[int, Fields]]:
    """The user's messages from the prompt on, and by number the listed turns, which may hold assertions."""
    prompt = case.text(*keys.PROMPT)
    listed = next((key for key in keys.SCRIPT if isinstance(case.values.get(key), list) and case.key(key)), None)
    further = case.key(*keys.FOLLOW_UP)
    if listed and further:
        raise case.error(f'has both "{listed}" and "{further}"; list all further messages in one of them')
    own = []
    for number, item in enumerate(case.items(key) if (key := listed or further) else (), 1):
        item = item if isinstance(item, dict | list) else {"text": item}
        entry = case.part(item, "a turn", f'item {number} of "{key}"')
        role = entry.text("role").lower()
        if role in ("user", "human") or (not role and entry.values.keys() & keys.MESSAGE):
            own.append(entry)
            entry.used.add("turn")
        else:  # such as the agent's own line, which a live session cannot be made to say
            case.miss("only the user's messages are sent; remove the other entries from its conversation")
            entry.used.update(entry.values)
    messages = [_message(entry) for entry in own]
    if not (listed and messages) or prompt.strip() not in ("", messages[0].strip()):
        messages.insert(0, prompt)
    return messages, dict(enumerate(own, len(messages) - len(own) + 1))


def _message(entry: Fields) -> str:
    if (key := entry.key(*keys.MESSAGE)) and isinstance(entry.values[key], bool):
        raise entry.error("is true or false instead of a message; put the word in quotes")
    if not (message := entry.text(*keys.MESSAGE)).strip():
        raise entry.error("has no message; write what the user says, as text")
    return message


def _fits(assertion: Assertion, turns: int, case: Fields) -> bool:
    """An assertion about a turn that can never come, or that no turn can decide, is left out and named."""
    check, turn = assertion.check, assertion.turn
    at_the_end = isinstance(check, FolderCheck) or (isinstance(check, Regex) and check.target != "last_message")
    if turn and turn > turns:
        problem = f'looks at turn {turn}, but the case has at most {turns}; lower "turn" or add a turn'
    elif turn and at_the_end and turns > 1:
        problem = 'can only be checked when the conversation is over; remove "turn", or check that turn with tool_used'
    else:
        return True
    case.miss(f"assertion {assertion.id} {problem}")
    return False


def _setup(case: Fields) -> tuple[str, ...]:
    """A list of commands, or an object with `commands`. People also write prose there, which no shell may get."""
    if (key := case.key("setup", "setup_commands")) is None:
        return ()
    if isinstance(given := case.values[key], dict):
        case, key = case.section(key), "commands"
    elif key == "setup" and not (isinstance(given, list) and all(isinstance(item, str) for item in given)):
        case.miss('its "setup" is not carried out; list shell commands there, or give the input as "files"')
        return ()
    commands = tuple(command for command in case.texts(key) if command.strip())
    if any("\0" in command for command in commands):
        raise case.error("has a NUL character in a command; remove it")
    return commands


def without_commands(case: Case) -> Case:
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
