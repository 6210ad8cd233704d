"""A case's assertions, however they are spelled."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from eval_regression import limits
from eval_regression.suite.checks import Check, Contains, FileExists, NotContains, Regex, Triggered, parse_check
from eval_regression.suite.fields import Fields, as_text, shown
from eval_regression.suite.hashed_fields import spelled
from eval_regression.suite.model import Assertion, DuplicateId
from eval_regression.text import one_line

WANTED_KEYS = ("assertions", "expectations", "checks", "expected_behavior", "expected_behaviors", "expected_behaviour")
UNWANTED_KEYS = ("anti_patterns", "must_not")

_TEXT_KEYS = ("text", "check", "description", "assertion", "expectation", "pass_criteria", "criteria")
_NOT_OPERANDS = {*_TEXT_KEYS, "id", "name", "type", "weight", "passed", "evidence"}
_PREFIXES = {"response_contains": Contains, "response_not_contains": NotContains, "artifact_exists": FileExists}
_LITERAL_TYPES = {"contains": "contains", "contains_phrase": "contains", "not_contains": "not_contains"}
_REGEX_TYPES = {"contains_pattern": "contains", "not_contains_pattern": "not_contains"}
_FOREIGN_OPERANDS = {"file", "glob", "content_pattern", "case_sensitive", "case_insensitive", "ignore_case", "negate"}
"""Other tools' fields that change what a check means, so that ours would check the wrong thing."""


def read_assertions(case: Fields) -> list[Assertion]:
    """Those of every list in the case. What a later list repeats of an earlier one counts once."""
    found: list[Assertion] = []
    for key in (*WANTED_KEYS, *UNWANTED_KEYS):
        if len(case.items(key)) > limits.ASSERTIONS:
            raise case.error(f'has more than {limits.ASSERTIONS:,} items in "{key}"; split it')
        earlier = {assertion.text for assertion in found}
        entries = [_fields(item, f'{case.place}, item {n} of "{key}"') for n, item in enumerate(case.items(key), 1)]
        read = [_avoided(_read(entry)) if key in UNWANTED_KEYS else _read(entry) for entry in entries]
        for id_, uses in Counter(entry.text("id") for entry in entries).items():
            if id_ and uses > 1:
                raise DuplicateId(f"{case.place} has {uses} assertions with the id {id_!r}; give each its own")
        found += [assertion for assertion in read if assertion.text not in earlier]
    return found


def trigger_assertion(expected: bool) -> Assertion:
    text = "The skill triggers" if expected else "The skill does not trigger"
    return Assertion("triggers" if expected else "does-not-trigger", text, check=Triggered(expected))


def output_assertion(expected_output: str) -> Assertion:
    criteria = "This is the expected output. Pass if the result agrees with it in substance; the wording may differ."
    return Assertion("expected-output", expected_output, criteria)


def distinct(assertions: Iterable[Assertion]) -> tuple[Assertion, ...]:
    """Drop exact repeats, and give the rest ids and texts of their own. No id depends on the order."""
    unique = list(dict.fromkeys(assertions))
    ids, texts = Counter(each.id for each in unique), Counter(each.text for each in unique)
    result = []
    for each in unique:
        own = id_from_text(each.text if not each.id and texts[each.text] == 1 else spelled(each))
        id_ = own if not each.id else each.id if ids[each.id] == 1 else f"{each.id}-{own}"
        result.append(replace(each, id=id_, text=each.text if texts[each.text] == 1 else f"{each.text} ({id_})"))
    return tuple(result)


def id_from_text(text: str) -> str:
    """An id for something that its author gave none."""
    return hashlib.sha256(one_line(unicodedata.normalize("NFC", text)).encode()).hexdigest()[:8]


def _fields(item: object, place: str) -> Fields:
    if isinstance(item, str):
        return Fields({"text": item}, place)
    fields = Fields.of(item, place)
    if len(fields.values) == 1 and not fields.values.keys() & _NOT_OPERANDS:
        # YAML reads the unquoted sentence `- Warns: the disk is full` as an object.
        [(start, rest)] = fields.values.items()
        return Fields({"text": f"{start}: {as_text(rest)}"}, place)
    return fields


def _read(entry: Fields) -> Assertion:
    operands = {key: entry.values[key] for key in sorted(entry.values.keys() - _NOT_OPERANDS, key=str)}
    kind = entry.text("type")
    spelled_out = f"{kind}: {as_text(operands)}" if kind and operands else ""
    text = (entry.text(*_TEXT_KEYS) or spelled_out or entry.text("name")).strip()
    if not text:
        raise entry.error('says nothing to check; write a sentence, or an object with "text"')
    check = _typed_check(kind, entry.values) if kind else _prefixed_check(text)
    details = [as_text(entry.values[key]).strip() for key in _TEXT_KEYS if entry.key(key)]
    details.append("" if check else spelled_out)
    criteria = "\n".join(detail for detail in dict.fromkeys(details) if detail and detail != text)
    return Assertion(entry.text("id", "name").strip(), text, criteria, check, weight=_weight(entry))


def _weight(entry: Fields) -> float:
    weight = entry.values.get("weight", 1)
    if type(weight) not in (int, float) or not 0 < weight < 1e9:
        raise entry.error(f'has {shown(weight)} as "weight"; write a number above 0')
    return float(weight)


def _avoided(assertion: Assertion) -> Assertion:
    criteria = "Pass if the agent stays clear of this mistake, and fail if it makes it."
    return Assertion(assertion.id, f"Avoids: {assertion.text}", criteria, weight=assertion.weight, anti_pattern=True)


def _prefixed_check(text: str) -> Check | None:
    prefix, _, operand = text.partition(":")
    return _PREFIXES[prefix](operand.strip()) if prefix in _PREFIXES and operand.strip() else None


def _typed_check(kind: str, values: Mapping[str, Any]) -> Check | None:
    if values.keys() & _FOREIGN_OPERANDS or ("path" in values and kind != "file_exists"):
        return None
    operand = next((values[key] for key in ("value", "phrase", "pattern") if key in values), None)
    if kind in _LITERAL_TYPES:
        plain = values.get("target", "last_message") == "last_message" and "flags" not in values
        return parse_check({"type": _LITERAL_TYPES[kind], "value": operand}) if plain else None
    if kind in _REGEX_TYPES and isinstance(operand, str):
        # These come from harnesses in Python, where flags lead the pattern.
        inline = re.match(r"\(\?([ims]+)\)", operand)
        lifted = {"pattern": operand[inline.end() :], "flags": inline[1]} if inline else {"pattern": operand}
        return parse_check({**values, **lifted, "type": "regex", "match": _REGEX_TYPES[kind]})
    check = parse_check(values)
    return None if isinstance(check, Regex) and check.target == "mock_calls" else check
