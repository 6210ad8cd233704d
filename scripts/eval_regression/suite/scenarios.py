"""`*.eval.yaml`, which names two formats: `scenarios`, and `trigger_evals` with `quality_evals`."""

import posixpath
import re
import textwrap
from dataclasses import replace

from eval_regression.suite.cases import LIST_KEYS, PROMPT_KEYS, checked, identify, not_carried_out, read_case
from eval_regression.suite.fields import Fields
from eval_regression.suite.fixtures import FixtureReader
from eval_regression.suite.layout import SKILL_FILE, ancestors
from eval_regression.suite.model import Case, Depth, Format, Suite
from eval_regression.suite.triggers import read_queries
from eval_regression.tree import Tree, inside

_BULLET = re.compile(r"^(?:[-*+•]|[0-9]+[.)])[ \t]+", re.MULTILINE)


def recognises(top: Fields) -> bool:
    return not top.key(*LIST_KEYS) and any(key in top.values for key in ("scenarios", "trigger_evals", "quality_evals"))


def read(tree: Tree, path: str, top: Fields) -> Suite:
    subject = _subject(tree, path, top)
    files = FixtureReader(tree, path, subject)
    scenarios = identify(top.items("scenarios"), path)
    tasks = identify(top.items("quality_evals"), path, prefix="quality-")
    cases = [
        *(_scenario(id_, entry, path, files) for id_, entry in scenarios),
        *read_queries(top.items("trigger_evals"), path, files),
        *(read_case(id_, entry, path, files) for id_, entry in tasks),
    ]
    tagged = [replace(case, tags=tuple(dict.fromkeys([*case.tags, *top.texts("tags")]))) for case in cases]
    return Suite(
        path,
        Format.SCENARIOS,
        checked(tagged, path),
        skill_name=top.text("skill", "skill_name", "id") or None,
        subject=subject,
        warnings=tuple(warning for _, entry in scenarios + tasks for warning in not_carried_out(entry)),
    )


def _scenario(id_: str, entry: Fields, path: str, files: FixtureReader) -> Case:
    prompt = "\n\n".join(filter(None, [entry.text("context"), entry.text(*PROMPT_KEYS)]))
    if not prompt.strip():
        raise entry.error('has no context; add "context", the situation to put to the agent')
    lists = {key: _points(entry.values.get(key)) for key in ("expected_behavior", "anti_patterns")}
    case = read_case(id_, replace(entry, values={**entry.values, **lists, "prompt": prompt}), path, files)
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


def _subject(tree: Tree, path: str, top: Fields) -> str | None:
    """`skill_path` counts from the project's top, which may be any folder above the suite."""
    if declared := top.text("skill_path"):
        for base in ancestors(path):
            place = inside(posixpath.join(base, declared))
            if place is not None and (found := tree.resolve(place)) is not None:
                return posixpath.dirname(found) if posixpath.basename(found) == SKILL_FILE else found
    return None
