"""A record joined with its verdict. Every report renders this and nothing else."""

from collections import Counter
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any

from eval_regression.corpus.changes import Kind
from eval_regression.edit.findings import Untested, Why
from eval_regression.messages import Exit, one_line
from eval_regression.results.cost import CostChange, cost_fall, cost_rise, known_unit, unpriced
from eval_regression.results.decisions import DROPS, with_decisions, without_stale_causes
from eval_regression.results.denials import describe_denial, doubting_denials, untested_after_denials
from eval_regression.results.record import Attribution, CaseRecord, Claim, Header, Record, Run, RunCounts, graded_trials
from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import Usage
from eval_regression.verdict.decide import decide
from eval_regression.verdict.findings import AssertionFinding, CaseFinding, Findings, Reason, Status, Tally, Verdict
from eval_regression.verdict.meant import effect, tallies


class Fate(Enum):
    """From the gravest to the mildest."""

    CONFIRMED = "confirmed"
    SUSPECT = "suspect"
    NO_EFFECT = "no_effect"
    ACCEPTED = "accepted"
    WORKS = "works"
    ALREADY = "already"
    UNTESTED = "untested"
    CLEARED = "cleared"


_FALLS = {Status.REGRESSION: Fate.CONFIRMED, Status.SUSPECT: Fate.SUSPECT, Status.ACCEPTED: Fate.ACCEPTED}


@dataclass(frozen=True)
class ChangeResult:
    kind: str
    """`meant` or `side_effect`."""
    what: str
    file: str
    start: int
    status: Fate
    case: str = ""
    old: Tally | None = None
    new: Tally | None = None
    reason: str = ""

    @staticmethod
    def of(claim: Claim, case: "CaseResult | None", confirm: bool) -> "ChangeResult":
        change = ChangeResult(claim.kind, claim.what, claim.file, claim.start, Fate.UNTESTED, claim.case)
        if case is None:
            return replace(change, reason=claim.untested)
        own = [at for at, each in enumerate(case.case.assertions) if claim.assertion in ("", each.id)]
        statuses = {case.finding.assertions[at].status for at in own}
        old, new = tallies(case.record.evidence(), own)
        fall = next((fate for status, fate in _FALLS.items() if status in statuses), None)
        if not fall and statuses & {Status.INCONCLUSIVE, Status.SKIPPED}:
            return replace(change, reason="its case has no verdict")
        if not claim.meant:
            status = fall or (Fate.CLEARED if old.passed else None)
        else:
            status = None if fall or not (found := effect(old, new, confirm)) else Fate(found.value)
        if status is None:
            counts = f"{old.passed}/{old.total} on the old version and {new.passed}/{new.total} on the new"
            return replace(change, reason=f"its case passed {counts}, which does not settle it")
        return replace(change, status=status, old=old, new=new)


@dataclass(frozen=True)
class Gate:
    """The user's choices. They change the exit code and never the verdict."""

    fail_on_suspect: bool = False
    fail_on_untested: bool = False
    fail_on_no_effect: bool = False


_LOST_ASSERTIONS = (Kind.ASSERTION_DROPPED.rule, Kind.ASSERTION_REPLACED.rule, Kind.ASSERTION_CHANGED.rule)
_WORST_FIRST = (Verdict.REGRESSED, Verdict.INCONCLUSIVE, Verdict.SUSPECT, Verdict.SAFE, Verdict.UNCHANGED)


@dataclass(frozen=True, kw_only=True)
class AssertionResult(AssertionFinding):
    record: CaseRecord
    assertion: Assertion
    evidence: str
    """From a run of the new version that shows the status."""

    @property
    def case(self) -> Case:
        return self.record.case

    @property
    def ids(self) -> tuple[str, str]:
        return self.case.id, self.assertion.id

    def fails_gate(self, fail_on_suspect: bool) -> bool:
        suspect = self.status is Status.SUSPECT and (fail_on_suspect or self.record.security)
        return suspect or self.status is Status.REGRESSION


