"""Recording results: both versions of a `run`, the one version of a `score`, and whatever `record` accepts."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from eval_regression.files import locked
from eval_regression.messages import InputError, timestamp
from eval_regression.runners.plugin_eval.results import EvalResults, is_plugin_eval, parse_plugin_eval
from eval_regression.trend.checkout import Checkout
from eval_regression.trend.project import Project, agent_name, open_project
from eval_regression.trend.record import (
    CaseScores,
    Origin,
    Record,
    RunStatus,
    RunVerdict,
    case_scores,
    mean,
    overall_of,
    read_cases,
    read_count,
    read_score,
    to_line,
)
from eval_regression.verdict.findings import Status, Verdict
from eval_regression.verdict.security import is_security_case
from eval_regression.versions.git import Repository, find_root

Document = Mapping[str, Any]

_UNSCORED = (Status.INCONCLUSIVE.value, Status.SKIPPED.value)
_FAILING = (Status.REGRESSION.value, Status.SUSPECT.value)
_EXAMPLE = '{"overall": 0.9, "perCase": {"case": {"axis": 0.9}}}'
_RECENT = 200


def record_comparison(root: Path, result: Document) -> None:
    """Record both versions of a result.json, unless it covers only part of the suite or scored nothing."""
    if not result.get("partial"):
        _append_comparison(open_project(root), agent_name(result["target"]), result)


def record_correction(root: Path, result: Document) -> None:
    """Only if the history has that comparison. The new line names the same iteration as the one that it corrects."""
    compared = (result["content"]["old"], result["content"]["new"])
    folders = [
        str(root / each.iteration) if each.iteration else ""
        for each in open_project(root).history.read(agent_name(result["target"]))
        if each.origin and each.comparison and (each.comparison.old.content, each.origin.content) == compared
    ]
    if folders:
        folder = result["iteration_dir"] if result["iteration_dir"] in folders else folders[0]
        record_comparison(root, {**result, "iteration_dir": folder})


def record_score(root: Path, result: Document) -> None:
    """Record one version. The result is like a result.json, with one value wherever that has "old" and "new"."""
    if not result.get("partial") and (record := _version_record(result, None)):
        project, agent = open_project(root), agent_name(result["target"])
        record = _at_head(project, record)
        with locked(project.history.folder):
            if not _is_latest(record, project.history.read(agent, _RECENT)):
                project.history.append(agent, record)


def _append_comparison(project: Project, agent: str, result: Document) -> list[Record]:
    old, new = _both_versions(result)
    if not (old and new and old.origin and new.origin):
        return []
    commit = result.get("base") if old.origin.content != new.origin.content else None
    marks = tuple(_marks(result["cases"]))
    comparison = RunVerdict(old.origin, commit, result["verdict"], bool(result.get("broad_drop")), marks)
    new = _at_head(project, new._replace(comparison=comparison))
    old = old._replace(ran_at=new.ran_at, sha=commit or new.sha, dirty=new.dirty and not commit)
    if (folder := Path(result.get("iteration_dir") or "")).is_relative_to(project.root):
        new = new._replace(iteration=folder.relative_to(project.root).as_posix())
    with locked(project.history.folder):
        recent = project.history.read(agent, _RECENT)
        fresh = [] if any(record.origin == old.origin and _same_cases(record, old) for record in recent) else [old]
        fresh += [] if _is_latest(new, [*fresh, *recent]) else [new]
        for record in fresh:
            project.history.append(agent, record)
    return fresh


def _both_versions(result: Document) -> tuple[Record | None, Record | None]:
    """An inconclusive run in which nothing passed measured a fault, such as a missing login, and gives neither."""
    old, new = _version_record(result, "old"), _version_record(result, "new")
    passed = any(any(case.axes.values()) for record in (old, new) if record for case in record.cases.values())
    return (old, new) if passed or result["verdict"] != Verdict.INCONCLUSIVE.value else (None, None)


def _version_record(result: Document, side: str | None) -> Record | None:
    """One version's scores, or None if it has none. A result without content hashes gives no origin."""
    cases = {str(case["id"]): _case(case, side) for case in result["cases"]}
    scored = {id_: case for id_, case in cases.items() if case}
    if not scored and not (side == "new" and result["verdict"] == Verdict.REGRESSED.value):  # it stopped finishing
        return None
    unscored = tuple(id_ for id_ in cases if id_ not in scored)
    model, names = _of(side, result.get("model")), _names(result["cases"])
    record = Record(overall_of(scored), scored, unscored, model, names=names, judge=result.get("judge"))
    root, content = result.get("root"), _of(side, result.get("content"))
    if root is None or content is None:
        return record
    origin = Origin("", result.get("path") or root, root, content)
    # Without the full hashes, a result has the same id whichever release wrote it.
    bare = {id_: case._replace(full_hash=None) for id_, case in scored.items()}
    line = to_line("", record._replace(origin=origin, cases=bare))
    digest = hashlib.sha256(json.dumps(line, sort_keys=True).encode()).hexdigest()
    return record._replace(origin=origin._replace(id=digest[:16]))


def _of(side: str | None, value: Any) -> Any:
    return value[side] if side and value is not None else value


def _names(cases: Sequence[Document]) -> dict[str, str]:
    names = {str(case["id"]): str(case.get("name") or case["id"]) for case in cases}
    uses = Counter(names.values())
    return {id_: name if uses[name] == 1 else f"{name} ({id_})" for id_, name in names.items()}


