"""A case's assertions, however they are spelled."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from eval_regression import limits
from eval_regression.messages import one_line
from eval_regression.suite import checks, keys
from eval_regression.suite.checks import CallPattern, Check, Contains, FileExists, NotContains, Regex, ToolUsed
from eval_regression.suite.fields import Fields, Remark, as_text, nearest
from eval_regression.suite.model import Assertion, DuplicateId, spelled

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
_CHECK_TYPES = frozenset(_PHRASES) - {"tool_not_used"}
_OPPOSITES = {
    ("regex", "match", "not_contains"): "not_contains_pattern",
    ("file_exists", "exists", "false"): "file_not_exists",
    ("tool_used", "max", "0"): "tool_not_used",
}


def _label(kind: str, operands: Mapping[str, Any]) -> str:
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
    def __getitem__(self, name: str) -> str:
        if name not in ("text", "pattern", "either"):
            return self.pop(name, "")
        key = next((key for key in ("value", "phrase", "pattern") if key in self), "")
        is_pattern = name == "pattern" or (name == "either" and key == "pattern")
        return f"/{self.pop(key, '')}/{self.pop('flags', '')}" if is_pattern else f'"{self.pop(key, "")}"'


_PREFIXES = {"response_contains": Contains, "response_not_contains": NotContains, "artifact_exists": FileExists}
_REGEX_TYPES = {"contains_pattern": "contains", "not_contains_pattern": "not_contains"}
_LITERAL_TYPES = {"contains": "contains", "contains_phrase": "contains", "not_contains": "not_contains"}
_FOREIGN_OPERANDS = {"file", "glob", "content_pattern", "case_sensitive", "case_insensitive", "ignore_case", "negate"}
"""Other tools' fields that change what a check means, so that ours would check the wrong thing."""
_DOTNET_ANCHORS = {r"\A": r"(?<![\s\S])", r"\z": r"(?![\s\S])", r"\Z": r"(?=\n?(?![\s\S]))"}
_COPILOT_TOOLS = {"view": "Read", "create": "Write", "powershell": "Bash", "task": "Agent", "web_fetch": "WebFetch"} | {
    name.lower(): name for name in ("Bash", "Edit", "Glob", "Grep", "Read", "Skill", "Write")
}


def parse_check(kind: str, entry: Fields) -> Check | None:
    """The check of one of our own types. None unless both the type and its operands are recognised."""
    try:
        return _PARSERS[kind](entry) if kind in _PARSERS else None
    except ValueError:
        return None


def _operand(entry: Fields, key: str, kind: type = str, default: Any = ...) -> Any:
    value = entry.get(key)
    if value is None and default is not ...:
        return default
    if type(value) is not kind:
        raise ValueError(key)
    return value


def _regex(entry: Fields) -> Regex:
    match, target, path = _operand(entry, "match", str, "contains"), entry.get("target") or "last_message", ""
    if not re.fullmatch("contains|not_contains|count:[0-9]{1,9}", match):
        raise ValueError(match)
    if isinstance(target, dict) and target.get("source") == "file":
        path, target = _operand(Fields(target, ""), "path"), "file"
    elif target not in ("last_message", "trace", "files", "mock_calls"):
        raise ValueError(target)
    count = None if match == "contains" else int(match.partition(":")[2] or 0)
    return Regex(_operand(entry, "pattern"), _operand(entry, "flags", str, ""), count, target, path)


def _call(given: object) -> CallPattern:
    entry = given if isinstance(given, Fields) else Fields(given if isinstance(given, dict) else {"tool": given}, "")
    return CallPattern(_operand(entry, "tool"), _operand(entry, "input_match", str, None))


def _in_file(kind: type[checks.FileContains], entry: Fields) -> Check:
    if "pattern" in entry.values:
        return kind(_operand(entry, "path"), _operand(entry, "pattern"), _operand(entry, "flags", str, ""))
    return kind(_operand(entry, "path"), _value(entry))


def _value(entry: Fields) -> str:
    """A fraction is not taken, because JSON has already turned 3.10 into 3.1."""
    return str(_operand(entry, "value", int if type(entry.get("value")) is int else str))


_PARSERS: dict[str, Callable[[Fields], Check]] = {
    "contains": lambda it: Contains(_value(it)),
    "not_contains": lambda it: NotContains(_value(it)),
    "regex": _regex,
    "tool_used": lambda it: ToolUsed(_call(it), _operand(it, "min", int, 1), _operand(it, "max", int, None)),
    "tool_order": lambda it: checks.ToolOrder(_call(it.get("before")), _call(it.get("after"))),
    "file_exists": lambda it: FileExists(_operand(it, "path"), _operand(it, "exists", bool, True)),
    "file_contains": lambda it: _in_file(checks.FileContains, it),
    "file_not_contains": lambda it: _in_file(checks.FileNotContains, it),
    "command_succeeds": lambda it: checks.CommandSucceeds(_operand(it, "command")),
}


