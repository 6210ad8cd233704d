"""One case, with the aliases that all single-file formats share."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from eval_regression import limits
from eval_regression.errors import InputError
from eval_regression.suite.assertions import distinct, output_assertion, read_assertions, trigger_assertion
from eval_regression.suite.commands import with_setup
from eval_regression.suite.conversations import read_script, with_conversation
from eval_regression.suite.fields import Fields, as_text
from eval_regression.suite.ignored import ignored_keys, nearest
from eval_regression.suite.model import Case, DuplicateId, NoCases
from eval_regression.suite.source import Source
from eval_regression.suite.spellings import (
    ID_KEYS,
    LIST_KEYS,
    NAME_KEYS,
    OUTPUT_KEYS,
    OWNER_KEYS,
    PROMPT_KEYS,
    QUERY_LIST_KEYS,
    TAG_KEYS,
    TRIGGER_KEYS,
    WANTED_KEYS,
)

_NOT_TO_RUN = re.compile(r"disabled|skip|retired|archive|draft|todo|example|result|baseline|history|^[_$#/]")
_READ_ELSEWHERE = ("scenarios", "quality_evals", "checks")


def case_lists(top: Fields) -> dict[str, list[object]]:
    """A file's cases by the key that lists them, the usual keys first and as one. The file may itself be a case."""
    if top.key(*LIST_KEYS):
        usual = [item for key in LIST_KEYS for item in top.items(key)]
    elif is_one_case(top):
        return {"": [top.values]}
    else:
        usual = top.items("checks")
    return ({"": usual} if usual else {}) | {key: top.items(key) for key in _other_lists(top)}


def is_one_case(top: Fields) -> bool:
    return not top.key(*LIST_KEYS) and top.key(*PROMPT_KEYS) is not None


def case_list(top: Fields) -> list[object]:
    return [item for items in case_lists(top).values() for item in items]


def _other_lists(top: Fields) -> list[str]:
    """The keys, such as `agent_evals`, that list prompts with something to grade."""

    def is_case(item: object) -> bool:
        return isinstance(item, dict) and all(item.keys() & keys for keys in (PROMPT_KEYS, WANTED_KEYS + OUTPUT_KEYS))

    known = (*LIST_KEYS, *_READ_ELSEWHERE, *QUERY_LIST_KEYS)
    lists = {key: value for key, value in top.values.items() if isinstance(key, str) and isinstance(value, list)}
    return [key for key in lists if key not in known and not _NOT_TO_RUN.search(key) and any(map(is_case, lists[key]))]


def skills_named(case: Fields) -> tuple[str, ...]:
    """The skills that a case says it is for."""
    return tuple(name.strip() for key in OWNER_KEYS for name in case.items(key) if isinstance(name, str))


def identify(items: Sequence[object], path: str, prefix: str = "") -> list[tuple[str, Fields]]:
    """Pair each case with its id: its own, else its name, else its position from 1."""
    if len(items) > limits.CASES:
        raise InputError(f"{path}: has more than {limits.CASES:,} cases; split it")
    cases = [Fields.of(item, f"{path}: the case at position {n}") for n, item in enumerate(items, 1)]
    ids = [_own_id(case) for case in cases]
    names = [case.text(*NAME_KEYS).strip() for case in cases]
    uses = Counter(id_ or name for id_, name in zip(ids, names, strict=True))
    identified = []
    for position, (case, id_, name) in enumerate(zip(cases, ids, names, strict=True), 1):
        by_position = f"{prefix}{position}" if f"{prefix}{position}" not in uses else f"position-{position}"
        chosen = id_ or (name if name and uses[name] == 1 else by_position)
        identified.append((chosen, replace(case, place=f"{path}: case {chosen}")))
    return identified


def _own_id(case: Fields) -> str:
    """Some exporters write the number 1 as 1.0."""
    id_ = case.text(*ID_KEYS).strip()
    return id_.removesuffix(".0") if any(isinstance(case.values.get(key), float) for key in ID_KEYS) else id_


def read_case(id_: str, fields: Fields, source: Source) -> Case:
    """Every key that has not been read by the end of this counts as ignored."""
    script = read_script(fields, fields.text(*PROMPT_KEYS))
    prompt = script.messages[0]
    if not prompt.strip():
        typo = nearest("prompt", map(str, fields.values.keys() - {"prompt"}))
        raise fields.error("has no prompt; " + (f'rename "{typo}" to "prompt"' if typo else 'add "prompt"'))
    output_key = fields.key(*OUTPUT_KEYS)
    expected_output = as_text(fields.values[output_key]).strip() if output_key else ""
    assertions = read_assertions(fields)
    assertions += [replace(each, turn=turn) for turn, entry in script.graded for each in read_assertions(entry)]
    if expected_output and all(assertion.anti_pattern for assertion in assertions):
        assertions.insert(0, output_assertion(expected_output))
    should_trigger = fields.flag(*TRIGGER_KEYS)
    stays_out = _is_not_for_this_skill(fields, source)
    if should_trigger is not None or (stays_out and not assertions):
        assertions.append(trigger_assertion(bool(should_trigger)))
    fixtures, missing = source.files.read(fields, prompt)
    case = Case(
        id=id_,
        name=fields.text(*NAME_KEYS).strip() or id_,
        prompt=prompt,
        assertions=distinct(assertions),
        expected_output=expected_output,
        fixtures=fixtures,
        missing_fixtures=missing,
        tags=tuple(dict.fromkeys(tag for key in TAG_KEYS for tag in fields.texts(key))),
        category=", ".join(fields.texts("category")),
        tests_triggering=should_trigger is not None or stays_out,
        file=source.path,
        owners=skills_named(fields),
        drafted=fields.get("drafted") is True,
    )
    case = source.mocks.add_to(with_setup(with_conversation(case, fields, script), fields), fields)
    return _with_ignored(case, fields, source)


def _is_not_for_this_skill(fields: Fields, source: Source) -> bool:
    expected = fields.get("expected_skill", "")
    names = [name for name in fields.items("expected_skill") if isinstance(name, str)]
    is_anothers = bool(names) and all(map(source.is_another_skill, names))
    return fields.flag("expect_activation") is False or expected is None or is_anothers


def _with_ignored(case: Case, fields: Fields, source: Source) -> Case:
    ignored = dict.fromkeys(ignored_keys(fields))
    source.remarks += [(case.id, each.sentence) for each in ignored if not each.matters]
    unhonoured = tuple(each.sentence for each in ignored if each.matters)
    return replace(case, unhonoured=case.unhonoured + unhonoured) if unhonoured else case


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
