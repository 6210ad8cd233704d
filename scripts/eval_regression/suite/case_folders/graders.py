"""The graders of a case folder, as assertions."""

import json
import posixpath
import sys
from dataclasses import dataclass, field
from typing import Any

from eval_regression.suite.case_folders.yaml12 import read_markdown
from eval_regression.suite.checks import parse_check
from eval_regression.suite.fields import Fields, as_text, shown
from eval_regression.suite.model import Assertion, DuplicateId
from eval_regression.text import one_line
from eval_regression.tree import Tree


@dataclass(frozen=True)
class _Type:
    required: tuple[str, ...]
    optional: dict[str, object] = field(default_factory=dict)
    """With their defaults."""
    body: str | None = None
    """The field that the body of a grader file fills."""
    judged: bool = False


_TYPES = {
    "regex": _Type(("pattern",), {"flags": "", "match": "contains", "target": "last_message"}, "pattern"),
    "tool_used": _Type(("tool",), {"input_match": None, "min": 1, "max": None}),
    "tool_order": _Type(("before", "after")),
    "file_exists": _Type(("path",), {"exists": True}),
    "llm": _Type(("criteria",), {"focus": "last_message"}, "criteria", judged=True),
    "baseline": _Type(("baseline_file", "criteria"), {}, "criteria", judged=True),
}
_COMMON = ("name", "type", "weight", "arm")


def read_graders(tree: Tree, folder: str, case_yaml: Fields) -> tuple[Assertion, ...]:
    """Those that case.yaml lists, then those in graders/."""
    assertions = [
        _assertion(Fields.of(entry, f"{folder}/case.yaml: grader {number}"))
        for number, entry in enumerate(case_yaml.items("graders"), 1)
    ]
    for path in tree.children(f"{folder}/graders"):
        if path.endswith(".md") and tree.is_file(path):
            header, body = read_markdown(tree, path)
            if header.values:  # a file with no frontmatter is only notes
                name = posixpath.basename(path).removesuffix(".md")
                assertions.append(_assertion(Fields({"name": name, **header.values}, header.place), body))
    names = [assertion.id for assertion in assertions]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise DuplicateId(f"{folder}: two graders are called {twice!r}; rename one")
    return tuple(assertions)


def _assertion(grader: Fields, body: str = "") -> Assertion:
    name, kind = grader.text("name"), grader.text("type")
    if not name:
        raise grader.error('has no name; add "name"')
    if kind not in _TYPES:
        raise grader.error(f'has {shown(kind) if kind else "nothing"} as "type"; write one of {", ".join(_TYPES)}')
    settings = _settings(grader, kind, body)
    check = parse_check({"type": kind, **settings})
    if check is None and not _TYPES[kind].judged:
        raise grader.error(
            f"has a value that a {kind} grader does not take, in {one_line(as_text(settings), 200)}; "
            "put text in quotes, and see references/case-folders.md"
        )
    criteria = json.dumps(json.loads(as_text(settings)), sort_keys=True, ensure_ascii=False)
    return Assertion(name, f"{name}: {_describe(kind, settings)}", criteria, check, kind, _weight(grader))


def _settings(grader: Fields, kind: str, body: str) -> dict[str, Any]:
    """With defaults filled in, so that two spellings of one grader are equal. `arm` has no effect on one arm."""
    form = _TYPES[kind]
    given = {key: value for key, value in grader.values.items() if key not in _COMMON}
    settings = {**form.optional, **({form.body: body} if form.body and body else {}), **given}
    known = (*form.required, *form.optional)
    for key in settings:
        if key not in known:
            raise grader.error(f'has "{key}", which the type {kind} does not take; use {", ".join(known)}')
    for key in form.required:
        if settings.get(key) is None:
            raise grader.error(f'has no "{key}"; add it')
    if isinstance(settings.get("criteria"), str):
        settings["criteria"] = settings["criteria"].strip()
    return settings


def _weight(grader: Fields) -> float:
    weight = grader.values.get("weight", 1)
    if type(weight) not in (int, float) or not 0 < weight <= sys.float_info.max:
        raise grader.error(f'has {shown(weight)} as "weight"; write a number above 0')
    return float(weight)


def _describe(kind: str, settings: dict[str, Any]) -> str:
    if kind == "regex":
        target, match = settings["target"], settings["match"]
        verb = {"contains": "matches", "not_contains": "does not match"}.get(match, f"matches ({match})")
        subject = target["path"] if isinstance(target, dict) else target
        return f"{subject} {verb} /{one_line(settings['pattern'], 120)}/{settings['flags'] or ''}"
    if kind == "tool_used":
        least, most = settings["min"], settings["max"]
        if most is None:
            return f"calls {_call(settings)}" + (f" at least {least} times" if least != 1 else "")
        return f"never calls {_call(settings)}" if most == 0 else f"calls {_call(settings)} {least} to {most} times"
    if kind == "tool_order":
        return f"calls {_call(settings['before'])} before {_call(settings['after'])}"
    if kind == "file_exists":
        return f"{'creates' if settings['exists'] else 'does not create'} {settings['path']}"
    return one_line(as_text(settings["criteria"]), 200)


def _call(call: str | dict[str, Any]) -> str:
    if isinstance(call, str):
        return call
    return f"{call['tool']} with /{one_line(call['input_match'], 120)}/" if call.get("input_match") else call["tool"]