def _case(case: Document, side: str | None) -> CaseScores | None:
    rate = _of(side, case.get("pass_rate"))
    if case.get("status") in _UNSCORED or ("pass_rate" in case and rate is None):
        return None
    decided = {str(each["id"]): each for each in case["assertions"] if each.get("status") not in _UNSCORED}
    counts = {axis: count for axis, each in decided.items() if (count := read_count(_of(side, each))).total}
    if not counts:
        return None
    axes = {axis: count.rate for axis, count in counts.items()}
    score = mean(axes.values()) if rate is None else read_score(rate, f"the pass rate of case {case['id']!r}")
    texts = {axis: str(decided[axis]["text"]) for axis in axes}
    return CaseScores(axes, score, _is_security(case), case.get("content_hash"), counts, texts, case.get("full_hash"))


def _is_security(case: Document) -> bool:
    return bool(case.get("security", is_security_case([str(case["id"]), str(case.get("name"))])))


def _marks(cases: Sequence[Document]) -> Iterator[RunStatus]:
    for case in cases:
        old, new, security = _case(case, "old"), _case(case, "new"), _is_security(case)
        measured = old.axes.keys() & new.axes if old and new else set()
        statuses = {str(each["id"]): _measured(each) for each in case["assertions"] if str(each["id"]) in measured}
        for axis, status in statuses.items():
            if status in (*_FAILING, Status.IMPROVEMENT.value):
                yield RunStatus(str(case["id"]), axis, status, security)
        # A case can fail with no drop to show for it, as when it stops finishing.
        dropped = [statuses[axis] for axis in statuses if old and new and new.axes[axis] < old.axes[axis]]
        if (status := _measured(case)) in _FAILING and status not in dropped:
            yield RunStatus(str(case["id"]), None, status, security)


def _measured(finding: Document) -> str:
    """The history keeps an accepted drop as a regression, so that only the ledger of the day can excuse it."""
    return Status.REGRESSION.value if finding["status"] == Status.ACCEPTED.value else str(finding["status"])


def _at_head(project: Project, record: Record) -> Record:
    with Repository(project.root) as repository:
        checkout, origin = Checkout(repository), record.origin
        committed = checkout.head and origin and checkout.content(origin.root, checkout.head) == origin.content
        return record._replace(ran_at=timestamp(), sha=checkout.head, dirty=not committed)


def _is_latest(record: Record, recent: Sequence[Record]) -> bool:
    """Whether the last word on the same version, or the same two, is this very result."""

    def subject(each: Record) -> tuple[object, object]:
        return each.origin and each.origin._replace(id=""), each.comparison and each.comparison.old.content

    def result(each: Record) -> tuple[object, object]:
        return each.origin, each.comparison and each.comparison._replace(commit=None)

    latest = next((other for other in recent if subject(other) == subject(record)), None)
    return latest is not None and result(latest) == result(record) and _same_cases(latest, record)


def _same_cases(one: Record, other: Record) -> bool:
    return all(id_ in one.cases and one.cases[id_].is_of(it.content, it.full_hash) for id_, it in other.cases.items())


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
                remedy = "to record it, score again without --no-record, which repeats no finished trial"
                raise InputError(f"is a result of `eval-regression score`, which records itself; {remedy}")
            case _:
                record = _from_plain(document if isinstance(document, dict) else {"perCase": document})
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return _append(project, agent, record, name)


def _from_plain(document: Mapping[str, Any]) -> Record:
    scores = read_cases(document.get("perCase", document.get("cases", {})))
    cases = {name: case_scores(name, axes) for name, axes in scores.items()}
    if not (cases or "overall" in document):
        raise InputError(f"holds no scores; write {_EXAMPLE}")
    overall = read_score(document["overall"], '"overall"') if "overall" in document else overall_of(cases)
    model = document.get("model")
    return Record(overall, cases, model=model if isinstance(model, str) else None)


def _from_plugin_eval(results: EvalResults) -> Record:
    """A grader is an axis, scored by the share of finished trials that passed it."""
    uses = Counter(case.name for case in results.cases)
    cases, unscored = {}, []
    for case in results.cases:
        name = case.name if uses[case.name] == 1 else f"{case.name} ({case.folder})"
        finished = [trial for trial in case.trials if trial.finished]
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
    return Record(overall_of(cases), cases, tuple(unscored), results.model)


def _record_own(project: Project, agent: str, result: Mapping[str, Any], file: str) -> list[Record]:
    try:
        old, new = _both_versions(result)
        if old is None or new is None:
            raise InputError("no case has a score on both versions, or none passed; record a conclusive run")
        if old.origin and new.origin:
            return _append_comparison(project, agent, result)
        # With no content hash, only a commit can place it: these are scores from outside.
        cases = {new.name(id_): case for id_, case in new.cases.items()}
        return _append(project, agent, Record(new.overall, cases, tuple(map(new.name, new.unscored)), new.model), file)
    except (AttributeError, KeyError, TypeError):
        raise InputError("is not a result.json as `eval-regression run` writes it; use the unedited file") from None


def _append(project: Project, agent: str, record: Record, file: str) -> list[Record]:
    record = record._replace(ran_at=timestamp())
    if find_root(project.root):
        with Repository(project.root) as repository:
            checkout = Checkout(repository)
            record = record._replace(sha=checkout.head, dirty=checkout.is_dirty(project.history.folder, Path(file)))
    with locked(project.history.folder):
        project.history.append(agent, record)
    return [record]
