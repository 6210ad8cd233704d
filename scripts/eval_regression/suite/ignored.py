"""What to say about the keys of a suite that no reader asked for.

The readers are the only list of known keys: `Fields` remembers what they looked for and what they used.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from eval_regression.suite.fields import LABEL_KEYS, Fields
from eval_regression.text import one_line, some

_NOTE = re.compile(
    r"^([_$#/]|x[-_]|num_|total_)|(^|[-_ ])(notes?|comments?|description|rationale|purpose|why|reason|summary|todo"
    r"|author|licen[cs]e|version|source|links?|url|refs?|references?|issue|ticket|date|created|updated|at|meta|metadata"
    r"|priority|severity|labels?|title|name|id|scope|status|result|passed|evidence|rule|drafted"
    r"|tests_change|last_eval|pass_rate|plugin_dir|(eval|grader)_type)$|^type$"
)
_EXPECTS = re.compile(r"^(expect|require|forbid|reject|must|should|allowed|acceptable|max_)|assert|criteri|grader")
_SHAPES_THE_RUN = re.compile(
    r"(^|_)(scaffold|set_?up|before|hooks?|scripts?|commands?|env|environment|system|context|history|messages|turns?"
    r"|conversation|follow_?ups?|prompts?|inputs?|vars|files?|fixtures?|attachments?|images?|repo|repository|workspace|cwd|workdir"
    r"|resources|model|tools?|permissions?|mocks?|mcp|servers?|(pre)?conditions)($|_)"
)
_FLAGS = {
    "timeout": "--timeout",
    "timeout_seconds": "--timeout",
    "runs": "--runs",
    "trials": "--runs",
    "model": "--model",
    "allowed_tools": "--allow-tools",
}
_REMEDIES = {
    "max_turns": 'it only limits a case that has a "user", so remove it',
    "scaffold": 'give its input as "files" and its commands as "setup"',
    **{key: f"pass {flag} instead" for key, flag in _FLAGS.items()},
}


class Ignored(NamedTuple):
    sentence: str
    matters: bool
    """The case does less than its author meant."""


def ignored_keys(fields: Fields, where: str = "") -> Iterator[Ignored]:
    """Those of an object and of its parts, less plain notes."""
    yield from (Ignored(remark, False) for remark in fields.remarks)
    for key, value in fields.values.items():
        if key not in fields.used and value not in (None, "", [], {}) and (found := _judged(str(key), fields, where)):
            yield found
    for name, part in fields.parts:
        yield from ignored_keys(part, f" in {name}")


def nearest(word: str, known: Iterable[str]) -> str | None:
    """What a misspelt word was meant to be."""
    return next(iter(get_close_matches(word.strip().lower(), sorted(known), n=1, cutoff=0.8)), None)


def by_case(path: str, sentences: Iterable[tuple[str, str]]) -> list[str]:
    """One line for each sentence, however many cases it is about."""
    cases: dict[str, dict[str, None]] = defaultdict(dict)
    for case, sentence in sentences:
        cases[sentence][case] = None
    return [f"{path}: {_listed(list(ids))}: {sentence}" for sentence, ids in cases.items()]


def _listed(ids: list[str]) -> str:
    return f"{'cases' if ids[1:] else 'case'} {some([one_line(id_, 40) for id_ in ids], 3)}"


def _is_an_input(words: str) -> bool:
    """`file_url` and `mock_result` end like notes, and `setup_notes` is one."""
    return bool(_SHAPES_THE_RUN.match(words)) and words.endswith(("_url", "_name", "_source", "_result"))


def _judged(key: str, fields: Fields, where: str) -> Ignored | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key).lower()
    expects = bool(_EXPECTS.search(words))
    if _NOTE.search(words) and not (_EXPECTS.match(words) or _is_an_input(words)):
        return None
    start = f'"{one_line(key, 60)}"{where} is ignored'
    if key in fields.asked:
        return Ignored(f"{start}, because another key says the same kind of thing; merge them", key not in LABEL_KEYS)
    if meant := nearest(words, fields.asked):
        return Ignored(f'{start}; did you mean "{meant}"?', meant not in LABEL_KEYS)
    other = 'say it in "assertions"' if expects else "remove it, or start its name with _ if it is a note"
    return Ignored(f"{start}; {_REMEDIES.get(words, other)}", expects or bool(_SHAPES_THE_RUN.search(words)))
