"""A case's assertions, however they are spelled."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from eval_regression import limits
from eval_regression.suite.checks import (
    CallPattern,
    Check,
    Contains,
    FileExists,
    NotContains,
    Regex,
    ToolUsed,
    Triggered,
    parse_check,
)
from eval_regression.suite.fields import UNWANTED_KEYS, WANTED_KEYS, Fields, as_text, shown
from eval_regression.suite.hashed_fields import spelled
from eval_regression.suite.ignored import nearest
from eval_regression.suite.model import Assertion, DuplicateId
from eval_regression.text import one_line

_PHRASES = {
    "contains": "contains {text}",
    "contains_phrase": "contains {text}",
    "output_contains": "contains {text}",
    "not_contains": "does not contain {text}",
    "output_not_contains": "does not contain {text}",
    "regex": "matches {pattern}",
    "contains_pattern": "matches {pattern}",
    "output_matches": "matches {pattern}",
    "not_contains_pattern": "does not match {pattern}",
    "output_not_matches": "does not match {pattern}",
    "exit_success": "gives an answer",
    "tool_used": "calls {tool}",
    "tool_not_used": "never calls {tool}",
    "tool_order": "calls {before} before {after}",
    "file_exists": "{path} exists",
    "file_not_exists": "{path} does not exist",
    "file_contains": "{path} contains {either}",
    "file_not_contains": "{path} does not contain {either}",
    "command_succeeds": "`{command}` succeeds",
}
CHECK_TYPES = frozenset(_PHRASES) - {"tool_not_used"}
_OPPOSITES = {
    ("regex", "match", "not_contains"): "not_contains_pattern",
    ("file_exists", "exists", "false"): "file_not_exists",
    ("tool_used", "max", "0"): "tool_not_used",
}


def label(kind: str, operands: Mapping[str, Any]) -> str:
    """Such as `contains "45"`. The operands that the phrase leaves out follow in brackets, so no two are alike."""
    rest = _Operands({key: as_text(value) for key, value in operands.items()})
    for (positive, key, value), opposite in _OPPOSITES.items():
        if kind == positive and rest.get(key) == value:
            kind = opposite
            del rest[key]
    if kind == "tool_not_used" and rest.get("min") == "0":
        del rest["min"]
    phrase = _PHRASES.get(kind, kind).format_map(rest)
    details = ", ".join(f"{key}: {value}" for key, value in rest.items())
    return f"{phrase} ({details})" if details else phrase


class _Operands(dict[str, str]):
    """Gives each operand away as a phrase takes it."""

    def __getitem__(self, name: str) -> str:
        if name not in ("text", "pattern", "either"):
            return self.pop(name, "")
        key = next((key for key in ("value", "phrase", "pattern") if key in self), "")
        is_pattern = name == "pattern" or (name == "either" and key == "pattern")
        return f"/{self.pop(key, '')}/{self.pop('flags', '')}" if is_pattern else f'"{self.pop(key, "")}"'


_PREFIXES = {"response_contains": Contains, "response_not_contains": NotContains, "artifact_exists": FileExists}
_LITERAL_TYPES = {"contains": "contains", "contains_phrase": "contains", "not_contains": "not_contains"}
_REGEX_TYPES = {"contains_pattern": "contains", "not_contains_pattern": "not_contains"}
_FOREIGN_OPERANDS = {"file", "glob", "content_pattern", "case_sensitive", "case_insensitive", "ignore_case", "negate"}
"""Other tools' fields that change what a check means, so that ours would check the wrong thing."""
_DOTNET_ANCHORS = {r"\A": r"(?<![\s\S])", r"\z": r"(?![\s\S])", r"\Z": r"(?=\n?(?![\s\S]))"}
_COPILOT_TOOLS = {"view": "Read", "create": "Write", "powershell": "Bash", "task": "Agent", "web_fetch": "WebFetch"} | {
    name.lower(): name for name in ("Bash", "Edit", "Glob", "Grep", "Read", "Skill", "Write")
}


def prefixed_check(text: str) -> Check | None:
    prefix, _, operand = text.partition(":")
    return _PREFIXES[prefix](operand.strip()) if prefix in _PREFIXES and operand.strip() else None


def typed_check(kind: str, entry: Fields) -> Check | None:
    """None unless both the type and its operands are recognised."""
    values = entry.values
    if values.keys() & _FOREIGN_OPERANDS or ("path" in values and not kind.startswith("file_")):
        return None
    if kind in _LITERAL_TYPES:
        plain = entry.get("target", "last_message") == "last_message" and "flags" not in values
        return parse_check({"type": _LITERAL_TYPES[kind], "value": _operand(entry)}) if plain else None
    if kind in _REGEX_TYPES and isinstance(operand := _operand(entry), str):
        return parse_check(entry.watched(**_lifted(operand), type="regex", match=_REGEX_TYPES[kind]))
    return _dotnet_check(kind, entry) or parse_check(entry.watched())


