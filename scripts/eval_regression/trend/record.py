"""One agent's scores at one time, as a line of its history. Named tuples keep `show` quick to start."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from eval_regression.collecting import by_key
from eval_regression.messages import InputError, one_line
from eval_regression.verdict.security import is_security_case

BARE_AXIS = "score"  # the axis of a case that was given as a bare number
_NAME_KEYS = ("name", "case", "id")
_AXES_KEYS = ("axes", "scores")
FORMAT = 1
_T = TypeVar("_T")


def read_score(value: object, place: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        shown = one_line(json.dumps(value, default=str), 40)
        raise InputError(f"{place} is {shown}; give a number from 0 to 1, such as 0.9")
    return float(value)


def read_cases(value: object) -> dict[str, dict[str, float]]:
    """Case -> axis -> score, from a mapping or a list of cases."""
    cases: dict[str, dict[str, float]] = {}
    for name, axes in _named(value):
        if name in cases:
            raise InputError(f"case {name!r} comes twice; give each case one entry")
        cases[name] = _read_axes(axes, f"case {name!r}")
    return cases


def mean(scores: Iterable[float]) -> float:
    values = list(scores)
    return round(sum(values) / len(values), 12)


def difference(old: float, new: float) -> float:
    """`new - old` as decimals have it: in floating point, 0.92 - 0.90 is more than 0.02."""
    return round(new - old, 12) + 0.0  # adding zero turns -0.0 into 0.0


def decimal(value: float, unlike: float | None = None) -> str:
    """Two decimal places, or as many as it takes to tell the value from `unlike`."""
    places = next((n for n in range(2, 13) if unlike is None or round(value, n) != round(unlike, n)), 2)
    return f"{value:.{places}f}"


def signed(change: float) -> str:
    return ("-" if change < 0 else "+") + decimal(abs(change), unlike=0)


def _named(cases: object) -> Iterator[tuple[str, Any]]:
    if isinstance(cases, dict):
        yield from cases.items()
        return
    if not isinstance(cases, list):
        raise InputError('the cases are neither a mapping nor a list; write {"perCase": {"case": {"axis": 0.9}}}')
    for number, case in enumerate(cases, 1):
        names = [case[key] for key in _NAME_KEYS if key in case] if isinstance(case, dict) else []
        if not names or not isinstance(names[0], str | int):
            raise InputError(f'case {number} has no name; write {{"name": "case", "axes": {{"axis": 0.9}}}}')
        yield str(names[0]), {key: value for key, value in case.items() if key not in _NAME_KEYS}


def _read_axes(axes: object, place: str) -> dict[str, float]:
    if not isinstance(axes, dict):
        return {BARE_AXIS: read_score(axes, place)}
    scores = next((axes[key] for key in _AXES_KEYS if isinstance(axes.get(key), dict)), axes)
    if not scores:
        raise InputError(f"{place} has no score; give it one, or leave the case out")
    return {axis: read_score(score, f"{place}, axis {axis!r}") for axis, score in scores.items()}


class Count(NamedTuple):
    passed: int
    total: int

    @property
    def failed(self) -> int:
        return self.total - self.passed

    @property
    def rate(self) -> float:
        return self.passed / self.total


class CaseScores(NamedTuple):
    axes: Mapping[str, float]
    """In our own records, an axis is an assertion's id and its score is the share of trials that passed."""
    score: float
    security: bool
    content: str | None = None
    """The hash of the case as the suite had it."""
    counts: Mapping[str, Count] = MappingProxyType({})
    texts: Mapping[str, str] = MappingProxyType({})
    full_hash: str | None = None
    """Sees more of the case than `content` does. The first release's records lack it."""

    def is_of(self, content: str | None, full_hash: str | None) -> bool:
        """Whether these scores are of the case with those hashes. The full ones count where both are known."""
        return self.content == content and (self.full_hash == full_hash or not (self.full_hash and full_hash))

    def label(self, axis: str) -> str:
        return self.texts.get(axis, axis)


def overall_of(cases: Mapping[str, CaseScores]) -> float:
    return mean(case.score for case in cases.values()) if cases else 0.0


class Origin(NamedTuple):
    id: str
    """The same for the same trials of the same version, whenever they are recorded."""
    path: str
    """The target, which its name alone does not identify."""
    root: str
    content: str


class RunStatus(NamedTuple):
    """A status that `run` gave to an assertion or, with no axis, to a whole case."""

    case: str
    axis: str | None
    status: str
    security: bool


class RunVerdict(NamedTuple):
    """What `run` concluded about this version, kept so that `pr` need not judge the same trials again."""

    old: Origin
    commit: str | None
    """Where the old version came from; None when two models ran one version."""
    verdict: str
    broad_drop: bool
    marks: tuple[RunStatus, ...]


