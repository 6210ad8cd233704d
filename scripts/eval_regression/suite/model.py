"""What every format is read into."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum
from typing import Any

from eval_regression.messages import InputError
from eval_regression.suite import checks
from eval_regression.suite.checks import Check, CommandSucceeds, Regex, ToolOrder, ToolUsed, Triggered
from eval_regression.tree import File, RepoPath

# Users have stored hashes of cases. The first release's fields always count in them, and later ones only when set.
CASE_INPUTS = ("prompt", "fixtures", "depth", "skill", "tests_triggering")
"""These can change what the agent does, so they are in a trial's cache key."""
LATER_CASE_INPUTS: tuple[str, ...] = ("follow_ups", "user", "max_turns", "mocks", "setup")
"""Likewise, but only when they are set. A new input goes here."""

FIRST_FIELDS = {
    "Assertion": ("id", "text", "criteria", "check", "grader", "weight", "anti_pattern"),
    "Contains": ("value",),
    "NotContains": ("value",),
    "Regex": ("pattern", "flags", "count", "target", "path"),
    "CallPattern": ("tool", "input_match"),
    "ToolUsed": ("call", "min", "max"),
    "ToolOrder": ("before", "after"),
    "FileExists": ("path", "exists"),
    "Triggered": ("expected", "skill"),
    "File": ("content", "executable"),
}
"""By class. Never add to these."""


def set_fields(value: Any, always: tuple[str, ...] = ()) -> dict[str, Any]:
    """The fields of a dataclass that are not at their default, and those that `always` count."""
    defaults = {each.name: each.default for each in fields(value)}
    return {name: getattr(value, name) for name in defaults if name in always or getattr(value, name) != defaults[name]}


def hashed(value: Any) -> Any:
    """An assertion, a check or a file, reduced to what its hash covers."""
    return {name: hashed(item) for name, item in _counted(value).items()} if is_dataclass(value) else value


def spelled(value: Any) -> str:
    """The text from which an assertion gets its id when its own text does not tell it from another."""
    if not is_dataclass(value):
        return repr(value)
    return f"{type(value).__name__}({', '.join(f'{name}={spelled(item)}' for name, item in _counted(value).items())})"


def _counted(value: Any) -> dict[str, Any]:
    counted = set_fields(value, FIRST_FIELDS.get(type(value).__name__, ()))
    if "hashed_text" in counted:
        counted["text"] = counted.pop("hashed_text")
    return counted


_FORBIDS = re.compile(r"\b(not|never|no|without|avoids?|refrains?)\b|n['\u2019]t\b", re.IGNORECASE)


@dataclass(frozen=True)
class CaseFolder:
    """What `claude plugin eval` needs to run one case. Every path is a path in the repository."""

    path: str
    files: Mapping[str, File] = field(default_factory=dict)
    """Everything that the case uses: its own folder, the mocks above it, and what its scaffold names in the suite."""
    suite: str = ""
    frontmatter: str = "{}"
    """That of prompt.md, as JSON."""
    plugins: tuple[str, ...] = ()
    """Where `plugins:` points; empty for the skill or plugin around the suite."""
    plugin_files: Mapping[str, File] = field(default_factory=dict)
    """If there are several plugins, their files, since only one of them is the target."""
    scaffold: str | None = None
    model: str | None = None
    timeout_seconds: int = 300
    allowed_tools: tuple[str, ...] = ()


class NoCases(InputError):
    """The suite is blank, or its list of cases is empty."""


class DuplicateId(InputError):
    """Two cases of a suite, or two assertions of a case, share an id."""


class Format(Enum):
    EVALS_JSON = "evals.json"
    SCENARIOS = "scenarios"
    TRIGGERS = "triggers"
    CASE_FOLDERS = "case folders"


class Depth(Enum):
    DECIDE = "decide"
    """The agent stops at its first routing decision."""
    FULL = "full"


@dataclass(frozen=True)
class Assertion:
    id: str
    """Unique in its case. Results join on it."""
    text: str
    """Unique in its case too, because skill-creator's viewer joins on it."""
    criteria: str = ""
    check: Check | None = None
    grader: str | None = None
    """Its type in a case folder, where `claude plugin eval` decides it."""
    weight: float = 1.0
    anti_pattern: bool = False
    """It passes when the agent avoids something, and the text says so."""
    turn: int | None = None
    """The one turn of a conversation that it looks at, from 1."""
    hashed_text: str = ""
    """Stands for the text in hashes and ids, where the first release worded it otherwise."""

    @property
    def kind(self) -> str:
        return self.grader or (self.check.kind if self.check else "judge")

    @property
    def forbids(self) -> bool:
        """Whether doing less can pass it. A trigger test is not one: no denial keeps the agent from the Skill tool."""
        match self.check:
            case checks.NotContains() | checks.FileNotContains() | checks.FileExists(exists=False):
                return True
            case checks.Regex(count=0) | checks.ToolUsed(min=0):
                return True
        return self.check is None and (self.anti_pattern or bool(_FORBIDS.search(self.text)))

    @property
    def label(self) -> str:
        """For people. Its turn tells it from the same check on another turn, so it needs no id for that."""
        return f"Turn {self.turn}: {self.text.removesuffix(f' ({self.id})')}" if self.turn else self.text


