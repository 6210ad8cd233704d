"""Other tools' results as a comparison: two files of `claude plugin eval`, or an iteration of skill-creator's."""

import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from eval_regression.files import parse_json
from eval_regression.grading.files import Expectation, align, miscounted, parse_grading, text_of
from eval_regression.messages import InputError, counted, one_line, timestamp
from eval_regression.results.record import CaseRecord, Header, Record, Run, Side
from eval_regression.runners.plugin_eval.results import EvalCase, EvalResults, is_plugin_eval, parse_plugin_eval
from eval_regression.suite.assertions import id_from_text
from eval_regression.suite.fields import as_text
from eval_regression.suite.model import Assertion, Case
from eval_regression.tree import DiskTree
from eval_regression.trial import Ending, Grade, Transcript, Trial, Usage
from eval_regression.verdict.evidence import Policy
from eval_regression.workspace.read import Listing, natural

_UNCONFIRMED = "Another tool made these runs, so none confirms a drop: each status is the plain flip of the majority."


@dataclass(frozen=True)
class Graded:
    """A run as it was found. Only a finished trial has expectations."""

    trial: Trial
    expectations: Sequence[Expectation] = ()
    source: str = ""


@dataclass(frozen=True)
class FoundCase:
    case: Case
    """Its assertions are left to the join."""
    old: Sequence[Graded]
    new: Sequence[Graded]
    known: Mapping[str, Assertion] = field(default_factory=dict)
    """By id, where the other tool gives weights and kinds."""


def join(header: Header, found: Sequence[FoundCase]) -> Record:
    tables = [_Table(case) for case in found]
    cases = tuple(record for table in tables for record in table.records())
    reworded = [table.found.case.id for table in tables if table.reworded]
    left_out = [table.found.case.id for table in tables if table.never and (table.always or table.sometimes)]
    doubts = {
        "Assertions are worded differently between runs, and were paired by id or position": reworded,
        "Assertions that have no verdict in any run were left out": left_out,
    }
    notes = [f"{doubt}, in {named('case', ids)}." for doubt, ids in doubts.items() if ids]
    runs = min((min(len(case.old), len(case.new)) for case in found), default=1)
    policy = Policy(runs=max(runs, 1), confirm=False)
    return Record(replace(header, policy=policy, notes=(_UNCONFIRMED, *header.notes, *notes)), cases)


def named(noun: str, names: Sequence[str]) -> str:
    return f"{counted(len(names), noun)} ({one_line(', '.join(names), 100)})"


def absent(problem: str) -> Graded:
    return Graded(Trial(Ending.LOST, problem=problem))


class _Table:
    """One case's grades: a column for each assertion that any run lists, and a row for each run."""

    def __init__(self, found: FoundCase) -> None:
        self.found = found
        self.reworded = False
        self._columns: list[Expectation] = []
        self._new = [(run, self._row(run.expectations)) for run in found.new]  # first, so that its wording is shown
        self._old = [(run, self._row(run.expectations)) for run in found.old]
        self._assertions = list(self._distinct_assertions())
        rows = [row for _, row in (*self._old, *self._new) if row]
        graded = Counter(column for row in rows for column in row)
        columns = range(len(self._columns))
        self.always = [column for column in columns if 0 < graded[column] == len(rows)]
        self.sometimes = [column for column in columns if 0 < graded[column] < len(rows)]
        self.never = [column for column in columns if not graded[column]]

    def records(self) -> list[CaseRecord]:
        """A trial is graded in full or not at all, so assertions with gaps stand apart, where they hide no others."""
        case = self.found.case
        if not (self.always and self.sometimes):
            return [self._record(case, self.always or self.sometimes or self.never)]
        apart = replace(case, id=f"{case.id} (partly graded)", name=f"{case.name} (partly graded)")
        return [self._record(case, self.always), self._record(apart, self.sometimes)]

    def _row(self, expectations: Sequence[Expectation]) -> dict[int, Grade]:
        places = align(self._columns, self._in_known_words(expectations))
        columns = {at: column for column, at in enumerate(places) if at is not None}
        row = {}
        for position, each in enumerate(expectations):
            column = columns.get(position, len(self._columns))
            if column == len(self._columns):
                self._columns.append(each)
            self.reworded |= self._columns[column].text != each.text
            if each.passed is not None:
                row[column] = Grade(each.passed, each.evidence)
        return row

    def _in_known_words(self, expectations: Sequence[Expectation]) -> list[Expectation]:
        """Undo changes of case and punctuation. Exact matches come first, since `x < 1` is not `x > 1`."""
        texts, known = {each.text for each in expectations}, {each.text for each in self._columns}
        if texts <= known:
            return list(expectations)
        spare = {_words(each.text): each.text for each in self._columns if each.text not in texts}
        return [
            it if it.text in known else it._replace(text=spare.pop(_words(it.text), it.text)) for it in expectations
        ]

    def _distinct_assertions(self) -> Iterator[Assertion]:
        ids: Counter[str] = Counter()
        texts: Counter[str] = Counter()
        for each in self._columns:
            assertion = Assertion(_numbered(each.id or id_from_text(each.text), ids), _numbered(each.text, texts))
            yield self.found.known.get(assertion.id, assertion)

    def _record(self, case: Case, columns: Sequence[int]) -> CaseRecord:
        old, new = (tuple(self._run(*each, columns) for each in side) for side in (self._old, self._new))
        return CaseRecord(replace(case, assertions=tuple(self._assertions[column] for column in columns)), old, new)

    def _run(self, run: Graded, row: Mapping[int, Grade], columns: Sequence[int]) -> Run:
        if not run.trial.finished:
            return Run(run.trial)
        if gaps := [self._assertions[column].text for column in columns if column not in row]:
            problem = f'{run.source} has no verdict on "{one_line(gaps[0], 60)}"'
            return Run(replace(run.trial, ending=Ending.LOST, problem=problem))
        return Run(replace(run.trial, grades={self._assertions[column].id: row[column] for column in columns}))


