"""Joining the runs that another tool graded into cases, though the two versions may list different assertions."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from eval_regression.errors import InputError
from eval_regression.files import parse_json
from eval_regression.grading.files import Expectation, align
from eval_regression.results.record import CaseRecord, Header, Record, Run, Side
from eval_regression.runners.plugin_eval.results import EvalCase, EvalResults, is_plugin_eval, parse_plugin_eval
from eval_regression.suite.assertions import id_from_text
from eval_regression.suite.model import Assertion, Case
from eval_regression.text import counted, one_line
from eval_regression.tree import DiskTree
from eval_regression.trial import Ending, Grade, Trial, Usage
from eval_regression.verdict.evidence import Policy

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
    """`2 cases (a, b)`."""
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