@dataclass(frozen=True)
class Fixture:
    """One input file. A folder in the suite becomes a fixture for each file in it."""

    path: str
    """Where it goes in the trial's folder: always a clean relative path."""
    file: File
    declared: str
    """The entry as the suite spells it."""
    source: str | None = None
    """Its path in the repository, unless it is inline."""


@dataclass(frozen=True)
class MockTool:
    server: str
    """As the suite names it, without a plugin's prefix."""
    name: str
    answer: str
    """A template, with `{{input.x}}` and `{{file:path}}`."""
    error: bool = False
    expect: str = "{}"
    """What the input must be like, as JSON."""
    listing: str = "{}"
    """The real tool's description and input schema, as JSON."""
    files: tuple[tuple[str, str], ...] = ()
    """The path and text of each file that the answer may insert."""


@dataclass(frozen=True)
class Aim:
    """The rule, or the change in behaviour, that a case was drafted for."""

    file: RepoPath
    line: int
    text: str
    part: str = ""
    """The id of the part of the edit that it tests, if it was drafted for an edit."""
    meant: bool = False
    """The case asserts the new behaviour."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Case:
    id: str
    name: str
    prompt: str
    assertions: tuple[Assertion, ...]
    expected_output: str = ""
    fixtures: tuple[Fixture, ...] = ()
    missing_fixtures: tuple[str, ...] = ()
    """Entries that do not resolve inside the repository. Such a case is skipped."""
    tags: tuple[str, ...] = ()
    category: str = ""
    depth: Depth = Depth.FULL
    tests_triggering: bool = False
    """The prompt goes as written, to see whether the agent picks the skill by itself."""
    folder: CaseFolder | None = None
    file: str = ""
    skill: str | None = None
    """The skill whose suite this is, as a path in the staged version; None for a plugin's own suite."""
    follow_ups: tuple[str, ...] = ()
    user: str = ""
    """Instead of those, a description of the person, whom a model plays."""
    max_turns: int | None = None
    """How many messages that person may send, the prompt included."""
    mocks: tuple[MockTool, ...] = ()
    setup: tuple[str, ...] = ()
    """Shell commands that prepare the trial's folder, once the fixtures are in it."""
    unhonoured: tuple[str, ...] = ()
    """A sentence for each part that the case runs without, with the remedy. The result lists them as untested."""
    obstacle: str = ""
    """Why the case cannot run at all, with the remedy. It is skipped."""
    owners: tuple[str, ...] = ()
    drafted: bool = False
    aim: Aim | None = None
    """Known for a case that this job drafted. In a suite, the line would go stale."""

    @property
    def is_meant(self) -> bool:
        return bool(self.aim and self.aim.meant)

    @property
    def is_conversation(self) -> bool:
        return bool(self.follow_ups or self.user)

    @property
    def input_files(self) -> dict[str, File]:
        return {fixture.path: fixture.file for fixture in self.fixtures}

    @property
    def check_commands(self) -> tuple[str, ...]:
        checks = (assertion.check for assertion in self.assertions)
        return tuple(dict.fromkeys(check.command for check in checks if isinstance(check, CommandSucceeds)))

    @property
    def checked_paths(self) -> tuple[str, ...]:
        return tuple(sorted({getattr(each.check, "path", "").removeprefix("./") for each in self.assertions} - {""}))

    @property
    def slash_command(self) -> str | None:
        match = re.match(r"/([\w:-]+)(?!\S)", self.prompt)
        return match[1] if match else None

    @property
    def skip_reason(self) -> str:
        if self.obstacle:
            return self.obstacle
        if self.missing_fixtures:
            return f"its fixture {', '.join(self.missing_fixtures)} is not in the repository"
        return "" if self.assertions else "it has no assertion and no expected output"

    @property
    def chooses_a_skill(self) -> bool:
        """Whether the case is about which skill the agent picks, so that every description matters to it."""
        return self.tests_triggering or any(isinstance(each.check, Triggered) for each in self.assertions)

    @property
    def needs_judge(self) -> bool:
        return any(assertion.kind == "judge" for assertion in self.assertions)

    @property
    def needs_calls(self) -> bool:
        checks = [assertion.check for assertion in self.assertions]
        searches_them = any(isinstance(each, Regex) and each.target in ("trace", "mock_calls") for each in checks)
        return searches_them or any(isinstance(each, ToolUsed | ToolOrder | Triggered) for each in checks)

    @property
    def must_not_load(self) -> bool:
        unwanted = (isinstance(each.check, Triggered) and not each.check.expected for each in self.assertions)
        return bool(self.assertions) and all(unwanted) and not self.is_conversation

    @property
    def deciding_skill(self) -> str:
        """The skill whose loading settles every assertion of the case; empty if the rest of the trial matters too."""
        skills = {each.check.skill if isinstance(each.check, Triggered) else None for each in self.assertions}
        return (skills.pop() or "") if len(skills) == 1 and not self.is_conversation else ""


@dataclass(frozen=True)
class Suite:
    path: str
    """The file in the repository or, for case folders, the folder that holds them."""
    format: Format
    cases: tuple[Case, ...]
    skill_name: str | None = None
    subject: str | None = None
    """The skill or plugin that the suite itself points at, as a path in the repository."""
    schema_version: int | None = None
    warnings: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    """Warnings that only `validate` shows."""
    mocks: tuple[MockTool, ...] = ()
    """Those that all of its cases get, and so would a new one."""
