"""A parsed suite: its keys, of which the first in each list is ours, and access whose errors name the place."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any

from eval_regression.errors import InputError
from eval_regression.files import parse_json, parse_yaml
from eval_regression.suite.model import NoCases
from eval_regression.text import one_line
from eval_regression.tree import Tree

LIST_KEYS = ("evals", "cases", "tests", "test_cases")
QUERY_LIST_KEYS = ("queries", "triggers", "trigger_evals", "eval_set")
PROMPT_KEYS = ("prompt", "question", "query", "input", "task")
OUTPUT_KEYS = ("expected_output", "ground_truth", "expected")
TRIGGER_KEYS = ("should_trigger", "shouldTrigger")
WANTED_KEYS = (
    "assertions",
    "expectations",
    "checks",
    "expected_behavior",
    "expected_behaviors",
    "expected_behaviour",
    "rubric",
)
UNWANTED_KEYS = ("anti_patterns", "must_not")
OWNER_KEYS = ("skill", "skill_name", "skills")
RESULT_KEYS = frozenset({"trigger_rate", "triggered", "pass", "passed", "score", "response", "actual_output"})
"""A case with one of these is the record of a run."""
ID_KEYS = ("id", "eval_id")
NAME_KEYS = ("name", "eval_name", "title")
TAG_KEYS = ("tags", "case_set", "category", "difficulty", "behavioral_categories", "integrated_scenarios")
LABEL_KEYS = frozenset({*ID_KEYS, *NAME_KEYS, *TAG_KEYS, *OWNER_KEYS})
"""These change neither what the agent does nor how it is graded."""

FOLLOW_UP_KEYS = (
    *("follow_ups", "follow_up", "followups", "followup", "followUps", "follow_up_prompts", "follow_up_prompt"),
    *("followup_prompts", "follow_up_messages", "user_replies", "user_responses"),
)
SCRIPT_KEYS = ("turns", "messages", "conversation", "user_turns", "user_messages")
"""These may list the prompt too."""
USER_KEYS = ("user", "simulated_user")

TEXT_KEYS = frozenset(
    {*PROMPT_KEYS, *OUTPUT_KEYS, *FOLLOW_UP_KEYS, *SCRIPT_KEYS, "value", "phrase", "pattern", "path", "content"}
)
"""What stands under these is text, even if it looks like a number or a switch."""


_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Fields:
    """One object. Where a getter takes several keys they are aliases, and the first with a value is read."""

    values: Mapping[str, Any]
    place: str
    """Such as `evals/evals.json: case 3`."""
    asked: set[str] = field(default_factory=set, compare=False)
    """The keys that a getter has looked for. Reading `values` directly leaves no such trace."""
    used: set[str] = field(default_factory=set, compare=False)
    parts: list[tuple[str, "Fields"]] = field(default_factory=list, compare=False)
    """The objects inside it that were read, each with the words for it."""
    remarks: list[str] = field(default_factory=list, compare=False)
    """What else `validate` should say about it."""

    @staticmethod
    def of(value: object, place: str) -> "Fields":
        if not isinstance(value, dict):
            raise InputError(f"{place} is {shown(value)}; write it as an object with named fields")
        return Fields(value, place)

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place} {problem}")

    def key(self, *keys: str) -> str | None:
        """The first of the keys that has a value."""
        self.asked.update(keys)
        key = next((key for key in keys if self.values.get(key) not in (None, "", [])), None)
        self.used.update([key] if key else ())
        return key

    def get(self, key: str, default: Any = None) -> Any:
        """The value as it is."""
        self.key(key)
        return self.values.get(key, default)

    def watched(self, **overrides: object) -> Mapping[str, Any]:
        """The values, for code that reads a plain mapping with `get`."""
        return _Watched(self, {**self.values, **overrides})

    def part(self, value: object, name: str, place: str) -> "Fields":
        """An object inside this one, such as "an assertion"."""
        self.parts.append((name, Fields.of(value, f"{self.place}, {place}")))
        return self.parts[-1][1]

    def section(self, key: str) -> "Fields":
        """The object under a key; an empty one if something else is there."""
        if not isinstance(self.values.get(key), dict):
            self.asked.add(key)
            return Fields({}, self.place)
        name = f'"{key}"'
        return next((part for known, part in self.parts if known == name), None) or self.part(self.get(key), name, name)

    def text(self, *keys: str) -> str:
        key = self.key(*keys)
        return "" if key is None else self._scalar(key, self.values[key])

    def items(self, *keys: str) -> list[Any]:
        """A list. A lone value is a list of one."""
        key = self.key(*keys)
        value = [] if key is None else self.values[key]
        return value if isinstance(value, list) else [value]

    def texts(self, key: str) -> list[str]:
        return [self._scalar(key, item) for item in self.items(key)]

    def flag(self, *keys: str) -> bool | None:
        key = self.key(*keys)
        if key is None:
            return None
        word = self.text(key).strip().lower()
        if word not in _BOOLEANS:
            raise self.error(f'has {shown(self.values[key])} as "{key}"; write true or false')
        return _BOOLEANS[word]

    def count(self, key: str) -> int | None:
        """A whole number from 1."""
        word = self.text(key).strip().removesuffix(".0")
        if word and not (word.isdecimal() and len(word) < 10 and int(word) > 0):
            raise self.error(f'has {shown(self.values[key])} as "{key}"; write a whole number from 1')
        return int(word) if word else None

    def _scalar(self, key: str, value: object) -> str:
        if not isinstance(value, str | int | float | date):
            raise self.error(f'has {shown(value)} as "{key}"; write it as text')
        return as_text(str(value))


class _Watched(dict[str, Any]):
    def __init__(self, fields: Fields, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self._fields = fields

    def get(self, key: str, default: Any = None) -> Any:
        self._fields.key(key)
        return super().get(key, default)


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON. Half an escaped emoji could not be saved, so it is replaced."""
    text = value if isinstance(value, str) else _json(value)
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def shown(value: object) -> str:
    """A value, cut short for a message."""
    return one_line(_json(value), 60)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


DATA_SUFFIXES = (".json", ".yaml", ".yml")


def read_top(tree: Tree, path: str) -> Fields:
    """The file's top-level object. A bare list is the list of cases."""
    data = tree.read(path)
    parse = partial(parse_yaml, texts=TEXT_KEYS) if path.lower().endswith((".yaml", ".yml")) else parse_json
    document = None if re.fullmatch(rb"(\xef\xbb\xbf)?\s*", data) else parse(data, path, unique_keys=True)
    if document in (None, {}):
        raise NoCases(f"{path}: is empty; add a case with a prompt and an assertion")
    return Fields.of({"evals": document} if isinstance(document, list) else document, f"{path}: the top level")
