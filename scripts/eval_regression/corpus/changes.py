"""A change to the evals, and the rules that classify it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import groupby

from eval_regression.messages import counted, markdown, one_line


class Severity(Enum):
    REGRESSION = "regression"
    MATERIAL = "material"
    BENIGN = "benign"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


_REGRESSION, _MATERIAL, _BENIGN = Severity
_RETIRE = "or record the reason and the replacement with `eval-regression corpus retire`."
_REVIEW = "Confirm that the case still tests what its tags claim, retag it if not, and run it again."
_SNAPSHOT = "Refresh any committed run manifests when you merge."
_SOURCE = "Record its source in references/sources.md. Then run `corpus check`, and the case again."
_NONE = "None."


class Kind(Enum):
    """A rule: its name, its class and the action that it requires."""

    SUITE_REMOVED = "suite-removed", _REGRESSION, f"Restore the suite, {_RETIRE}"
    SUITE_BROKEN = "suite-broken", _REGRESSION, "Repair the file: none of its cases can run."
    SUITE_DETACHED = "suite-detached", _REGRESSION, f"Restore the skill or point the suite at it again, {_RETIRE}"
    CASE_REMOVED = "case-removed", _REGRESSION, f"Restore the case, {_RETIRE}"
    CASE_SKIPPED = "case-skipped", _REGRESSION, "Restore the fixture or correct its path: the case cannot run."
    CASE_MOVED_AND_EDITED = "case-moved-and-edited", _REGRESSION, "Give the case its old id back, and keep the edit."
    ID_RENAMED = "id-renamed", _REGRESSION, "Give the case its old id back: results and the index refer to it."
    ID_SHIFTED = "id-shifted", _REGRESSION, "Restore the old numbers, and give new cases unused ones."
    RETIRED_ID_REUSED = "retired-id-reused", _REGRESSION, "Give the case an id that was never used."
    ASSERTION_DROPPED = "assertion-dropped", _REGRESSION, f"Restore or replace the assertion, {_RETIRE}"
    SECURITY_LOST = "security-lost", _REGRESSION, "Restore the name or tag, or retire the case and add a new one."
    COVERAGE_LOST = "coverage-lost", _REGRESSION, "Add or tag a case for it before you merge."
    CATEGORY_LOST = "category-lost", _REGRESSION, f"Put a case in the category, {_RETIRE}"
    REQUIREMENT_DROPPED = "requirement-dropped", _REGRESSION, f"Require the tag again, {_RETIRE}"
    LEDGER_ENTRY_REMOVED = "ledger-entry-removed", _REGRESSION, "Restore the entry: the ledger only grows."
    GUARD_FILE_BROKEN = "guard-file-broken", _REGRESSION, "Repair the file."
    TRIAL_INCOMPLETE = "trial-incomplete", _REGRESSION, "Find out why the trial did not complete, and run it again."

    SUITE_NOT_COMPARED = "suite-not-compared", _MATERIAL, "Review the file by eye, and make sure that it now loads."
    PROMPT_CHANGED = "prompt-changed", _MATERIAL, _REVIEW
    EXPECTED_OUTPUT_CHANGED = "expected-output-changed", _MATERIAL, _REVIEW
    ASSERTION_CHANGED = "assertion-changed", _MATERIAL, _REVIEW
    ASSERTION_REPLACED = "assertion-replaced", _MATERIAL, _REVIEW
    FIXTURE_CHANGED = "fixture-changed", _MATERIAL, _SOURCE
    SETUP_CHANGED = "setup-changed", _MATERIAL, _REVIEW
    TAG_LOST = "tag-lost", _MATERIAL, "Restore the tag, or regenerate the index without it."
    RETIRED_UNREPLACED = "retired-unreplaced", _MATERIAL, "Confirm that nothing needs to take its place."
    RETIRED_SUITE_BACK = "retired-suite-back", _MATERIAL, "Confirm that no case takes an id of the retired suite."
    LEDGER_ENTRY_EDITED = "ledger-entry-edited", _MATERIAL, "Confirm that the record is still true."

    RETIRED = "retired", _BENIGN, _NONE
    REWORDED = "reworded", _BENIGN, _SNAPSHOT
    NAME_CHANGED = "name-changed", _BENIGN, _NONE
    SUITE_MOVED = "suite-moved", _BENIGN, "Update its path in the index and the ledger, if they name it."
    SUITE_ADDED = "suite-added", _BENIGN, _NONE
    CASE_ADDED = "case-added", _BENIGN, _NONE
    ASSERTION_ADDED = "assertion-added", _BENIGN, _NONE

    def __init__(self, rule: str, severity: Severity, action: str) -> None:
        self.rule, self.severity, self.action = rule, severity, action

    def at(self, suite: str, case: str | None, detail: str) -> "Change":
        return Change(suite, case, self.rule, self.severity, detail, self.action)


@dataclass(frozen=True)
class Change:
    suite: str
    """The suite's path in the repository, or that of the index, ledger or config file."""
    case: str | None
    """The case's id, as it was before the change; None when the change is to the whole file."""
    kind: str
    severity: Severity
    detail: str
    """One sentence. It quotes users' text, so escape it."""
    action: str

    @property
    def message(self) -> str:
        case = f"case {one_line(self.case, 80)}: " if self.case else ""
        return f"{self.suite}: {case}{one_line(self.detail, 400).removesuffix('.')}. {self.action}"

    def to_json(self) -> dict[str, str | None]:
        place = {"suite": self.suite, "case": self.case}
        return {**place, "kind": self.kind, "class": self.severity.value, "detail": self.detail, "action": self.action}


def worst_first(changes: Iterable[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: (change.severity.rank, change.suite))


_HEADINGS = {_REGRESSION: "Regressions", _MATERIAL: "Material changes", _BENIGN: "Benign changes"}


def render_changes(changes: Sequence[Change], compared: str) -> str:
    """Lead with the counts. Below, each rule that fired stands once, with its action and then its findings."""
    counts = Counter(change.severity for change in changes)
    answer = f"{counted(counts[_REGRESSION], 'regression')}, {counts[_MATERIAL]} material, {counts[_BENIGN]} benign"
    lines = [f"## Eval changes: {answer if changes else 'none'}", "", markdown(compared)]
    ordered = sorted(changes, key=lambda change: (change.severity.rank, change.kind, change.suite))
    for severity, of_class in groupby(ordered, lambda change: change.severity):
        lines += ["", f"### {_HEADINGS[severity]}"]
        for (kind, action), of_kind in groupby(of_class, lambda change: (change.kind, change.action)):
            lines += ["", f"**{kind}**. Required action: {action}", ""]
            for suite, of_suite in groupby(of_kind, lambda change: change.suite):
                found = (each.detail if each.case is None else f"Case {each.case}: {each.detail}" for each in of_suite)
                lines += [f"- {markdown(suite)}", *(f"  - {markdown(each)}" for each in found)]
    return "\n".join(lines)
