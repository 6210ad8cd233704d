"""Reading two files of `claude plugin eval --json` as one comparison."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from eval_regression.errors import InputError
from eval_regression.files import parse_json
from eval_regression.grading.files import Expectation
from eval_regression.importers.cases import FoundCase, Graded, absent, join
from eval_regression.results.record import Header, Record, Side
from eval_regression.runners.plugin_eval.results import EvalCase, EvalResults, is_plugin_eval, parse_plugin_eval
from eval_regression.suite.model import Assertion, Case
from eval_regression.tree import DiskTree
from eval_regression.trial import Usage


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