def _words(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold()) or text


def _numbered(name: str, seen: Counter[str]) -> str:
    seen[name] += 1
    return name if seen[name] == 1 else _numbered(f"{name} ({seen[name]})", seen)


def read_plugin_evals(old_file: Path, new_file: Path) -> Record:
    old, new = _read(old_file), _read(new_file)
    if old_file.samefile(new_file):
        raise InputError(f"{new_file} is given twice; pass the old version's results, then the new version's")
    shared = {name for each in (old, new) for name, uses in Counter(c.name for c in each.cases).items() if uses > 1}
    olds, news = ({c.folder if c.name in shared else c.name: c for c in each.cases} for each in (old, new))
    found = []
    for key, case in (olds | news).items():
        known = {g.name: Assertion(g.name, g.name, grader=g.type, weight=g.weight * g.scored) for g in case.graders}
        runs = _runs(olds.get(key), old_file), _runs(news.get(key), new_file)
        found.append(FoundCase(Case(key, case.name, case.prompt, (), file=case.folder), *runs, known))
    stops = [f"{file} is partial ({each.partial})" for file, each in ((old_file, old), (new_file, new)) if each.partial]
    differences = {
        "models": old.model != new.model,
        "versions of Claude Code": old.claude_version != new.claude_version,
        "prompts": any(olds[key].prompt != news[key].prompt for key in olds.keys() & news.keys()),
    }
    header = Header(
        ", ".join(new.plugins) or new_file.stem,
        Side(str(old_file), model=old.model),
        Side(str(new_file), model=new.model),
        new.started_at,
        notes=tuple(f"The two files were made with different {what}." for what in differences if differences[what]),
        stopped="; ".join(stops),
        spent=Usage.total([old.usage, new.usage]),
    )
    return join(header, found)


def _read(file: Path) -> EvalResults:
    if not file.is_file():
        raise InputError(f"{file}: no such file; give one folder, or two files of `claude plugin eval --json`")
    real = file.resolve()
    document = parse_json(DiskTree(real.parent).read(real.name), str(file))
    if not is_plugin_eval(document):
        raise InputError(f"{file}: not the output of `claude plugin eval --json`; give two such files, or one folder")
    results = parse_plugin_eval(document, str(file))
    if not any(case.trials for case in results.cases):
        raise InputError(f"{file}: holds no run; check the --case and --tag that `claude plugin eval` was given")
    return results


def _runs(case: EvalCase | None, file: Path) -> list[Graded]:
    runs = []
    for trial in case.trials if case else ():
        expectations = [Expectation(name, name, grade.passed, grade.evidence) for name, grade in trial.grades.items()]
        runs.append(Graded(replace(trial, grades={}), expectations, str(file)))
    return runs or [absent(f"{file} has no run of it")]


_NEW = {"new", "with", "after", "candidate", "edited", "current", "improved", "treatment"}
_OLD = {"old", "withold", "before", "baseline", "base", "previous", "original", "control"}
_NOTHING = {"without", "no"}


