"""Reading a suite in any format. Its keys tell the format; its name only tells JSON from YAML."""

import posixpath
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from eval_regression import limits
from eval_regression.files import objects_in
from eval_regression.messages import InputError, one_line
from eval_regression.suite import keys
from eval_regression.suite.assertions import id_from_text
from eval_regression.suite.case_folders import read_case_folders
from eval_regression.suite.cases import Source, identify, read_case
from eval_regression.suite.checks import Contains, FileExists, Regex
from eval_regression.suite.fields import Fields, by_case, ignored_keys, read_top, shown
from eval_regression.suite.model import Case, Depth, DuplicateId, Format, NoCases, Suite
from eval_regression.tree import Tree


def load_suite(tree: Tree, path: str, subject: str | None = None) -> Suite:
    """The suite in a file, or in a folder of case folders. Giving its `subject` may save a search for it."""
    if tree.is_dir(path):
        return read_case_folders(tree, path)
    top = read_top(tree, path)
    form = next((form for form, (recognises, _) in _FORMATS.items() if recognises(top)), None)
    if form is None:
        raise InputError(f'{path}: no cases found among the keys {shown(list(top.values))}; list them under "evals"')
    try:
        return _read(form, Source(tree, path, top, subject))
    except RecursionError:
        raise InputError(f"{path}: a value is nested too deeply; flatten it") from None


def _read(form: Format, source: Source) -> Suite:
    path, top = source.path, source.top
    cases = list(_FORMATS[form][1](source))
    if not cases:
        raise NoCases(f"{path}: has no cases; add one with a prompt and an assertion")
    if odd := next((case.id for case in cases if "\0" in case.id), None):
        raise InputError(f"{path}: the id {odd!r} holds a NUL character; remove it")
    [(id_, uses)] = Counter(case.id for case in cases).most_common(1)
    if uses > 1:
        raise DuplicateId(f"{path}: {uses} cases have the id {id_!r}; give each its own")
    version = top.get("schema_version") if form is Format.EVALS_JSON else None
    is_a_case = form is not Format.SCENARIOS and _is_one_case(top)
    ignored = [] if is_a_case else list(ignored_keys(top, " at the top of the file"))
    if missed := tuple(each.sentence for each in ignored if each.matters):
        cases = [replace(case, unhonoured=case.unhonoured + missed) for case in cases]
    return Suite(
        path,
        form,
        tuple(cases),
        source.skill_name,
        subject=source.declared if form is Format.SCENARIOS else None,
        schema_version=version if type(version) is int else None,
        remarks=(*(f"{path}: {each.sentence}" for each in ignored if not each.matters), *by_case(path, source.remarks)),
        mocks=source.mocks.of_case(Fields({}, path)),
    )


# evals.json: skill-creator's format and its dialects.

_NOT_TO_RUN = re.compile(r"disabled|skip|retired|archive|draft|todo|example|result|baseline|history|^[_$#/]")


def _case_lists(top: Fields) -> dict[str, list[object]]:
    """A file's cases by the key that lists them, the usual keys first and as one. The file may itself be a case."""
    if _is_one_case(top):
        return {"": [top.values]}
    usual = [item for key in keys.LIST for item in top.items(key)] or top.items("checks")
    lists = {"": usual} if usual else {}
    for key, items in top.values.items():  # such as `agent_evals`
        if isinstance(key, str) and key not in (*keys.LIST, *keys.SCENARIO_LISTS, *keys.QUERY_LISTS, "checks"):
            graded = (each.keys() & keys.PROMPT and each.keys() & keys.GRADED for each in objects_in(items))
            if not _NOT_TO_RUN.search(key) and any(graded):
                lists[key] = top.items(key)
    return lists


def case_list(top: Fields) -> list[object]:
    return [item for items in _case_lists(top).values() for item in items]


def written_cases(top: Fields) -> list[dict[str, Any]]:
    return objects_in([*case_list(top), *top.items("scenarios"), *top.items("quality_evals")])


def _is_one_case(top: Fields) -> bool:
    return not top.key(*keys.LIST) and top.key(*keys.PROMPT) is not None


def _has_evals(top: Fields) -> bool:
    return any(key in top.values for key in (*keys.LIST, *keys.PROMPT, "checks")) or bool(_case_lists(top))


def _evals(source: Source) -> Iterator[Case]:
    for number, (key, items) in enumerate(_case_lists(source.top).items()):
        for id_, entry in identify(items, source.path):
            # As one string instead of a list, `expected_behavior` is another name for the expected output.
            if isinstance(prose := entry.values.get("expected_behavior"), str) and not entry.key(*keys.OUTPUT):
                entry = entry.having(expected_output=prose, expected_behavior=None)
            # Each list may count its ids from 1, so those of a further list start with its key.
            case = read_case(f"{key}/{id_}" if number else id_, entry, source)
            yield replace(case, depth=Depth.DECIDE) if _only_decides(case, entry) else case
    yield from _queries(_queries_apart(source.top), source)


def _only_decides(case: Case, entry: Fields) -> bool:
    """`check` with `pass_criteria` marks a case about a decision, unless another check needs the work done."""
    items = objects_in(entry.items("assertions", "expectations"))
    checks = (assertion.check for assertion in case.assertions if assertion.check)
    on_the_answer = (
        isinstance(it, Contains) or (isinstance(it, Regex) and it.target == "last_message") for it in checks
    )
    return any({"check", "pass_criteria"} <= item.keys() for item in items) and all(on_the_answer)


