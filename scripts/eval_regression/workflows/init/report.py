"""What `init` says when it is done."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from eval_regression.errors import Exit
from eval_regression.program import program
from eval_regression.reports.sections import Item, Section
from eval_regression.suite.appending import Entry
from eval_regression.suite.model import Aim
from eval_regression.text import counted
from eval_regression.versions.targets import Target
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.ending import JobEnd
from eval_regression.workflows.init.proof import Proof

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


def init_answer(
    end: JobEnd, target: Target, suite: str, added: Sequence[Entry], rules: Sequence[RuleResult] = ()
) -> Answer:
    title = f"Added {counted(len(added), 'model-drafted case')} to {suite}."
    if not added:
        title = "Nothing is written yet." if end.stopped else f"No case was added to {suite}."
    proven = ["Each passed twice with its rule in place, and failed twice without it."] if added and rules else []
    advice = f"Read the cases, and commit them. After your next edit: {program()} run {shlex.quote(target.path or '.')}"
    sections = [
        Section(lines=[*proven, *end.lines]),
        *(_listed(rules, status) for status in _HEADINGS),
        Section(lines=[advice] if added else []),
    ]
    listed = [{**asdict(each.aim), "status": each.status, "detail": each.detail} for each in rules]
    proofs = {each.proof for each in rules}
    has_nothing = bool(proofs) and not added and (Proof.GUARDS not in proofs or Proof.ERROR in proofs)
    code = Exit.INCONCLUSIVE if end.stopped or has_nothing else Exit.OK
    return end.answer("init", title, sections, {"suite": suite, "cases": added, "rules": listed}, code)


def _listed(rules: Sequence[RuleResult], status: str) -> Section:
    own = sorted((each for each in rules if each.status == status), key=lambda each: not each.proof)
    items = [Item(each.aim.place, each.aim.text, "" if status == "obeyed" else each.detail) for each in own]
    return Section(f"{_HEADINGS[status]}: {len(own)} of {counted(len(rules), 'rule')}", items=items)
