"""Whether a record measured the suite that is checked out."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from eval_regression.tree import Tree
from eval_regression.trend.record import Record
from eval_regression.versions.target import Target


class SuiteCase(NamedTuple):
    name: str
    skill: str | None
    content: str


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
        if (record.cases[id_].content != case.content if id_ in record.cases else id_ not in seen)
        and case.skill in skills
    ]
