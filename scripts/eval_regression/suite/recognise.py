"""Telling a suite from the other JSON and YAML files of a repository, by its keys."""

import posixpath
import re
from enum import IntEnum

from eval_regression.errors import InputError
from eval_regression.files import decoded
from eval_regression.suite import triggers
from eval_regression.suite.candidates import has_suite_name
from eval_regression.suite.cases import case_lists
from eval_regression.suite.fields import Fields
from eval_regression.suite.layout import home_of, is_eval_folder
from eval_regression.suite.parsed import read_top
from eval_regression.suite.spellings import (
    OUTPUT_KEYS,
    PROMPT_KEYS,
    RESULT_KEYS,
    SCRIPT_KEYS,
    TRIGGER_KEYS,
    WANTED_KEYS,
)
from eval_regression.tree import Tree, relative

_ASKS = re.compile(rf"\b({'|'.join((*PROMPT_KEYS, *SCRIPT_KEYS, 'context', *TRIGGER_KEYS))})['\"]?\s*:")
_GRADES = re.compile(rf"\b({'|'.join((*WANTED_KEYS, *TRIGGER_KEYS, 'expected_output'))})['\"]?\s*:")
_RECORDS = re.compile(r"result|(^|/)(iteration-\d|eval_metadata\.json)|-workspace/")


class Rank(IntEnum):
    """Where two suites of a skill use the same ids, the earlier one keeps them. Histories rely on this order."""

    USUAL = 1
    OTHER = 2


def rank_of(tree: Tree, path: str) -> Rank | None:
    """None if the file is no suite."""
    if has_suite_name(path):
        return Rank.USUAL if tree.is_file(path) else None
    name = posixpath.basename(path).lower()
    in_evals = is_eval_folder(tree, posixpath.dirname(path))
    if _RECORDS.search(relative(path.lower(), home_of(tree, path))):
        return None
    text = ""
    try:
        text = tree.read(path).decode(errors="replace").replace("\0", "")
        top = read_top(tree, path) if _ASKS.search(text) or in_evals else None
    except InputError:  # a typo must not make a suite vanish
        if in_evals and ("trigger" in name or "eval_set" in name):
            return Rank.USUAL
        return Rank.OTHER if _ASKS.search(text) and _GRADES.search(text) else None
    if top and triggers.recognises(top):
        return None if triggers.holds_results(top) else Rank.USUAL if in_evals else Rank.OTHER
    return Rank.OTHER if top and _holds_cases(top, in_evals or "eval" in name) else None


def is_like_a_case(line: bytes) -> bool:
    text = decoded(line)
    return bool(_ASKS.search(text) and _GRADES.search(text)) and not any(f'"{key}"' in text for key in RESULT_KEYS)


def _holds_cases(top: Fields, expected_here: bool) -> bool:
    """Inputs with expected values may as well be a script's test data, so they count only where evals are expected."""
    graded = (*WANTED_KEYS, *TRIGGER_KEYS, *(OUTPUT_KEYS if expected_here else ()))
    lists = [*case_lists(top).values(), top.items("scenarios"), top.items("quality_evals")]
    items = [item for items in lists for item in items if isinstance(item, dict)]
    return not any(item.keys() & RESULT_KEYS for item in items) and any(
        {"prompt", "expected_output"} <= item.keys()
        or (item.keys() & {*PROMPT_KEYS, *SCRIPT_KEYS, "context"} and item.keys() & graded)
        for item in items
    )
