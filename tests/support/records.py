"""Iterations made without running anything: ours through the real writer, and other tools' by hand."""

from eval_regression.results.record import CaseRecord, Header, Record, Run, Side
from eval_regression.results.result import decide_record
from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import Ending, Grade, Trial
from eval_regression.verdict.evidence import Policy
from eval_regression.workspace.layout import save_metadata, write_record


def run(marks, evidence="Seen.", **trial):
    """`run("PF")` passed the first assertion and failed the second."""
    grades = {f"a{number}": Grade(mark == "P", evidence) for number, mark in enumerate(marks)}
    return Run(Trial(Ending.FINISHED, grades=grades, **trial))


def case(id_, old=(), new=(), texts=("Asks first", "Tags"), prompt="Ship it.", **fields):
    assertions = tuple(Assertion(f"a{number}", text, grader="judge") for number, text in enumerate(texts))
    return CaseRecord(Case(id_, f"case {id_}", prompt, assertions), tuple(old), tuple(new), **fields)


def record(*cases, runs=1):
    policy = Policy(runs, confirm=False)
    return Record(Header("release", Side("1.0"), Side("1.1"), "2026-01-01T00:00:00Z", policy=policy), cases)


def write_iteration(folder, record):
    write_record(folder, record)
    save_metadata(decide_record(record, folder), folder)
    return folder


def grading(marks, texts=("Asks first", "Tags", "Pushes")):
    """`grading("PF?")` holds a pass, a failure and a null."""
    verdicts = [{"P": True, "F": False, "?": None}[mark] for mark in marks]
    return {
        "expectations": [{"text": t, "passed": v, "evidence": "Seen."} for t, v in zip(texts, verdicts, strict=False)]
    }


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
