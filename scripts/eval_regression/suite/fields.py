"""A parsed suite: access whose errors name the place, and what to say about the keys that no reader asked for."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

from eval_regression.collecting import by_key
from eval_regression.files import parse_json, parse_text, parse_yaml, split_frontmatter
from eval_regression.messages import InputError, one_line, some
from eval_regression.suite.keys import LABEL, TEXT
from eval_regression.suite.layout import is_yaml
from eval_regression.suite.model import NoCases
from eval_regression.tree import Tree

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Remark(NamedTuple):
    sentence: str
    matters: bool = False
    """The case does less than its author meant. Other remarks are only for `validate`."""


@dataclass(frozen=True)
class Fields:
    """One object, which remembers the keys that were read. Several keys are aliases: the first with a value counts."""

    values: Mapping[str, Any]
    place: str
    """Such as `evals/evals.json: case 3`."""
    asked: set[str] = field(default_factory=set, compare=False)
    """The keys that a getter has looked for. Reading `values` directly leaves no such trace."""
    used: set[str] = field(default_factory=set, compare=False)
    parts: list[tuple[str, "Fields"]] = field(default_factory=list, compare=False)
    """The objects inside it that were read, each with the words for it."""
    remarks: list[Remark] = field(default_factory=list, compare=False)

    @staticmethod
    def of(value: object, place: str) -> "Fields":
        if not isinstance(value, dict):
            raise InputError(f"{place} is {shown(value)}; write it as an object with named fields")
        return Fields(value, place)

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place} {problem}")

    def key(self, *keys: str) -> str | None:
        self.asked.update(keys)
        key = next((key for key in keys if self.values.get(key) not in (None, "", [])), None)
        self.used.update([key] if key else ())
        return key

    def get(self, key: str, default: Any = None) -> Any:
        self.key(key)
        return self.values.get(key, default)

    def having(self, **values: object) -> "Fields":
        """The same object with some values replaced. What is read from it counts as read from this one."""
        return replace(self, values={**self.values, **values})

    def part(self, value: object, name: str, place: str) -> "Fields":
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
        word = self.text(key).strip().removesuffix(".0")
        if word and not (word.isdecimal() and len(word) < 10 and int(word) > 0):
            raise self.error(f'has {shown(self.values[key])} as "{key}"; write a whole number from 1')
        return int(word) if word else None

    def weight(self) -> float:
        weight = self.get("weight", 1)
        if type(weight) not in (int, float) or not 0 < weight < 1e9:
            raise self.error(f'has {shown(weight)} as "weight"; write a number above 0')
        return float(weight)

    def miss(self, sentence: str) -> None:
        """Note a part that the case runs without, with the remedy."""
        self.remarks.append(Remark(sentence, matters=True))

    def _scalar(self, key: str, value: object) -> str:
        if not isinstance(value, str | int | float | date):
            raise self.error(f'has {shown(value)} as "{key}"; write it as text')
        return as_text(str(value))


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON. Half an escaped emoji could not be saved, so it is replaced."""
    text = value if isinstance(value, str) else _json(value)
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def shown(value: object) -> str:
    return one_line(_json(value), 60)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


def read_top(tree: Tree, path: str) -> Fields:
    """The file's top-level object. A bare list is the list of cases."""
    data = tree.read(path)
    parse = partial(parse_yaml, texts=TEXT) if is_yaml(path) else parse_json
    document = None if re.fullmatch(rb"(\xef\xbb\xbf)?\s*", data) else parse(data, path, unique_keys=True)
    if document in (None, {}):
        raise NoCases(f"{path}: is empty; add a case with a prompt and an assertion")
    return Fields.of({"evals": document} if isinstance(document, list) else document, f"{path}: the top level")