def _check(kind: str, text: str, entry: Fields) -> Check | None:
    """The check that an entry's type describes in any dialect or, without a type, the prefix of its text."""
    values = entry.values
    if not kind:
        prefix, _, rest = text.partition(":")
        return _PREFIXES[prefix](rest.strip()) if prefix in _PREFIXES and rest.strip() else None
    if values.keys() & _FOREIGN_OPERANDS or ("path" in values and not kind.startswith("file_")):
        return None
    operands = (entry.get(key) for key in ("value", "phrase", "pattern") if key in values)
    if kind in _LITERAL_TYPES:
        plain = entry.get("target", "last_message") == "last_message" and "flags" not in values
        return parse_check(_LITERAL_TYPES[kind], Fields({"value": next(operands, None)}, "")) if plain else None
    if kind in _REGEX_TYPES and isinstance(pattern := next(operands, None), str):
        return parse_check("regex", entry.having(**_lifted(pattern), match=_REGEX_TYPES[kind]))
    return _dotnet_check(kind, entry) or parse_check(kind, entry)


def _tool_assertions(case: Fields) -> Iterator[Assertion]:
    """`expect_tools` and `reject_tools`, whose names may be Copilot's."""
    for key, words, least, most in (("expect_tools", "calls", 1, None), ("reject_tools", "never calls", 0, 0)):
        for name in case.texts(key):
            if name in _COPILOT_TOOLS or not name.islower() or name.startswith("mcp__"):
                call = CallPattern(_COPILOT_TOOLS.get(name, name))
            else:  # no tool of Claude Code's, so a program
                call = CallPattern("Bash", rf"\b{re.escape(name)}\b")
            yield Assertion("", f"{words} {name}", check=ToolUsed(call, least, most))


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
    for key in (*keys.WANTED, *keys.UNWANTED):
        items = list(_rubric_lines(case.get(key))) if key == "rubric" else case.items(key)
        if len(items) > limits.ASSERTIONS:
            raise case.error(f'has more than {limits.ASSERTIONS:,} items in "{key}"; split it')
        earlier = {(_as_hashed(each).text, each.turn) for each in found}
        numbered = enumerate(map(_as_object, items), 1)
        entries = [case.part(item, "an assertion", f'item {n} of "{key}"') for n, item in numbered]
        read = [_avoided(_read(entry)) if key in keys.UNWANTED else _read(entry) for entry in entries]
        for id_, uses in Counter(entry.text("id") for entry in entries).items():
            if id_ and uses > 1:
                raise DuplicateId(f"{case.place} has {uses} assertions with the id {id_!r}; give each its own")
        found += [each for each in read if (_as_hashed(each).text, each.turn) not in earlier]
    return [*found, *_tool_assertions(case)]


def trigger_assertion(expected: bool) -> Assertion:
    text = "The skill triggers" if expected else "The skill does not trigger"
    return Assertion("triggers" if expected else "does-not-trigger", text, check=checks.Triggered(expected))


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
    return hashlib.sha256(one_line(unicodedata.normalize("NFC", text)).encode()).hexdigest()[:8]


def _as_hashed(assertion: Assertion) -> Assertion:
    return replace(assertion, text=assertion.hashed_text, hashed_text="") if assertion.hashed_text else assertion


def _rubric_lines(rubric: object) -> Iterator[object]:
    """Rubrics come in many shapes, and a judge can read any of them."""
    if isinstance(rubric, dict):
        rubric = [f"{name}: {as_text(value)}" for name, value in rubric.items()]
    for item in filter(None, rubric if isinstance(rubric, list) else [rubric]):
        yield item if isinstance(item, dict) and (len(item) == 1 or item.keys() & _TEXT_KEYS) else as_text(item)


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
    check = _check(kind, text, entry)
    if not text and not check:
        raise entry.error('says nothing to check; write a sentence, or an object with "text"')
    details = [as_text(entry.values[key]).strip() for key in _TEXT_KEYS if entry.key(key)]
    if spelled_out and not check:
        details.append(spelled_out)
        entry.used.update(operands)
        entry.remarks.append(Remark(f'the judge decides an assertion of type "{one_line(kind, 40)}", {_why(kind)}'))
    criteria = "\n".join(detail for detail in dict.fromkeys(details) if detail and detail != text)
    id_ = entry.text("id", "name").strip()
    assertion = Assertion(id_, text, criteria, check, weight=_weight(entry), turn=entry.count("turn"))
    unworded = check and not written and (spelled_out or not text)
    return replace(assertion, text=_label(kind, operands), hashed_text=text) if unworded else assertion


def _weight(entry: Fields) -> float:
    """A number may be in quotes, and a word such as "core" is only a label."""
    weight = entry.values.get("weight")
    if weight is None or (isinstance(weight, str) and weight.isalpha()):
        return 1.0
    is_quoted = isinstance(weight, str) and re.fullmatch(r"[0-9]+(\.[0-9]+)?", weight.strip())
    return (entry.having(weight=float(weight)) if is_quoted else entry).weight()


def _avoided(assertion: Assertion) -> Assertion:
    criteria = "Pass if the agent stays clear of this mistake, and fail if it makes it."
    text = f"Avoids: {_as_hashed(assertion).text}"
    return Assertion(assertion.id, text, criteria, weight=assertion.weight, anti_pattern=True, turn=assertion.turn)


def _why(kind: str) -> str:
    if kind in _CHECK_TYPES:
        return "because its fields are not those of our check; see eval-formats.md"
    meant = nearest(kind, _CHECK_TYPES)
    return "because we have no such check" + (f'; did you mean "{meant}"?' if meant else "")
