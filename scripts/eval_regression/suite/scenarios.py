"""Files of `scenarios`, which are decisions to make or tasks to do, and of `trigger_evals` with `quality_evals`."""

import posixpath
import re
import textwrap
from dataclasses import replace

from eval_regression.suite.assertions import counting_fixtures
from eval_regression.suite.cases import Source, checked, identify, read_case
from eval_regression.suite.fields import LIST_KEYS, PROMPT_KEYS, Fields
from eval_regression.suite.model import Case, Depth, Format, Suite
from eval_regression.suite.triggers import read_queries

_BULLET = re.compile(r"^(?:[-*+•]|[0-9]+[.)])[ \t]+", re.MULTILINE)
_OF_A_DECISION = {"context", "expected_behavior", "anti_patterns"}
_OF_A_TASK = {"rubric", "setup", "timeout", "expect_activation", "expect_tools", "reject_tools"}


def recognises(top: Fields) -> bool:
    return not top.key(*LIST_KEYS) and any(key in top.values for key in ("scenarios", "trigger_evals", "quality_evals"))


def read(source: Source) -> Suite:
    path, top = source.path, source.top
    scenarios = identify(top.items("scenarios"), path)
    tasks = identify(top.items("quality_evals"), path, prefix="quality-")
    read_scenario = _task if _are_tasks([entry for _, entry in scenarios], path) else _decision
    cases = [
        *(read_scenario(id_, entry, source) for id_, entry in scenarios),
        *read_queries(top.items("trigger_evals"), source),
        *(read_case(id_, entry, source) for id_, entry in tasks),
    ]
    tagged = [replace(case, tags=tuple(dict.fromkeys([*case.tags, *top.texts("tags")]))) for case in cases]
    return Suite(
        path,
        Format.SCENARIOS,
        checked(tagged, path),
        subject=source.declared,
    )


def _are_tasks(scenarios: list[Fields], path: str) -> bool:
    """Whether the file is in the dialect of dotnet/skills, which shares only the word `scenarios` with the other."""
    keys = {key for entry in scenarios for key in entry.values}
    items = (item for entry in scenarios for item in entry.items("assertions") if isinstance(item, dict))
    has_its_types = any(str(item.get("type")).startswith(("output_", "file_", "exit_")) for item in items)
    has_its_name = posixpath.basename(path) in ("eval.yaml", "eval.yml")
    return not keys & _OF_A_DECISION and (has_its_name or has_its_types or bool(keys & _OF_A_TASK))


def _task(id_: str, entry: Fields, source: Source) -> Case:
    case = read_case(id_, entry, source)
    return replace(case, assertions=tuple(map(counting_fixtures, case.assertions)))


def _decision(id_: str, entry: Fields, source: Source) -> Case:
    prompt = "\n\n".join(filter(None, [entry.text("context"), entry.text(*PROMPT_KEYS)]))
    if not prompt.strip():
        raise entry.error('has no context; add "context", the situation to put to the agent')
    lists = {key: _points(entry.values.get(key)) for key in ("expected_behavior", "anti_patterns")}
    case = read_case(id_, replace(entry, values={**entry.values, **lists, "prompt": prompt}), source)
    return replace(case, depth=Depth.DECIDE)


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
