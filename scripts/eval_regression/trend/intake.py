"""Recording a result in any of the forms that `record` accepts."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eval_regression.errors import InputError
from eval_regression.runners.plugin_eval.results import EvalResults, is_plugin_eval, parse_plugin_eval
from eval_regression.text import timestamp
from eval_regression.trend.checkout import Checkout
from eval_regression.trend.from_results import append_comparison, both_versions
from eval_regression.trend.project import Project
from eval_regression.trend.record import Record, case_scores, mean, read_cases, read_score
from eval_regression.trial import Ending
from eval_regression.versions.git import Repository, find_root

_EXAMPLE = '{"overall": 0.9, "perCase": {"case": {"axis": 0.9}}}'


def record_document(project: Project, agent: str, document: Any, name: str) -> list[Record]:
    """Append the document's scores to the agent's history, and return what was new. `name` is its file, if any."""
    plugin_eval = parse_plugin_eval(document, name) if is_plugin_eval(document) else None
    try:
        match document:
            case {"partial": True}:
                raise InputError("covers only part of the suite, so its scores would mislead; record a full run")
            case _ if plugin_eval:
                record = _from_plugin_eval(plugin_eval)
            case {"verdict": _, "target": _, "cases": _}:
                return _record_own(project, agent, document, name)
            case {"repeats": _, "target": _, "cases": _}:
                raise InputError(
                    "is a result of `eval-regression score`, which records itself; "
                    "to record it, score again without --no-record, which repeats no finished trial"
                )
            case dict():
                record = _from_plain(document)
            case _:
                record = _from_plain({"perCase": document})
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return [_append(project, agent, record, name)]


def _from_plain(document: Mapping[str, Any]) -> Record:
    scores = read_cases(document.get("perCase", document.get("cases", {})))
    cases = {name: case_scores(name, axes) for name, axes in scores.items()}
    if "overall" in document:
        overall = read_score(document["overall"], '"overall"')
    elif cases:
        overall = mean(case.score for case in cases.values())
    else:
        raise InputError(f"holds no scores; write {_EXAMPLE}")
    model = document.get("model")
    return Record(overall, cases, model=model if isinstance(model, str) else None)


def _from_plugin_eval(results: EvalResults) -> Record:
    """A grader is an axis, scored by the share of finished trials that passed it."""
    uses = Counter(case.name for case in results.cases)
    cases, unscored = {}, []
    for case in results.cases:
        name = case.name if uses[case.name] == 1 else f"{case.name} ({case.folder})"
        finished = [trial for trial in case.trials if trial.ending is Ending.FINISHED]
        weights = {grader.name: grader.weight for grader in case.graders if grader.scored and grader.weight}
        if finished and weights:
            axes = {axis: mean(trial.grades[axis].passed for trial in finished) for axis in weights}
            score = sum(axes[axis] * weight for axis, weight in weights.items()) / sum(weights.values())
            cases[name] = case_scores(name, axes)._replace(score=score)
        else:
            unscored.append(name)
    if not cases:
        problem = next((trial.problem for case in results.cases for trial in case.trials), "it has no runs")
        raise InputError(f"no case has a score ({problem}); record a run in which cases finished")
    return Record(mean(case.score for case in cases.values()), cases, tuple(unscored), results.model)


def _record_own(project: Project, agent: str, result: Mapping[str, Any], file: str) -> list[Record]:
    try:
        old, new = both_versions(result)
        if old is None or new is None:
            raise InputError("no case has a score on both versions, or none passed; record a conclusive run")
        if old.origin and new.origin:
            return append_comparison(project, agent, result)
        # With no content hash, only a commit can place it: these are scores from outside.
        cases = {new.name(id_): case for id_, case in new.cases.items()}
        return [
            _append(project, agent, Record(new.overall, cases, tuple(map(new.name, new.unscored)), new.model), file)
        ]
    except (AttributeError, KeyError, TypeError):
        raise InputError("is not a result.json as `eval-regression run` writes it; use the unedited file") from None


def _append(project: Project, agent: str, record: Record, file: str) -> Record:
    record = record._replace(ran_at=timestamp())
    if find_root(project.root):
        with Repository(project.root) as repository:
            checkout = Checkout(repository)
            dirty = checkout.is_dirty(project.history.folder, Path(file))
            record = record._replace(sha=checkout.head, dirty=dirty)
    with project.history.locked():
        project.history.append(agent, record)
    return record