def _choose_versions(names: Collection[str], old: str | None, new: str | None) -> tuple[str, str]:
    """The old and the new version's names, of which the user may have given either."""
    listed = ", ".join(sorted(names))
    for flag, name in (("--old", old), ("--new", new)):
        if name is not None and name not in names:
            raise InputError(f"no graded run belongs to {name!r}; give {flag} one of {listed}")
    if len(names) < 2:
        raise InputError(f"only {listed} has graded runs; grade a second version to compare it with")
    if old is not None and old == new:
        raise InputError(f"--old and --new are both {old}; name two of {listed}")
    rest = [name for name in names if name not in (old, new)]
    earlier, bare, later = ([name for name in rest if _role(name) in roles] for roles in (_OLD, _NOTHING, _NEW))
    olds = [old] if old else rest if new and len(rest) == 1 else earlier or bare
    news = [new] if new else rest if old and len(rest) == 1 else later
    if len(olds) != 1 or len(news) != 1:
        raise InputError(f"cannot tell the old and the new version among {listed}; pass --old NAME --new NAME")
    return olds[0], news[0]


def _role(name: str) -> str:
    return re.sub("skills?|version|plugin|[-_ ]", "", name.lower())


_GRADING, _TIMING = "grading.json", "timing.json"
_NAMED_GRADING = re.compile(r"(.+)[-_.]grading\.json")
_RUN = re.compile("run[-_]?[0-9]+")
_SECONDS = ("total_duration_seconds", "duration_seconds", "elapsed_seconds", "executor_duration_seconds")
_TRANSCRIPTS = ("transcript.md", "response.md", "output.md")


@dataclass(frozen=True)
class _Place:
    folder: Listing
    file: str = _GRADING

    @property
    def graded(self) -> bool:
        return self.file in self.folder.files

    @staticmethod
    def of(folder: Listing) -> "_Place":
        """Graders sometimes save their file among the outputs."""
        misplaced = _GRADING not in folder.files and "outputs" in folder.folders and _Place(folder.child("outputs"))
        return misplaced if misplaced and misplaced.graded else _Place(folder)


class ForeignIteration:
    def __init__(self, top: Listing, old: str | None, new: str | None) -> None:
        """`old` and `new` are the versions' names, where the user gave them."""
        self._folder, self._asked = Path(top.path), (old, new)
        top = top.child("runs") if "runs" in top.folders and not any(map(_eval_number, top.folders)) else top
        self._outer = {name: top.child(name) for name in top.folders if not name.startswith((".", "iteration"))}
        places = {(outer, inner): runs for outer, folder in self._outer.items() for inner, runs in _groups(folder)}
        graded = [names for names, runs in places.items() if any(run.graded for run in runs)]
        swap = _versions_come_first(graded, self._asked)
        self._places = {names[::-1] if swap else names: runs for names, runs in places.items()}
        self.versions = {names[0 if swap else 1] for names in graded}
        self._miscounted: list[str] = []
        self._unreadable: list[str] = []
        self._ignored: list[str] = []

    def read(self) -> Record:
        if not self.versions:
            raise InputError("no graded run was found; expected CASE/VERSION/grading.json, with or without run-N/")
        old, new = _choose_versions(self.versions, *self._asked)
        names = {case for case, version in self._places if version in (old, new)}
        names |= {name for name, each in self._outer.items() if "eval_metadata.json" in each.files} - self.versions
        cases = {name: self._case(name) for name in sorted(names, key=natural)}
        if len({case.id for case in cases.values()}) < len(cases):
            cases = {name: replace(case, id=as_text(name)) for name, case in cases.items()}
        found = [FoundCase(case, self._runs(name, old), self._runs(name, new)) for name, case in cases.items()]
        workspace = self._folder.parent if self._folder.name.startswith("iteration") else self._folder
        name, moment = as_text(workspace.name.removesuffix("-workspace")), timestamp(self._folder.stat().st_mtime)
        sides = _side(old, [case.old for case in found]), _side(new, [case.new for case in found])
        header = Header(name, *sides, moment, notes=tuple(self._notes(sorted(self.versions - {old, new}))))
        return join(header, found)

    def _notes(self, other_versions: Sequence[str]) -> Iterator[str]:
        if other_versions:
            yield f"Not compared: {named('version', other_versions)}. Choose with --old and --new."
        if self._unreadable:
            yield f"Left without a verdict: {named('missing or unreadable grading file', self._unreadable)}."
        if self._miscounted:
            yield f"The summary contradicts the grades in {named('file', self._miscounted)}. The grades count."
        if self._ignored:
            yield f"Ignored as unreadable: {named('metadata or timing file', self._ignored)}."

    def _case(self, name: str) -> Case:
        metadata = self._optional(self._outer[name], "eval_metadata.json") if name in self._outer else {}
        id_ = text_of(metadata, ["eval_id", "id"]) or _eval_number(name) or as_text(name)
        return Case(id_, text_of(metadata, ["eval_name", "name"]) or as_text(name), text_of(metadata, ["prompt"]), ())

    def _runs(self, case: str, version: str) -> list[Graded]:
        return list(map(self._run, self._places.get((case, version), ()))) or [absent(f"{version} has no run of it")]

    def _run(self, place: _Place) -> Graded:
        folder, source = place.folder, place.folder.place(place.file)
        alone = place.file == _GRADING  # otherwise the folder's other files may be another run's
        timing = self._optional(folder, _TIMING) if alone else {}
        try:
            document = folder.json(place.file, unique_keys=True)
            expectations = parse_grading(document, source)
        except InputError as error:
            self._unreadable.append(source)
            return absent(str(error))
        if miscounted(document, expectations):
            self._miscounted.append(source)
        if isinstance(document, dict) and isinstance(document.get("timing"), dict):
            timing = document["timing"] | timing
        model = text_of(timing, ["model", "executor_model"]) or None
        transcript = Transcript(_answer(folder) if alone else "")
        return Graded(Trial(Ending.FINISHED, transcript, _usage(timing), model), expectations, source)

    def _optional(self, folder: Listing, name: str) -> dict[str, Any]:
        with suppress(InputError):
            if isinstance(document := folder.json(name) if name in folder.files else {}, dict):
                return document
        self._ignored.append(folder.place(name))
        return {}