# Trigger sets: prompts on which a skill should, or should not, be picked.

_SIDES = (*keys.TRIGGER, "should_not_trigger", "shouldNotTrigger", "near_neighbor", "nearNeighbor")


def all_queries(top: Fields) -> list[object]:
    return case_list(top) + _queries_apart(top)


def is_trigger_set(top: Fields) -> bool:
    items = [Fields(item, top.place) for item in objects_in(all_queries(top)[: limits.CASES])]
    return any(item.key(*keys.TRIGGER) for item in items) and not any(item.key(*keys.GRADED) for item in items)


def _queries_apart(top: Fields) -> list[object]:
    """The queries in lists of their own, which a file may hold beside other cases."""
    queries = [item for items in map(top.items, keys.QUERY_LISTS) if objects_in(items) for item in items]
    for side in _SIDES:
        for item in top.items(side) if isinstance(top.values.get(side), list) else ():
            query = item if isinstance(item, dict) else {"query": item}
            queries.append({"should_trigger": side in keys.TRIGGER, **query})
    return queries


def _queries(items: list[object], source: Source) -> Iterator[Case]:
    """A query with no id is known by its words, so that adding or moving one renames no other."""
    uses: Counter[str] = Counter()
    for id_, entry in identify(items, source.path):
        if entry.flag(*keys.TRIGGER) is None:
            raise entry.error('does not say whether the skill should trigger; add "should_trigger"')
        prompt, name = entry.text(*keys.PROMPT, "text"), None
        if not entry.key(*keys.ID, "name"):
            own, name = f"trigger-{id_from_text(prompt)}", one_line(prompt, 60)
            uses[own] += 1
            id_ = own if uses[own] == 1 else f"{own}-{uses[own]}"
        case = read_case(id_, entry.having(prompt=prompt), source)
        yield replace(case, name=name or case.name)


# Files of `scenarios`, which are decisions to make or tasks to do, and of `trigger_evals` with `quality_evals`.

_BULLET = re.compile(r"^(?:[-*+•]|[0-9]+[.)])[ \t]+", re.MULTILINE)
_OF_A_DECISION = {"context", "expected_behavior", "anti_patterns"}
_OF_A_TASK = {"rubric", "setup", "timeout", "expect_activation", "expect_tools", "reject_tools"}


def _has_scenarios(top: Fields) -> bool:
    return not top.key(*keys.LIST) and any(key in top.values for key in keys.SCENARIO_LISTS)


def _scenarios(source: Source) -> list[Case]:
    path, top = source.path, source.top
    scenarios = identify(top.items("scenarios"), path)
    read = _task if _are_tasks([entry for _, entry in scenarios], path) else _decision
    cases = [read(id_, entry, source) for id_, entry in scenarios]
    cases += _queries(top.items("trigger_evals"), source)
    cases += (read_case(id_, entry, source) for id_, entry in identify(top.items("quality_evals"), path, "quality-"))
    return [replace(case, tags=tuple(dict.fromkeys([*case.tags, *top.texts("tags")]))) for case in cases]


def _are_tasks(scenarios: list[Fields], path: str) -> bool:
    """Whether the file is in the dialect of dotnet/skills, which shares only the word `scenarios` with the other."""
    used = {key for entry in scenarios for key in entry.values}
    items = (item for entry in scenarios for item in objects_in(entry.items("assertions")))
    has_its_types = any(str(item.get("type")).startswith(("output_", "file_", "exit_")) for item in items)
    has_its_name = posixpath.basename(path) in ("eval.yaml", "eval.yml")
    return not used & _OF_A_DECISION and (has_its_name or has_its_types or bool(used & _OF_A_TASK))


def _task(id_: str, entry: Fields, source: Source) -> Case:
    """In that dialect, a file exists whoever made it."""
    case = read_case(id_, entry, source)
    assertions = (
        replace(each, check=replace(each.check, with_fixtures=True)) if isinstance(each.check, FileExists) else each
        for each in case.assertions
    )
    return replace(case, assertions=tuple(assertions))


def _decision(id_: str, entry: Fields, source: Source) -> Case:
    prompt = "\n\n".join(filter(None, [entry.text("context"), entry.text(*keys.PROMPT)]))
    if not prompt.strip():
        raise entry.error('has no context; add "context", the situation to put to the agent')
    lists = {key: _points(entry.values.get(key)) for key in ("expected_behavior", "anti_patterns")}
    return replace(read_case(id_, entry.having(**lists, prompt=prompt), source), depth=Depth.DECIDE)


def _points(value: object) -> object:
    """Split text into its outermost bullets. What leads up to them goes with each, for the judge."""
    if not isinstance(value, str):
        return value
    lead, *points = (part.strip() for part in _BULLET.split(textwrap.dedent(value)))
    if not points:
        return lead
    introduces = lead.endswith((":", "\N{FULLWIDTH COLON}"))
    context = f"This is one point under: {lead}" if introduces else ""
    return [{"text": point, "criteria": context} for point in ([] if introduces else [lead]) + points if point]


_FORMATS: dict[Format, tuple[Callable[[Fields], bool], Callable[[Source], Iterable[Case]]]] = {
    Format.SCENARIOS: (_has_scenarios, _scenarios),
    Format.TRIGGERS: (is_trigger_set, lambda source: _queries(all_queries(source.top), source)),
    Format.EVALS_JSON: (_has_evals, _evals),
}
"""How to recognise each, in this order, and how to read its cases."""
