"""evals.json: skill-creator's format and its dialects."""

from dataclasses import replace

from eval_regression.suite.cases import (
    LIST_KEYS,
    OUTPUT_KEYS,
    PROMPT_KEYS,
    case_list,
    checked,
    identify,
    not_carried_out,
    read_case,
)
from eval_regression.suite.checks import FileExists, Regex
from eval_regression.suite.fields import Fields
from eval_regression.suite.fixtures import FixtureReader
from eval_regression.suite.model import Case, Depth, Format, Suite
from eval_regression.suite.triggers import queries_apart, read_queries
from eval_regression.tree import Tree


def recognises(top: Fields) -> bool:
    return any(key in top.values for key in (*LIST_KEYS, *PROMPT_KEYS, "checks"))


def read(tree: Tree, path: str, top: Fields) -> Suite:
    files = FixtureReader(tree, path)
    entries = identify(case_list(top), path)
    cases = [_with_depth(read_case(id_, _prose_as_output(entry), path, files), entry) for id_, entry in entries]
    cases += read_queries(queries_apart(top), path, files)
    version = top.values.get("schema_version")
    return Suite(
        path,
        Format.EVALS_JSON,
        checked(cases, path),
        skill_name=top.text("skill_name", "skill") or None,
        schema_version=version if type(version) is int else None,
        warnings=tuple(warning for _, entry in entries for warning in not_carried_out(entry)),
    )


def _prose_as_output(entry: Fields) -> Fields:
    """As one string instead of a list, `expected_behavior` is another name for the expected output."""
    prose = entry.values.get("expected_behavior")
    if not isinstance(prose, str) or entry.key(*OUTPUT_KEYS):
        return entry
    return replace(entry, values={**entry.values, "expected_output": prose, "expected_behavior": None})


def _with_depth(case: Case, entry: Fields) -> Case:
    """`check` with `pass_criteria` marks a case about a decision, unless another check needs the work done."""
    items = entry.items("assertions", "expectations")
    decides = any(isinstance(item, dict) and {"check", "pass_criteria"} <= item.keys() for item in items)
    needs_work = any(
        check.needs_calls or isinstance(check, FileExists) or (isinstance(check, Regex) and "file" in check.target)
        for check in (assertion.check for assertion in case.assertions)
        if check
    )
    return replace(case, depth=Depth.DECIDE) if decides and not needs_work else case