class Record(NamedTuple):
    overall: float
    cases: Mapping[str, CaseScores]
    """By name or, in our own records, by id."""
    unscored: tuple[str, ...] = ()
    """Cases of the suite that ended without a result. They were neither removed nor failed."""
    model: str | None = None
    origin: Origin | None = None
    """None for scores from outside."""
    comparison: RunVerdict | None = None
    ran_at: str = ""
    sha: str | None = None
    dirty: bool = False
    """Whether it measured edits on top of that commit."""
    names: Mapping[str, str] = MappingProxyType({})
    judge: str | None = None
    """None if no assertion needed one. The first release's records lack it."""
    iteration: str | None = None
    """The folder of the comparison that made it, from the repository's top."""

    @property
    def suite(self) -> tuple[str, ...]:
        return (*self.cases, *self.unscored)

    def has_another_judge(self, earlier: "Record") -> bool:
        return self.judge is not None and self.judge != earlier.judge

    def name(self, case: str) -> str:
        return self.names.get(case, case)

    def covers_the_same(self, other: "Record") -> bool:
        """Whether the two overall scores can be compared. A plugin's `run` covers only the affected skills."""
        return not (self.unscored or other.unscored or (self.origin and self.cases.keys() != other.cases.keys()))

    def change_since(self, earlier: "Record") -> float | None:
        """The change of the overall score. A case that either run lost or left out does not count."""
        if self.covers_the_same(earlier):
            return difference(earlier.overall, self.overall)
        shared = [name for name in self.cases if name in earlier.cases]
        changes = [self.cases[name].score - earlier.cases[name].score for name in shared]
        return difference(0, mean(changes)) if changes else None


class Commit(NamedTuple):
    sha: str | None
    """None for the edits in the working tree."""
    subject: str = ""

    @property
    def name(self) -> str:
        return self.sha[:8] if self.sha else "uncommitted"

    @property
    def title(self) -> str:
        return f"{self.name} ({one_line(self.subject, 72)})" if self.sha else "the uncommitted edits"


class Fall(NamedTuple):
    case: str
    commits: Sequence[Commit]
    """Those that changed the target between the two measured versions, oldest first."""
    end: Commit
    confirmed: bool

    @property
    def sentence(self) -> str:
        first, *_, last = (commit.title for commit in (self.commits[0], *self.commits))
        where = f"in one of {len(self.commits)} edits, from {first} to {last}" if self.commits[1:] else f"with {last}"
        return f"fell {where}." + ("" if self.confirmed else " That rests on too few trials to rule out noise.")


def by_subject(agent: str, records: Iterable[Record]) -> dict[str, list[Record]]:
    """Keep apart what only shares a name: each target, and the scores from outside. The keys are for people."""
    series = by_key(((each.origin.path or ".") if each.origin else "from outside", each) for each in records)
    return {f"{agent} ({subject})" if len(series) > 1 else agent: each for subject, each in series.items()}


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
    try:
        if line.get("format", FORMAT) > FORMAT:
            raise InputError("a later release wrote it; update eval-regression")
        cases = read_cases(line.get("perCase") or {})
        git, details = line.get("git") or {}, line["cases"] if cases and "origin" in line else {}
        return Record(
            overall=read_score(line["overall"], '"overall"'),
            cases={name: case_scores(name, axes, details.get(name)) for name, axes in cases.items()},
            unscored=tuple(map(str, line.get("unscored", ()))),
            model=_text(line.get("model")),
            judge=_text(line.get("judge")),
            origin=_origin(line["origin"]) if "origin" in line else None,
            comparison=_comparison(line["comparison"]) if "comparison" in line else None,
            ran_at=_a(str, line["ranAt"]),
            sha=_text(git.get("sha")),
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
    if not all(assertion["total"] for assertion in assertions.values()):
        raise InputError(f"case {name!r} has a score but no trial")
    return CaseScores(
        axes,
        read_score(details["score"], f"case {name!r}"),
        details["security"] is True,
        _text(details["content"]),
        counts={axis: read_count(assertion) for axis, assertion in assertions.items()},
        texts={axis: _a(str, assertion["text"]) for axis, assertion in assertions.items()},
        full_hash=_text(details.get("fullHash")),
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


def _comparison_fields(run: RunVerdict) -> dict[str, Any]:
    outcome = {"verdict": run.verdict, "broadDrop": run.broad_drop, "marks": [mark._asdict() for mark in run.marks]}
    return {"old": run.old._asdict(), "commit": run.commit, **outcome}


def _comparison(fields: Mapping[str, Any]) -> RunVerdict:
    marks = tuple(map(_mark, fields["marks"]))
    commit, verdict = _text(fields["commit"]), _a(str, fields["verdict"])
    return RunVerdict(_origin(fields["old"]), commit, verdict, fields["broadDrop"] is True, marks)


def _mark(mark: Mapping[str, Any]) -> RunStatus:
    return RunStatus(_a(str, mark["case"]), _text(mark["axis"]), _a(str, mark["status"]), mark["security"] is True)


def _origin(fields: Mapping[str, Any]) -> Origin:
    return Origin(*(_a(str, fields[key]) for key in Origin._fields))


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _a(kind: type[_T], value: object) -> _T:
    if not isinstance(value, kind):
        raise TypeError(value)
    return value