_NOTE = re.compile(
    r"^([_$#/]|x[-_]|num_|total_)|(^|[-_ ])(notes?|comments?|description|rationale|purpose|why|reason|summary|todo"
    r"|author|licen[cs]e|version|source|links?|url|refs?|references?|issue|ticket|date|created|updated|at|meta|metadata"
    r"|priority|severity|labels?|title|name|id|scope|status|result|passed|evidence|rule|drafted"
    r"|tests_change|last_eval|pass_rate|plugin_dir|(eval|grader)_type)$|^type$"
)
_EXPECTS = re.compile(r"^(expect|require|forbid|reject|must|should|allowed|acceptable|max_)|assert|criteri|grader")
_SHAPES_THE_RUN = re.compile(
    r"(^|_)(scaffold|set_?up|before|hooks?|scripts?|commands?|env|environment|system|context|history|messages|turns?"
    r"|conversation|follow_?ups?|prompts?|inputs?|vars|files?|fixtures?|attachments?|images?|repo|repository|workspace|cwd|workdir"
    r"|resources|model|tools?|permissions?|mocks?|mcp|servers?|(pre)?conditions)($|_)"
)
_REMEDIES = {
    "max_turns": 'it only limits a case that has a "user", so remove it',
    "scaffold": 'give its input as "files" and its commands as "setup"',
    **dict.fromkeys(("timeout", "timeout_seconds"), "pass --timeout instead"),
    **dict.fromkeys(("runs", "trials"), "pass --runs instead"),
    "model": "pass --model instead",
    "allowed_tools": "pass --allow-tools instead",
}


def ignored_keys(fields: Fields, where: str = "") -> Iterator[Remark]:
    yield from fields.remarks
    for key, value in fields.values.items():
        if key not in fields.used and value not in (None, "", [], {}) and (found := _judged(str(key), fields, where)):
            yield found
    for name, part in fields.parts:
        yield from ignored_keys(part, f" in {name}")


def nearest(word: str, known: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word.strip().lower(), sorted(known), n=1, cutoff=0.8)), None)


def by_case(path: str, sentences: Iterable[tuple[str, str]]) -> list[str]:
    cases = by_key((sentence, one_line(case, 40)) for case, sentence in dict.fromkeys(sentences))
    return [f"{path}: {'cases' if ids[1:] else 'case'} {some(ids, 3)}: {sentence}" for sentence, ids in cases.items()]


def _judged(key: str, fields: Fields, where: str) -> Remark | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key).lower()
    expects = bool(_EXPECTS.search(words))
    # `file_url` and `mock_result` end like notes, and `setup_notes` is one.
    is_an_input = _SHAPES_THE_RUN.match(words) and words.endswith(("_url", "_name", "_source", "_result"))
    if _NOTE.search(words) and not (_EXPECTS.match(words) or is_an_input):
        return None
    start = f'"{one_line(key, 60)}"{where} is ignored'
    if key in fields.asked:
        return Remark(f"{start}, because another key says the same kind of thing; merge them", key not in LABEL)
    if meant := nearest(words, fields.asked):
        return Remark(f'{start}; did you mean "{meant}"?', meant not in LABEL)
    other = 'say it in "assertions"' if expects else "remove it, or start its name with _ if it is a note"
    return Remark(f"{start}; {_REMEDIES.get(words, other)}", expects or bool(_SHAPES_THE_RUN.search(words)))


_PLAIN_VALUES = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}


def read_yaml(tree: Tree, path: str) -> Fields:
    return _yaml_12(parse_text(tree.read(path), path), path)


def _yaml_12(text: str, path: str) -> Fields:
    """YAML as `claude plugin eval` reads it: version 1.2, where `yes`, `12:30` and `2026-01-31` are text."""
    document = parse_yaml(text, path, unique_keys=True, types=_PLAIN_VALUES)
    return Fields.of({} if document is None else document, f"{path}: it")


def read_markdown(tree: Tree, path: str) -> tuple[Fields, str]:
    header, body = split_frontmatter(parse_text(tree.read(path), path))
    return _yaml_12("\n" + header, path), body.strip()  # the blank line stands for `---`, so line numbers hold
