"""Would the evals catch it if a past fix were lost? The working tree against itself with that commit undone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression.engine.scheduler import Engine
from eval_regression.results.record import CaseRecord, Side
from eval_regression.selection.choices import Choices
from eval_regression.selection.setup import Setup, set_up_one_version
from eval_regression.verdict.evidence import Policy
from eval_regression.versions.changes import changed_files
from eval_regression.versions.git import Repository
from eval_regression.versions.hunks import patch, split_edit
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.comparison.job import Comparison
from eval_regression.workflows.job import Session
from eval_regression.workflows.mutation.revert_report import Proof, proof_json, proof_markdown, save_proof
from eval_regression.workflows.mutation.undo import Commit, revert


@dataclass(frozen=True)
class Revert:
    setup: Setup
    """Its old version has the fix, and its new version does not."""
    policy: Policy
    commit: Commit

    def measure(self, engine: Engine) -> list[CaseRecord]:
        return Comparison(self.setup, self.policy).measure(engine)

    def conclude(self, measured: Sequence[CaseRecord], session: Session) -> Answer:
        """Nobody wrote the reverted version, so it goes into no history and is no comparison for blame to take up."""
        fixed, reverted = self.setup.old, self.setup.new
        places = tuple(
            (fixed.repository_path(hunk.path), hunk.old.start + 1, max(hunk.old.start + 1, hunk.old.stop))
            for hunk in split_edit(fixed, reverted)
        )
        result = Comparison(self.setup, self.policy).result(measured, session)
        proof = Proof(self.commit, result, places, patch(fixed, reverted).decode(errors="replace"))
        save_proof(proof, session.iteration.folder)
        return Answer(proof_markdown(proof), proof_json(proof), proof.exit)


def set_up_revert(choices: Choices, policy: Policy, ref: str) -> Revert:
    setup = set_up_one_version(choices)
    with Repository(Path(setup.top)) as repository:
        reverted = revert(repository, ref, setup.target, setup.new, setup.suites)
    setup = replace(
        setup,
        old=setup.new,
        new=reverted.version,
        sides=(setup.sides[1], Side(f"{reverted.commit.short} undone", reverted.version.digest)),
        changed_files=changed_files(setup.new, reverted.version),
        notes=(*setup.notes, *(f"{file} was left as it is, because it has changed since." for file in reverted.left)),
    )
    return Revert(setup, policy, reverted.commit)