def tool_assertions(case: Fields) -> Iterator[Assertion]:
    """`expect_tools` and `reject_tools`, whose names may be Copilot's."""
    for key, words, least, most in (("expect_tools", "calls", 1, None), ("reject_tools", "never calls", 0, 0)):
        for name in case.texts(key):
            if name in _COPILOT_TOOLS or not name.islower() or name.startswith("mcp__"):
                call = CallPattern(_COPILOT_TOOLS.get(name, name))
            else:  # no tool of Claude Code's, so a program
                call = CallPattern("Bash", rf"\b{re.escape(name)}\b")
            yield Assertion("", f"{words} {name}", check=ToolUsed(call, least, most))


def counting_fixtures(assertion: Assertion) -> Assertion:
    """In an eval.yaml, a file exists whoever made it."""
    check = assertion.check
    return replace(assertion, check=replace(check, with_fixtures=True)) if isinstance(check, FileExists) else assertion


def _operand(entry: Fields) -> object:
    return next((entry.get(key) for key in ("value", "phrase", "pattern") if key in entry.values), None)


def _lifted(pattern: str) -> dict[str, str]:
    """In Python and .NET, flags lead the pattern."""
    inline = re.match(r"\(\?([ims]+)\)", pattern)
    return {"pattern": pattern[inline.end() :], "flags": inline[1]} if inline else {"pattern": pattern}