@dataclass(frozen=True)
class CaseResult:
    record: CaseRecord
    finding: CaseFinding

    @property
    def case(self) -> Case:
        return self.record.case

    @property
    def status(self) -> Status:
        return self.finding.status

    @cached_property
    def assertions(self) -> list[AssertionResult]:
        return [
            AssertionResult(**vars(found), record=self.record, assertion=each, evidence=self._evidence(each, found))
            for each, found in zip(self.case.assertions, self.finding.assertions, strict=True)
        ]

    @cached_property
    def explanation(self) -> str:
        """Why the case has a status that its counts do not explain, with the remedy; usually empty."""
        problem = next((trial.problem for trial in self.record.trials if trial.problem), "")
        denial = describe_denial(self.record, self.finding)
        if self.finding.reason is Reason.DENIED:
            return denial
        if self.finding.reason is Reason.STOPPED_FINISHING:
            return f"it finishes on the old version but not on the new: {problem}"
        if self.status is Status.INCONCLUSIVE:
            return problem or "it did not get the runs that it needed"
        return self.record.skipped or denial or self.lost_behaviour

    @property
    def lost_behaviour(self) -> str:
        """Nobody has read a drafted case, so its regression is told in plain words, with the rule behind it."""
        labels = (each.label for each in self.finding.having(Status.REGRESSION, self.case.assertions))
        lost = " and ".join(f"[{text}]" if '"' in text else f'"{text}"' for text in labels)
        if not (lost and (aim := self.case.aim)):
            return ""
        rule = "" if aim.part else f"; the rule was at {aim.place}: {one_line(aim.text, 100)}"
        return f"the old version did {lost} and the new one does not{rule}"

    def _evidence(self, assertion: Assertion, finding: AssertionFinding) -> str:
        grades = (trial.grades[assertion.id] for trial in graded_trials(self.record.new))
        wanted = finding.status in (Status.IMPROVEMENT, Status.STABLE_PASS)
        return next((each.overruled or each.evidence for each in grades if each.passed == wanted), self.explanation)


@dataclass(frozen=True)
class Result:
    record: Record
    findings: Findings
    cases: tuple[CaseResult, ...]
    folder: Path | None
    gate: Gate = field(default_factory=Gate)

    @property
    def header(self) -> Header:
        return self.record.header

    @property
    def verdict(self) -> Verdict:
        return self.findings.verdict

    @cached_property
    def assertions(self) -> list[AssertionResult]:
        """Those of the cases that were not skipped. A meant change's count only if its case stopped finishing."""
        ran = (case for case in self.cases if case.status is not Status.SKIPPED)
        return [each for case in ran if not case.case.is_meant or case.status in DROPS for each in case.assertions]

    @cached_property
    def changes(self) -> list[ChangeResult]:
        cases, confirm = {each.case.id: each for each in self.cases}, self.header.policy.confirm
        changes = (ChangeResult.of(claim, cases.get(claim.case), confirm) for claim in self.header.claims or ())
        return sorted(changes, key=lambda each: list(Fate).index(each.status))

    @property
    def without_effect(self) -> list[ChangeResult]:
        return [each for each in self.changes if each.status is Fate.NO_EFFECT]

    @cached_property
    def untested(self) -> tuple[Untested, ...]:
        """While there is any, no report calls the edit safe."""
        header = self.header
        found = [Untested(f"{each.file}:{each.start}", each.reason) for each in self.changes if each.reason]
        found += header.untested
        if header.partial and not all(each.full_hash for each in self.record.cases):  # stored by the first release
            found.append(Why.LEFT_OUT.of(f"some cases of {header.target}", "--case, --tag or --evals"))
        found += [Untested(f"case {each.case.name}", each.explanation) for each in self.cases_having(Status.SKIPPED)]
        for each in header.suite_changes if self.runs else ():
            if each.kind == Kind.CASE_REMOVED.rule:
                found.append(Why.LEFT_THE_SUITE.of(f"case {each.case}"))
            elif each.kind in _LOST_ASSERTIONS and any(part.excerpt.removed for part in header.parts):
                found.append(Why.LEFT_THE_SUITE.of(f"case {each.case}", "one of its assertions"))  # and maybe its rule
        found += untested_after_denials((each.record, each.finding) for each in self.cases)
        if header.policy.max_cost_increase is not None and (left_out := unpriced(self.record.cases)):
            which = [f" of {each.case.name}" for each in left_out] if known_unit(self.record.cases) else [""]
            found += [Why.UNPRICED.of(f"the cost{each}") for each in which]
        return tuple(dict.fromkeys(found))

    @cached_property
    def cost_rise(self) -> CostChange | None:
        return cost_rise([each for each in self.record.cases if each.old and each.new], self.header.policy)

    @cached_property
    def cost_fall(self) -> CostChange | None:
        return cost_fall(self.record.cases)

    @property
    def is_too_expensive(self) -> bool:
        return bool(self.cost_rise and self.cost_rise.confirmed)

    @property
    def can_accept(self) -> bool:
        """Another tool's result names no version to accept a regression from."""
        return bool(self.header.old.content_hash) and not self.header.compares_models

    @cached_property
    def counts(self) -> Counter[Status]:
        return Counter(each.status for each in self.assertions)

    @cached_property
    def runs(self) -> list[Run]:
        return [run for case in self.record.cases for run in (*case.old, *case.new)]

    @property
    def run_counts(self) -> RunCounts:
        header = self.header
        return RunCounts.of(self.runs) + header.other_runs + (header.blamed.runs if header.blamed else RunCounts())

    @cached_property
    def mean_usage(self) -> tuple[Usage, Usage]:
        """What one run of the agent took on the old and on the new version, with each case counting the same."""
        ran = [case for case in self.record.cases if case.old and case.new]
        old = Usage.mean(Usage.mean(run.trial.usage for run in case.old) for case in ran)
        new = Usage.mean(Usage.mean(run.trial.usage for run in case.new) for case in ran)
        return old, new

    @cached_property
    def causes(self) -> dict[tuple[str, str], Attribution]:
        """By the ids of case and assertion. Those are blank in a cause, so that it is equal for all that it broke."""
        attributions = self.header.attributions
        return {(each.case, each.assertion): replace(each, case="", assertion="") for each in attributions}

    def having(self, status: Status) -> list[AssertionResult]:
        return [each for each in self.assertions if each.status is status]

    def cases_having(self, status: Status) -> list[CaseResult]:
        return [case for case in self.cases if case.status is status]

    def exit(self) -> Exit:
        gate = self.gate
        if self.header.paused or (self.header.stopped and self.verdict is not Verdict.REGRESSED):
            return Exit.INCONCLUSIVE
        if (
            self.verdict is Verdict.REGRESSED
            or self.is_too_expensive
            or any(each.fails_gate(gate.fail_on_suspect) for each in self.assertions)
            or (gate.fail_on_suspect and self.verdict is Verdict.SUSPECT)
            or (gate.fail_on_untested and self.untested)
            or (gate.fail_on_no_effect and self.without_effect)
        ):
            return Exit.FAILED
        return Exit.INCONCLUSIVE if self.verdict is Verdict.INCONCLUSIVE else Exit.OK

    def with_gate(self, gate: Gate) -> "Result":
        return self if gate == self.gate else replace(self, gate=gate)  # a copy would work everything out again

    def with_header(self, **fields: Any) -> "Result":
        return replace(self, record=replace(self.record, header=replace(self.header, **fields)))


