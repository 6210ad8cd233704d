"""Whether the evals caught a fix being undone, as Markdown for a pull request and as JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_regression.credentials import Mask
from eval_regression.errors import Exit
from eval_regression.files import json_text, write_atomically
from eval_regression.reports.rendering import render_markdown
from eval_regression.reports.result_json import result_json
from eval_regression.results.result import AssertionResult, CaseResult, Result
from eval_regression.verdict.findings import Status, Verdict
from eval_regression.workflows.mutation.search import Fate
from eval_regression.workflows.mutation.undo import Commit
from eval_regression.workspace.layout import MUTATION_FILE, MUTATION_REPORT_FILE

_EXITS = {Fate.KILLED: Exit.OK, Fate.SURVIVED: Exit.FAILED, Fate.UNTESTED: Exit.INCONCLUSIVE}


@dataclass(frozen=True)
class Proof:
    commit: Commit
    result: Result
    """The old version has the fix."""
    places: tuple[tuple[str, int, int], ...]
    """The file, first line and last line of each part that was undone."""
    patch: str

    @property
    def catchers(self) -> list[CaseResult]:
        return self.result.cases_having(Status.REGRESSION)

    @property
    def failing(self) -> list[AssertionResult]:
        """These fail with the fix in place, so they could not have caught its loss."""
        return [each for each in self.result.assertions if each.old.total and not each.old.passed]

    @property
    def fate(self) -> Fate:
        result = self.result
        if result.verdict is Verdict.REGRESSED:
            return Fate.KILLED
        # A large suite nearly always has a failing assertion. In a case chosen as the guard, it may be the guard.
        hampered = result.header.partial and (self.failing or result.cases_having(Status.SKIPPED))
        return Fate.SURVIVED if result.verdict is Verdict.SAFE and not hampered else Fate.UNTESTED

    @property
    def exit(self) -> Exit:
        return Exit.INCONCLUSIVE if self.result.header.paused else _EXITS[self.fate]


def proof_markdown(proof: Proof) -> str:
    return render_markdown("mutation-revert.md.j2", proof=proof, patch=Mask()(proof.patch), Fate=Fate)


def proof_json(proof: Proof) -> dict[str, Any]:
    """The comparison's own document, in which `regressed` is the good news, and the undone parts as mutants."""
    ids = [each.case.id for each in proof.catchers]
    mutants = [
        {"file": file, "start": start, "end": end, "status": proof.fate.value, "killed_by": next(iter(ids), None)}
        for file, start, end in proof.places
    ]
    caught = None if proof.fate is Fate.UNTESTED else proof.fate is Fate.KILLED
    revert = {"commit": proof.commit.id, "subject": proof.commit.subject, "caught": caught, "caught_by": ids}
    return result_json(proof.result) | {"revert": revert, "mutants": mutants}


def save_proof(proof: Proof, folder: Path) -> None:
    write_atomically(folder / MUTATION_REPORT_FILE, proof_markdown(proof))
    write_atomically(folder / MUTATION_FILE, json_text(proof_json(proof)))
