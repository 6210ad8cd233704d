"""Whether a record measured the suite that is checked out."""

from collections.abc import Callable, Mapping
from pathlib import Path
from posixpath import dirname
from typing import NamedTuple

from eval_regression.corpus.matching import Matching
from eval_regression.tree import Tree
from eval_regression.trend.record import Record
from eval_regression.versions.targets import Target


class SuiteCase(NamedTuple):
    name: str
    skill: str | None
    content: str
    full_hash: str
    file: str = ""


SuiteCases = Mapping[str, SuiteCase]
"""By id. Empty when the target's suites cannot be read."""
SuiteReader = Callable[[Path, Tree, Target], SuiteCases]


def unmeasured(record: Record, suite: SuiteCases) -> list[str]:
    """The names of the cases edited or added since. A plugin's record may leave out whole skills."""
    seen = {*record.cases, *record.unscored}
    skills = {case.skill for id_, case in suite.items() if id_ in seen} or {case.skill for case in suite.values()}
    return [
        case.name
        for id_, case in suite.items()
        if (not record.cases[id_].is_of(case.content, case.full_hash) if id_ in record.cases else id_ not in seen)
        and case.skill in skills
    ]


def renumbered(record: Record, suite: SuiteCases) -> Record:
    """The record with the ids that its cases have today. In a plugin, a case stays within its skill's prefix."""
    contents = dict.fromkeys(record.unscored) | {id_: case.content for id_, case in record.cases.items()}
    matching = Matching(
        ((id_, content, record.name(id_)) for id_, content in contents.items()),
        ((id_, case.content, case.name) for id_, case in suite.items()),
    )
    matching.by_key(lambda case: case[:2])
    matching.by_key(lambda case: (dirname(case[0]), case[1]))
    matching.by_key(lambda case: (dirname(case[0]), case[2]))
    matching.by_key(lambda case: case[0])
    ids = {id_: f"{id_} (removed)" if id_ in suite else id_ for id_ in contents}
    ids |= {old[0]: new[0] for old, new in matching.pairs}
    run = record.comparison
    marks = tuple(mark._replace(case=ids.get(mark.case, mark.case)) for mark in run.marks) if run else ()
    return record._replace(
        cases={ids[id_]: case for id_, case in record.cases.items()},
        unscored=tuple(ids[id_] for id_ in record.unscored),
        names={today: record.name(id_) for id_, today in ids.items()},
        comparison=run._replace(marks=marks) if run else None,
    )
