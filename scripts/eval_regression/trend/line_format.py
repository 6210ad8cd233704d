"""A record's line in a history. A line without "format" has only ranAt, agent, git.sha, overall and perCase."""

from collections.abc import Mapping
from typing import Any, TypeVar

from eval_regression.errors import InputError
from eval_regression.trend.record import CaseScores, Count, Origin, Record, RunStatus, RunVerdict
from eval_regression.trend.scores import mean, read_cases, read_score
from eval_regression.verdict.security import is_security_case

FORMAT = 1
_T = TypeVar("_T")


def to_line(agent: str, record: Record) -> dict[str, Any]:
    additions = {
        "unscored": list(record.unscored),
        "names": dict(record.names),
        "model": record.model,
        "judge": record.judge,
        "origin": record.origin and record.origin._asdict(),
        "cases": record.origin and {name: _case_details(case) for name, case in record.cases.items()},
        "comparison": record.comparison and _comparison_fields(record.comparison),
    }
    return {
        "ranAt": record.ran_at,
        "agent": agent,
        **({"iterationDir": record.iteration} if record.iteration else {}),
        "git": {"sha": record.sha, "dirty": record.dirty},
        "overall": record.overall,
        "perCase": {name: dict(case.axes) for name, case in record.cases.items()},
        "format": FORMAT,
        **{key: value for key, value in additions.items() if value},
    }


def from_line(line: Any) -> Record:
    """Raises InputError if the line is no record."""
    try:
        if line.get("format", FORMAT) > FORMAT:
            raise InputError("a later release wrote it; update eval-regression")
        cases = read_cases(line.get("perCase") or {})
        git, details = line.get("git") or {}, line["cases"] if cases and "origin" in line else {}
        return Record(
            overall=read_score(line["overall"], '"overall"'),
            cases={name: case_scores(name, axes, details.get(name)) for name, axes in cases.items()},
            unscored=tuple(map(str, line.get("unscored", ()))),
            model=_optional_text(line.get("model")),
            judge=_optional_text(line.get("judge")),
            origin=_origin(line["origin"]) if "origin" in line else None,
            comparison=_comparison(line["comparison"]) if "comparison" in line else None,
            ran_at=_a(str, line["ranAt"]),
            sha=_optional_text(git.get("sha")),
            iteration=folder if isinstance(folder := line.get("iterationDir"), str) else None,
            dirty=git.get("dirty") is True,
            names={case: _a(str, name) for case, name in line.get("names", {}).items()},
        )
    except KeyError as error:
        raise InputError(f'"{error.args[0]}" is missing') from None
    except (AttributeError, TypeError, ValueError):
        raise InputError("it is not a record") from None


def case_scores(name: str, axes: Mapping[str, float], details: Mapping[str, Any] | None = None) -> CaseScores:
    """A case from its scores and, in our own records, the line's details about it."""
    if details is None:
        return CaseScores(axes, mean(axes.values()), is_security_case([name]))
    assertions = {axis: details["assertions"][axis] for axis in axes}
    return CaseScores(
        axes,
        read_score(details["score"], f"case {name!r}"),
        details["security"] is True,
        _optional_text(details["content"]),
        counts={axis: read_count(assertion) for axis, assertion in assertions.items()},
        texts={axis: _a(str, assertion["text"]) for axis, assertion in assertions.items()},
        full_hash=_optional_text(details.get("fullHash")),
    )


def read_count(fields: Mapping[str, Any]) -> Count:
    count = Count(_a(int, fields["passed"]), _a(int, fields["total"]))
    if not 0 <= count.passed <= count.total:
        raise InputError(f"{count.passed} passes in {count.total} trials is impossible; correct the count")
    return count


def _case_details(case: CaseScores) -> dict[str, Any]:
    assertions = {axis: {"text": case.label(axis), **count._asdict()} for axis, count in case.counts.items()}
    hashes = {"content": case.content, **({"fullHash": case.full_hash} if case.full_hash else {})}
    return {"score": case.score, "security": case.security, **hashes, "assertions": assertions}


def _comparison_fields(comparison: RunVerdict) -> dict[str, Any]:
    return {
        "old": comparison.old._asdict(),
        "commit": comparison.commit,
        "verdict": comparison.verdict,
        "broadDrop": comparison.broad_drop,
        "marks": [mark._asdict() for mark in comparison.marks],
    }


def _comparison(fields: Mapping[str, Any]) -> RunVerdict:
    marks = tuple(
        RunStatus(
            _a(str, mark["case"]), _optional_text(mark["axis"]), _a(str, mark["status"]), mark["security"] is True
        )
        for mark in fields["marks"]
    )
    commit, verdict = _optional_text(fields["commit"]), _a(str, fields["verdict"])
    return RunVerdict(_origin(fields["old"]), commit, verdict, fields["broadDrop"] is True, marks)


def _origin(fields: Mapping[str, Any]) -> Origin:
    return Origin(*(_a(str, fields[key]) for key in Origin._fields))


def _optional_text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _a(kind: type[_T], value: object) -> _T:
    if not isinstance(value, kind):
        raise TypeError(value)
    return value
