"""Whether a drafted case guards its rule: an assertion must pass with the rule and fail without it, twice each.

The runs alternate and stop at the first that leaves no assertion standing, so a bad draft costs one or two.
"""

from dataclasses import dataclass, field
from enum import Enum

from eval_regression.edit.rules import without_rule
from eval_regression.engine.drive import Batch, Batches
from eval_regression.results.record import Run
from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import Ending
from eval_regression.versions.version import Version
from eval_regression.workflows.drafting.drafts import Draft

WITH_THE_RULE = (False, True, False, True)
"""For each run in turn. With one run of each, a quarter of the assertions that pass on a coin's toss would be kept."""


class Proof(Enum):
    """The most telling comes first."""

    GUARDS = "guards"
    OBEYED = "obeyed"
    FAILS = "fails"
    ERROR = "error"
    OPEN = "open"


_PROBLEMS = {
    Proof.GUARDS: "",
    Proof.OBEYED: "the drafted case passes without the rule too",
    Proof.FAILS: "the drafted case does not always pass with the rule in place",
    Proof.OPEN: "the job stopped before its case was proven",
}


@dataclass
class Candidate:
    draft: Draft
    case: Case
    runs: list[Run] = field(default_factory=list)

    def batches(self, intact: Version) -> Batches:
        while self.proof is Proof.OPEN:
            with_it = WITH_THE_RULE[len(self.runs)]
            version = intact if with_it else without_rule(intact, self.draft.topic.rule)
            runs = yield Batch([(version, self.case)], f"Trying the drafts with{'' if with_it else 'out'} their rules")
            self.runs += filter(None, runs)

    @property
    def standing(self) -> list[Assertion]:
        """The assertions that have done as they must in every run so far."""
        runs = list(zip(self.runs, WITH_THE_RULE, strict=False))
        assertions = self.case.assertions
        return [each for each in assertions if all(run.trial.grades[each.id].passed == wanted for run, wanted in runs)]

    @property
    def proof(self) -> Proof:
        if any(run.trial.ending is not Ending.FINISHED for run in self.runs):
            return Proof.ERROR
        if not self.standing:
            without = [run for run, with_it in zip(self.runs, WITH_THE_RULE, strict=False) if not with_it]
            obeyed = any(grade.passed for run in without for grade in run.trial.grades.values())
            return Proof.OBEYED if obeyed else Proof.FAILS
        return Proof.GUARDS if len(self.runs) == len(WITH_THE_RULE) else Proof.OPEN

    @property
    def problem(self) -> str:
        if self.proof is Proof.ERROR:
            return f"a run of the drafted case failed: {self.runs[-1].trial.problem}"
        return _PROBLEMS[self.proof]