def _dotnet_check(kind: str, entry: Fields) -> Check | None:
    """The types of dotnet/skills, whose checks of the answer ignore case."""
    count = 0 if "_not_" in kind else None
    match kind, entry.values:
        case "output_contains" | "output_not_contains", {"value": str() | int() | float()}:
            return Regex(re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", as_text(entry.get("value"))), "i", count)
        case "output_matches" | "output_not_matches", {"pattern": str()}:
            lifted = _lifted(entry.get("pattern"))
            pattern = re.sub(r"\\.", lambda escape: _DOTNET_ANCHORS.get(escape[0], escape[0]), lifted["pattern"])
            flags = {"i", *lifted.get("flags", ""), *("u" if r"\p{" in pattern.lower() else "")}
            return Regex(pattern, "".join(sorted(flags)), count)
        case "file_not_exists", {"path": str()}:
            return FileExists(entry.get("path"), exists=False, with_fixtures=True)
        case "exit_success", _:
            return Regex(r"\S")
    return None


_TEXT_KEYS = ("text", "check", "description", "assertion", "expectation", "pass_criteria", "criteria")
_NOT_OPERANDS = {*_TEXT_KEYS, "id", "name", "type", "weight", "turn", "passed", "evidence"}


def read_assertions(case: Fields) -> list[Assertion]:
    """Those of every list in the case. What a later list repeats of an earlier one counts once."""
    found: list[Assertion] = []
    for key in (*WANTED_KEYS, *UNWANTED_KEYS):
        items = _rubric_lines(case.get(key)) if key == "rubric" else case.items(key)
        if len(items) > limits.ASSERTIONS:
            raise case.error(f'has more than {limits.ASSERTIONS:,} items in "{key}"; split it')
        earlier = {(_as_hashed(each).text, each.turn) for each in found}
        entries = [
            case.part(_as_object(item), "an assertion", f'item {n} of "{key}"') for n, item in enumerate(items, 1)
        ]
        read = [_avoided(_read(entry)) if key in UNWANTED_KEYS else _read(entry) for entry in entries]
        for id_, uses in Counter(entry.text("id") for entry in entries).items():
            if id_ and uses > 1:
                raise DuplicateId(f"{case.place} has {uses} assertions with the id {id_!r}; give each its own")
        found += [each for each in read if (_as_hashed(each).text, each.turn) not in earlier]
    return [*found, *tool_assertions(case)]


def trigger_assertion(expected: bool) -> Assertion:
    text = "The skill triggers" if expected else "The skill does not trigger"
    return Assertion("triggers" if expected else "does-not-trigger", text, check=Triggered(expected))


def output_assertion(expected_output: str) -> Assertion:
    criteria = "This is the expected output. Pass if the result agrees with it in substance; the wording may differ."
    return Assertion("expected-output", expected_output, criteria)


def distinct(assertions: Iterable[Assertion]) -> tuple[Assertion, ...]:
    """Drop exact repeats, and give the rest ids and texts of their own. No id depends on the order."""
    labels = {_as_hashed(each): each.text for each in assertions}
    ids, texts = Counter(each.id for each in labels), Counter(each.text for each in labels)
    label_uses = Counter(labels.values())
    result = []
    for each, words in labels.items():
        own = id_from_text(each.text if not each.id and texts[each.text] == 1 else spelled(each))
        id_ = own if not each.id else each.id if ids[each.id] == 1 else f"{each.id}-{own}"
        hashed_text = each.text if texts[each.text] == 1 else f"{each.text} ({id_})"
        text = words if label_uses[words] == 1 else f"{words} ({id_})"
        if words == each.text:
            text = hashed_text
        result.append(replace(each, id=id_, text=text, hashed_text="" if text == hashed_text else hashed_text))
    return tuple(result)


def id_from_text(text: str) -> str:
    """An id for something that its author gave none."""
    return hashlib.sha256(one_line(unicodedata.normalize("NFC", text)).encode()).hexdigest()[:8]


def _as_hashed(assertion: Assertion) -> Assertion:
    return replace(assertion, text=assertion.hashed_text, hashed_text="") if assertion.hashed_text else assertion


def _rubric_lines(rubric: object) -> list[object]:
    """Rubrics come in many shapes, and a judge can read any of them."""
    if isinstance(rubric, dict):
        return [f"{name}: {as_text(value)}" for name, value in rubric.items()]
    items = rubric if isinstance(rubric, list) else [rubric]
    return [item if _has_words(item) else as_text(item) for item in items if item]


def _has_words(item: object) -> bool:
    return isinstance(item, dict) and (len(item) == 1 or bool(item.keys() & _TEXT_KEYS))


def _as_object(item: object) -> object:
    if isinstance(item, str):
        return {"text": item}
    if isinstance(item, dict) and len(item) == 1 and not item.keys() & _NOT_OPERANDS:
        # YAML reads the unquoted sentence `- Warns: the disk is full` as an object.
        [(start, rest)] = item.items()
        return {"text": f"{start}: {as_text(rest)}"}
    return item


def _read(entry: Fields) -> Assertion:
    written = entry.text(*_TEXT_KEYS)
    operands = {key: entry.values[key] for key in sorted(entry.values.keys() - _NOT_OPERANDS, key=str)}
    kind = entry.text("type")
    if not (kind or written or entry.key("name")) and operands.pop("kind", None):
        kind = entry.text("kind")
    spelled_out = f"{kind}: {as_text(operands)}" if kind and operands else ""
    text = (written or spelled_out or entry.text("name")).strip()
    check = typed_check(kind, entry) if kind else prefixed_check(text)
    if not text and not check:
        raise entry.error('says nothing to check; write a sentence, or an object with "text"')
    details = [as_text(entry.values[key]).strip() for key in _TEXT_KEYS if entry.key(key)]
    if spelled_out and not check:
        details.append(spelled_out)
        entry.used.update(operands)
        entry.remarks.append(_left_to_the_judge(kind))
    criteria = "\n".join(detail for detail in dict.fromkeys(details) if detail and detail != text)
    assertion = Assertion(
        entry.text("id", "name").strip(), text, criteria, check, weight=_weight(entry), turn=entry.count("turn")
    )
    unworded = check and not written and (spelled_out or not text)
    return replace(assertion, text=label(kind, operands), hashed_text=text) if unworded else assertion


def _left_to_the_judge(kind: str) -> str:
    start = f'the judge decides an assertion of type "{one_line(kind, 40)}"'
    if kind in CHECK_TYPES:
        return f"{start}, because its fields are not those of our check; see eval-formats.md"
    meant = nearest(kind, CHECK_TYPES)
    return f"{start}, because we have no such check" + (f'; did you mean "{meant}"?' if meant else "")


def _weight(entry: Fields) -> float:
    if isinstance(label := entry.values.get("weight"), str) and label.isalpha():
        return 1.0  # such as "core"
    weight = entry.get("weight", 1)
    if type(weight) not in (int, float) or not 0 < weight < 1e9:
        raise entry.error(f'has {shown(weight)} as "weight"; write a number above 0')
    return float(weight)


def _avoided(assertion: Assertion) -> Assertion:
    criteria = "Pass if the agent stays clear of this mistake, and fail if it makes it."
    text = f"Avoids: {_as_hashed(assertion).text}"
    return Assertion(assertion.id, text, criteria, weight=assertion.weight, anti_pattern=True, turn=assertion.turn)