def _groups(outer: Listing) -> Iterator[tuple[str, list[_Place]]]:
    named_files = {match[1]: name for name in outer.files if (match := _NAMED_GRADING.fullmatch(name))}
    yield from ((inner, [_Place(outer, file)]) for inner, file in named_files.items())
    for inner in outer.folders - named_files.keys() - {"outputs", "inputs"}:
        folder = outer.child(inner)
        runs = [_Place.of(folder.child(name)) for name in sorted(filter(_RUN.fullmatch, folder.folders), key=natural)]
        if any(run.graded for run in runs):  # then a grading file above them is only their roll-up
            yield inner, runs
        elif (single := _Place.of(folder)).graded or runs or "outputs" in folder.folders or _TIMING in folder.files:
            yield inner, [single] if single.graded else runs or [single]


def _versions_come_first(graded: Sequence[tuple[str, str]], asked: Sequence[str | None]) -> bool:
    def likeness(names: set[str]) -> tuple[int, int, bool]:
        with_a_role = sum(_role(name) in _NEW | _OLD | _NOTHING for name in names)
        return len(names & set(asked)), min(2, with_a_role), not any(map(_eval_number, names))

    return likeness({outer for outer, _ in graded}) > likeness({inner for _, inner in graded})


def _eval_number(name: str) -> str | None:
    match = re.match("eval[-_]([0-9]+)", name)
    return match[1] if match else None


def _side(name: str, runs: Sequence[Sequence[Graded]]) -> Side:
    models = Counter(run.trial.model for case in runs for run in case if run.trial.model)
    return Side(as_text(name), model=models.most_common(1)[0][0] if models else None)


def _answer(folder: Listing) -> str:
    if folder.files.isdisjoint(_TRANSCRIPTS) and "outputs" in folder.folders:
        folder = folder.child("outputs")
    return next((folder.read(name).decode(errors="replace") for name in _TRANSCRIPTS if name in folder.files), "")


def _usage(timing: Mapping[str, Any]) -> Usage:
    """People write 0 for what they did not measure."""

    def figure(*keys: str) -> Any:
        values = (timing.get(key, 0) for key in keys)
        return next((each for each in values if type(each) in (int, float) and 0 < each < sys.maxsize), None)

    tokens, milliseconds = figure("total_tokens", "tokens"), figure("duration_ms")
    seconds = figure(*_SECONDS) or (milliseconds and milliseconds / 1000)
    return Usage(tokens and round(tokens), figure("cost_usd", "total_cost_usd"), seconds)