@dataclass(frozen=True)
class Overall:
    targets: tuple[Result, ...] = ()
    base: str = ""
    outside: tuple[Untested, ...] = ()
    """What is untested and belongs to none of the targets, such as an edited skill with no evals."""
    unreached: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    spent: Usage = field(default_factory=Usage)
    folder: Path | None = None
    """Holds the reports on the whole, if anything ran."""
    gate: Gate = field(default_factory=Gate)
    alone: bool = False
    """The user meant one target, and not whatever the change reaches. Its iteration is then that of the whole."""

    @staticmethod
    def of(result: Result) -> "Overall":
        header = result.header
        base, spent = header.base or "", header.spent
        return Overall((result,), base, spent=spent, folder=result.folder, gate=result.gate, alone=True)

    @property
    def single(self) -> Result | None:
        return self.targets[0] if self.alone else None

    @property
    def verdict(self) -> Verdict:
        return min((each.verdict for each in self.targets), key=_WORST_FIRST.index, default=Verdict.UNCHANGED)

    @cached_property
    def worst_first(self) -> list[Result]:
        """For people, so targets that share a name go by their paths."""
        uses = Counter(each.header.target for each in self.targets)
        named = (
            it.with_header(target=it.header.path or ".") if uses[it.header.target] > 1 else it for it in self.targets
        )
        return sorted(named, key=lambda each: _WORST_FIRST.index(each.verdict))

    @property
    def untested(self) -> tuple[Untested, ...]:
        return tuple(dict.fromkeys([*self.outside, *(entry for each in self.targets for entry in each.untested)]))

    @property
    def changes(self) -> list[ChangeResult]:
        return [change for each in self.worst_first for change in each.changes]

    @property
    def run_counts(self) -> RunCounts:
        return sum((each.run_counts for each in self.targets), RunCounts())

    def with_gate(self, gate: Gate) -> "Overall":
        return replace(self, targets=tuple(each.with_gate(gate) for each in self.targets), gate=gate)

    def exit(self) -> Exit:
        codes = {each.exit() for each in self.targets}
        if Exit.FAILED in codes or (self.gate.fail_on_untested and self.outside):
            return Exit.FAILED
        return Exit.INCONCLUSIVE if Exit.INCONCLUSIVE in codes else Exit.OK


def decide_record(record: Record, folder: Path | None) -> Result:
    ran = [case for case in record.cases if not case.skipped]
    findings = doubting_denials(decide([case.evidence() for case in ran], record.header.policy), ran)
    findings = with_decisions(findings, record)
    record = without_stale_causes(record, findings)
    if record.header.breaks:
        findings = replace(findings, verdict=Verdict.REGRESSED, sensitivity="")
    elif record.header.unchanged or (record.header.claims == () and not record.cases):
        findings = replace(findings, verdict=Verdict.UNCHANGED, sensitivity="")
    elif record.header.stopped and findings.verdict is not Verdict.REGRESSED:
        findings = replace(findings, verdict=Verdict.INCONCLUSIVE)
    decided = iter(findings.cases)
    cases = tuple(CaseResult(case, _skipped(case) if case.skipped else next(decided)) for case in record.cases)
    return Result(record, findings, cases, folder)


def _skipped(record: CaseRecord) -> CaseFinding:
    nothing = AssertionFinding(Status.SKIPPED, Tally(0, 0), Tally(0, 0))
    return CaseFinding(Status.SKIPPED, (nothing,) * len(record.case.assertions), None, None)
