"""evals.json: skill-creator's format and its dialects."""

from dataclasses import replace

from eval_regression.suite.cases import Source, case_lists, checked, identify, read_case
from eval_regression.suite.checks import CommandSucceeds, FileContains, FileExists, Regex
from eval_regression.suite.fields import LIST_KEYS, OUTPUT_KEYS, PROMPT_KEYS, Fields
from eval_regression.suite.model import Case, Depth, Format, Suite
from eval_regression.suite.triggers import queries_apart, read_queries


def recognises(top: Fields) -> bool:
    return any(key in top.values for key in (*LIST_KEYS, *PROMPT_KEYS, "checks")) or bool(case_lists(top))


def read(source: Source) -> Suite:
    path, top = source.path, source.top
    # Each list may count its ids from 1, so those of a further list start with its key.
    entries = [
        (f"{key}/{id_}" if number else id_, entry)
        for number, (key, items) in enumerate(case_lists(top).items())
        for id_, entry in identify(items, path)
    ]
    cases = [_with_depth(read_case(id_, _prose_as_output(entry), source), entry) for id_, entry in entries]
    cases += read_queries(queries_apart(top), source)
    version = top.get("schema_version")
    return Suite(
        path,
        Format.EVALS_JSON,
        checked(cases, path),
        schema_version=version if type(version) is int else None,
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
        check.needs_calls
        or isinstance(check, FileExists | FileContains | CommandSucceeds)
        or (isinstance(check, Regex) and "file" in check.target)
        for check in (assertion.check for assertion in case.assertions)
        if check
    )
    return replace(case, depth=Depth.DECIDE) if decides and not needs_work else case
