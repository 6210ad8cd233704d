"""Adding cases to a suite's text. What the file already holds stays as it is, comments and layout included."""

import codecs
import json
import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from eval_regression.files import objects_in, parse_json, parse_text, parse_yaml
from eval_regression.messages import InputError
from eval_regression.suite import keys
from eval_regression.suite.fields import as_text
from eval_regression.suite.layout import is_yaml

Entry = Mapping[str, Any]  # a case as evals.json spells it

_SPELLINGS = {"prompt": keys.PROMPT, "assertions": ("assertions", "expectations", "checks")}
_GAP = re.compile(r"[\s,:]*")


def new_suite(path: str, skill: str, entries: Sequence[Entry]) -> bytes:
    document = {"skill_name": skill, "evals": _fitted(entries, [])}
    return (as_yaml(document) if is_yaml(path) else _as_json(document, "  ") + "\n").encode()


def with_cases(content: bytes, path: str, entries: Sequence[Entry], skill: str = "") -> bytes:
    """Add them under the keys that the file's cases use. Where those each name their skill, these name `skill`."""
    text = parse_text(content, path)
    document, key, present = _parsed(text, path)
    cases = objects_in(present)
    naming = next((key for key in keys.OWNER if skill and any(key in each for each in cases)), None)
    owner = {naming: [skill] if naming == "skills" else skill} if naming else {}
    added = _fitted([{**owner, **entry} for entry in entries], cases)
    longer = (longer_yaml if is_yaml(path) else _longer_json)(text, key, added)
    if _parsed(longer, path)[0] != ({**document, key: [*present, *added]} if key else [*present, *added]):
        raise InputError(f"{path}: cases cannot be added without changing the others; write its cases as a plain list")
    return saved_like(content, longer)


def saved_like(content: bytes, text: str) -> bytes:
    """With the byte order mark and the line ends of the file that it replaces."""
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    return mark + text.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode(errors="replace")


def lacking(content: bytes, path: str, entries: Sequence[Entry]) -> list[Entry]:
    """The entries of which the file has no copy, under whatever id and keys."""
    _, _, present = _parsed(parse_text(content, path), path)
    held = [set(map(as_text, each.values())) for each in objects_in(present)]
    wanted = [{as_text(value) for key, value in entry.items() if key != "id"} for entry in entries]
    return [entry for entry, values in zip(entries, wanted, strict=True) if not any(map(values.issubset, held))]


def _parsed(text: str, path: str) -> tuple[Any, str | None, list[Any]]:
    document = (parse_yaml if is_yaml(path) else parse_json)(text.encode(), path)
    key = next((key for key in keys.LIST if key in document), None) if isinstance(document, dict) else None
    present = document[key] or [] if key else document
    if not isinstance(present, list):
        raise InputError(f'{path}: has no list of cases to add to; put its cases under "evals"')
    return document, key, present


def _fitted(entries: Sequence[Entry], present: Sequence[Entry]) -> list[Entry]:
    """Each entry has a `name`. Where the suite's ids are words, that becomes its id."""
    used = Counter(key for each in present for key in each)
    spelling = {ours: max(names, key=used.__getitem__) for ours, names in _SPELLINGS.items()}
    id_key = max(keys.ID, key=used.__getitem__)
    taken = {str(each.get(id_key, each.get("name", position))) for position, each in enumerate(present, 1)}
    numbered = all(id_.isdecimal() for id_ in taken)
    fitted: list[Entry] = []
    for entry in entries:
        id_: int | str = max(map(int, taken), default=0) + 1 if numbered else _unused(entry["name"], taken)
        taken.add(str(id_))
        fitted.append({id_key: id_, **{spelling.get(key, key): value for key, value in entry.items() if key != "id"}})
    return fitted


def _unused(name: str, taken: set[str]) -> str:
    return next(id_ for id_ in (name, *(f"{name}-{n}" for n in range(2, len(taken) + 2))) if id_ not in taken)


def _longer_json(text: str, key: str | None, entries: Sequence[Entry]) -> str:
    start, end = _json_list(text, key)
    step = match[1] if (match := re.search(r"\n([ \t]+)\S", text)) else "  "
    outer = step if key else ""
    inner = match[1] if (match := re.match(r"\[\s*\n([ \t]*)[^\s\]]", text[start:])) else outer + step
    before = text[: end - 1].rstrip()
    items = ",\n".join(inner + _as_json(entry, step).replace("\n", f"\n{inner}") for entry in entries)
    if len(before) == start + 1:
        return f"{before}\n{items}\n{outer}{text[end - 1 :]}"
    return f"{before},\n{items}{text[len(before) :]}"


def _json_list(text: str, key: str | None) -> tuple[int, int]:
    def value_at(position: int) -> tuple[Any, int, int]:
        start = _GAP.match(text, position).end()  # type: ignore[union-attr]
        value, end = json.JSONDecoder().raw_decode(text, start)
        return value, start, end

    if key is None:
        return value_at(0)[1:]
    name, start, end = None, 0, text.index("{") + 1
    while name != key:
        name, _, end = value_at(end)
        _, start, end = value_at(end)
    return start, end


def longer_yaml(text: str, key: str | None, entries: Sequence[Entry]) -> str:
    import yaml

    top: Any = yaml.compose(text, yaml.SafeLoader)
    cases = next(value for name, value in top.value if name.value == key) if key else top
    start, end = cases.start_mark.index, cases.end_mark.index
    if not isinstance(cases, yaml.SequenceNode) or not cases.value:
        comment, _, rest = text[end:].partition("\n")
        return f"{text[:start].rstrip()}{comment}\n{textwrap.indent(as_yaml(entries), '  ')}{rest}"
    if cases.flow_style:
        last = cases.value[-1].end_mark.index
        return f"{text[:last]}{''.join(f', {_as_json(entry, None)}' for entry in entries)}{text[last:]}"
    # A block ends only where the next key starts. The comments just above that key are about it.
    before = re.sub(r"(?m)(^(#.*)?\n)+\Z", "", text[:end])
    indent = re.search(r"(?m)^ *(?=-)", text[text.rfind("\n", 0, start) + 1 :])[0]  # type: ignore[index]
    return before.removesuffix("\n") + "\n" + textwrap.indent(as_yaml(entries), indent) + text[len(before) :]


def _as_json(value: object, indent: str | None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)


def as_yaml(value: object) -> str:
    import yaml

    return yaml.safe_dump(json.loads(json.dumps(value)), sort_keys=False, allow_unicode=True, width=120)
