"""Trigger sets: prompts on which a skill should, or should not, be picked."""

from collections import Counter
from dataclasses import replace

from eval_regression import limits
from eval_regression.suite.assertions import id_from_text
from eval_regression.suite.cases import Source, case_list, checked, identify, read_case
from eval_regression.suite.fields import OUTPUT_KEYS, PROMPT_KEYS, QUERY_LIST_KEYS, TRIGGER_KEYS, WANTED_KEYS, Fields
from eval_regression.suite.model import Case, Format, Suite
from eval_regression.text import one_line

_SIDES = {
    "should_trigger": True,
    "shouldTrigger": True,
    "should_not_trigger": False,
    "shouldNotTrigger": False,
    "near_neighbor": False,
    "nearNeighbor": False,
}
_RESULT_KEYS = {"trigger_rate", "triggered", "pass", "passed"}


def recognises(top: Fields) -> bool:
    items = [Fields(item, top.place) for item in _items(top)[: limits.CASES] if isinstance(item, dict)]
    return any(item.key(*TRIGGER_KEYS) for item in items) and not any(
        item.key(*WANTED_KEYS, *OUTPUT_KEYS) for item in items
    )


def holds_results(top: Fields) -> bool:
    """Whether the file records a run of a trigger set, whose shape it shares."""
    return any(isinstance(item, dict) and item.keys() & _RESULT_KEYS for item in _items(top))


def read(source: Source) -> Suite:
    return Suite(source.path, Format.TRIGGERS, checked(read_queries(_items(source.top), source), source.path))


def read_queries(items: list[object], source: Source) -> list[Case]:
    """A query with no id is known by its words, so that adding or moving one renames no other."""
    cases = []
    uses: Counter[str] = Counter()
    for id_, entry in identify(items, source.path):
        if entry.flag(*TRIGGER_KEYS) is None:
            raise entry.error('does not say whether the skill should trigger; add "should_trigger"')
        prompt, name = entry.text(*PROMPT_KEYS, "text"), None
        if not entry.key("id", "eval_id", "name"):
            own, name = f"trigger-{id_from_text(prompt)}", one_line(prompt, 60)
            uses[own] += 1
            id_ = own if uses[own] == 1 else f"{own}-{uses[own]}"
        case = read_case(id_, replace(entry, values={**entry.values, "prompt": prompt}), source)
        cases.append(replace(case, name=name or case.name))
    return cases


def queries_apart(top: Fields) -> list[object]:
    """The queries in lists of their own, which a file may hold beside other cases."""
    listed = [top.items(key) for key in QUERY_LIST_KEYS]
    sides = {key: expected for key, expected in _SIDES.items() if isinstance(top.values.get(key), list)}
    return [
        *(item for items in listed if any(isinstance(each, dict) for each in items) for item in items),
        *(
            {"should_trigger": expected, **(item if isinstance(item, dict) else {"query": item})}
            for key, expected in sides.items()
            for item in top.items(key)
        ),
    ]


def _items(top: Fields) -> list[object]:
    return case_list(top) + queries_apart(top)
