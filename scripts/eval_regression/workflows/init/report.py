"""What `init` says when it is done."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from eval_regression.credentials import Mask
from eval_regression.errors import Exit
from eval_regression.files import json_text, write_atomically
from eval_regression.program import program
from eval_regression.results.record import RunCounts
from eval_regression.suite.appending import Entry
from eval_regression.suite.model import Aim
from eval_regression.text import counted, one_line
from eval_regression.trial import Usage
from eval_regression.versions.targets import Target
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.init.proof import Proof

RESULT_FILE = "init.json"
_SHOWN = 8
_HEADINGS = {
    "guarded": "Guarded",
    "obeyed": "Obeyed without being told (or the case was too easy)",
    "unguarded": "Not guarded",
}


@dataclass(frozen=True)
class RuleResult:
    aim: Aim
    proof: Proof | None
    """None if no case was drafted for it."""
    detail: str = ""

    @property
    def status(self) -> str:
        return "guarded" if self.proof is Proof.GUARDS else "obeyed" if self.proof is Proof.OBEYED else "unguarded"


@dataclass(frozen=True)
class InitResult:
    target: Target
    suite: str
    written: Sequence[Entry]
    rules: Sequence[RuleResult] = ()
    runs: RunCounts = field(default_factory=RunCounts)
    spent: Usage = field(default_factory=Usage)
    notes: Sequence[str] = ()
    stopped: str = ""
    folder: Path | None = None

    @property
    def exit(self) -> Exit:
        proofs = {each.proof for each in self.rules}
        has_nothing = bool(proofs) and not self.written and (Proof.GUARDS not in proofs or Proof.ERROR in proofs)
        return Exit.INCONCLUSIVE if self.stopped or has_nothing else Exit.OK


def init_answer(result: InitResult) -> Answer:
    document = Mask()(_json(result))
    if result.folder:
        write_atomically(result.folder / RESULT_FILE, json_text(document))
    return Answer(Mask()("\n".join(_lines(result))), document, result.exit)


def _json(result: InitResult) -> dict[str, Any]:
    return {
        "format": 1,
        "target": result.target.name,
        "suite": result.suite,
        "cases": result.written,
        "rules": [{**asdict(each.aim), "status": each.status, "detail": each.detail} for each in result.rules],
        "runs": asdict(result.runs),
        "cost_usd": result.spent.cost_usd,
        "notes": result.notes,
        "stopped": result.stopped or None,
        "iteration_dir": result.folder and str(result.folder),
    }


def _lines(result: InitResult) -> Iterator[str]:
    written = counted(len(result.written), "model-drafted case")
    if result.stopped:
        yield f"Nothing is written yet: {result.stopped}"
    else:
        yield f"Added {written} to {result.suite}." if result.written else f"No case was added to {result.suite}."
    if result.written and result.rules:
        yield "Each passed twice with its rule in place, and failed twice without it."
    for status, heading in _HEADINGS.items():
        rules = sorted((each for each in result.rules if each.status == status), key=lambda each: not each.proof)
        if rules:
            yield f"\n{heading}: {len(rules)} of {counted(len(result.rules), 'rule')}"
        for each in rules[:_SHOWN]:
            yield f"  {each.aim.place}  {one_line(each.aim.text, 70)}"
            yield from [f"    {one_line(each.detail)}"] if each.detail and status != "obeyed" else ()
        if len(rules) > _SHOWN:
            yield f"  and {len(rules) - _SHOWN} more, in {result.folder}/{RESULT_FILE}"
    yield ""
    yield from result.notes
    if result.rules:
        cost = "" if result.spent.cost_usd is None else f", ${result.spent.cost_usd:.2f}"
        yield f"{counted(result.runs.executed, 'run')}, {result.runs.reused} reused{cost}."
    if result.written:
        command = f"{program()} run {shlex.quote(result.target.path or '.')}"
        yield f"Read the cases, and commit them. After your next edit: {command}"
