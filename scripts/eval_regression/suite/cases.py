"""One case, with the aliases that all single-file formats share."""

from collections import Counter
from collections.abc import Sequence

from eval_regression import limits
from eval_regression.errors import InputError
from eval_regression.suite.assertions import distinct, output_assertion, read_assertions, trigger_assertion
from eval_regression.suite.fields import Fields, as_text
from eval_regression.suite.fixtures import FixtureReader
from eval_regression.suite.model import Case, DuplicateId, NoCases

LIST_KEYS = ("evals", "cases", "tests", "test_cases")
PROMPT_KEYS = ("prompt", "question", "query", "input", "task")
OUTPUT_KEYS = ("expected_output", "ground_truth", "expected")
TRIGGER_KEYS = ("should_trigger", "shouldTrigger")

_ID_KEYS = ("id", "eval_id")
_NAME_KEYS = ("name", "eval_name", "title")
_TAG_KEYS = ("tags", "case_set", "category", "difficulty", "behavioral_categories", "integrated_scenarios")


def case_list(top: Fields) -> list[object]:
    """A file's cases, which may be the file itself."""
    if top.key(*LIST_KEYS):
        return [item for key in LIST_KEYS for item in top.items(key)]
    return [top.values] if top.key(*PROMPT_KEYS) else top.items("checks")


def identify(items: Sequence[object], path: str, prefix: str = "") -> list[tuple[str, Fields]]:
    """Pair each case with its id: its own, else its name, else its position from 1."""
    if len(items) > limits.CASES:
        raise InputError(f"{path}: has more than {limits.CASES:,} cases; split it")
    cases = [Fields.of(item, f"{path}: the case at position {n}") for n, item in enumerate(items, 1)]
    ids = [_own_id(case) for case in cases]
    names = [case.text(*_NAME_KEYS).strip() for case in cases]
    uses = Counter(id_ or name for id_, name in zip(ids, names, strict=True))
    identified = []
    for position, (case, id_, name) in enumerate(zip(cases, ids, names, strict=True), 1):
        by_position = f"{prefix}{position}" if f"{prefix}{position}" not in uses else f"position-{position}"
        chosen = id_ or (name if name and uses[name] == 1 else by_position)
        identified.append((chosen, Fields(case.values, f"{path}: case {chosen}")))
    return identified


def _own_id(case: Fields) -> str:
    """Some exporters write the number 1 as 1.0."""
    id_ = case.text(*_ID_KEYS).strip()
    return id_.removesuffix(".0") if any(isinstance(case.values.get(key), float) for key in _ID_KEYS) else id_


def read_case(id_: str, fields: Fields, path: str, files: FixtureReader) -> Case:
    prompt = fields.text(*PROMPT_KEYS)
    if not prompt.strip():
        raise fields.error('has no prompt; add "prompt"')
    output_key = fields.key(*OUTPUT_KEYS)
    expected_output = as_text(fields.values[output_key]).strip() if output_key else ""
    assertions = read_assertions(fields)
    if expected_output and all(assertion.anti_pattern for assertion in assertions):
        assertions.insert(0, output_assertion(expected_output))
    should_trigger = fields.flag(*TRIGGER_KEYS)
    expects_no_skill = fields.values.get("expected_skill", ...) is None
    if should_trigger is not None or (expects_no_skill and not assertions):
        assertions.append(trigger_assertion(bool(should_trigger)))
    fixtures, missing = files.read(fields)
    return Case(
        id=id_,
        name=fields.text(*_NAME_KEYS).strip() or id_,
        prompt=prompt,
        assertions=distinct(assertions),
        expected_output=expected_output,
        fixtures=fixtures,
        missing_fixtures=missing,
        tags=tuple(dict.fromkeys(tag for key in _TAG_KEYS for tag in fields.texts(key))),
        category=", ".join(fields.texts("category")),
        tests_triggering=should_trigger is not None or expects_no_skill,
        file=path,
    )


def checked(cases: Sequence[Case], path: str) -> tuple[Case, ...]:
    """The cases of a suite, once it is sure that there are some and that their ids differ."""
    if not cases:
        raise NoCases(f"{path}: has no cases; add one with a prompt and an assertion")
    if odd := next((case.id for case in cases if "\0" in case.id), None):
        raise InputError(f"{path}: the id {odd!r} holds a NUL character; remove it")
    [(id_, uses)] = Counter(case.id for case in cases).most_common(1)
    if uses > 1:
        raise DuplicateId(f"{path}: {uses} cases have the id {id_!r}; give each its own")
    return tuple(cases)


def not_carried_out(fields: Fields) -> list[str]:
    """Warnings about what a case asks for and we never do."""
    warnings = [
        f"{fields.place} has a command_succeeds check, which is never run; the judge decides it from the transcript"
        for item in fields.items("assertions", "expectations", "checks")
        if isinstance(item, dict) and item.get("type") == "command_succeeds"
    ]
    if fields.key("scaffold"):
        warnings.append(f'{fields.place} has a scaffold, which is never run; give its input as "files"')
    return list(dict.fromkeys(warnings))
