"""The result of `run --changed`: one verdict on every target that a change reaches."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from eval_regression.errors import Exit
from eval_regression.results.gate import Gate
from eval_regression.results.record import RunCounts, Untested
from eval_regression.results.result import Result
from eval_regression.trial import Usage
from eval_regression.verdict.findings import Verdict

_WORST_FIRST = (Verdict.REGRESSED, Verdict.INCONCLUSIVE, Verdict.SUSPECT, Verdict.SAFE, Verdict.UNCHANGED)


@dataclass(frozen=True)
class Combined:
    targets: tuple[Result, ...]
    base: str = ""
    """The commit that they were compared with."""
    outside: tuple[Untested, ...] = ()
    """What is untested and belongs to none of the targets, such as an edited skill with no evals."""
    unreached: tuple[str, ...] = ()
    """The changed files that no skill reads."""
    notes: tuple[str, ...] = ()
    spent: Usage = field(default_factory=Usage)
    folder: Path | None = None
    """Holds the reports on the whole, if anything ran."""
    gate: Gate = field(default_factory=Gate)

    @property
    def verdict(self) -> Verdict:
        return min((each.verdict for each in self.targets), key=_WORST_FIRST.index, default=Verdict.UNCHANGED)

    @property
    def worst_first(self) -> list[Result]:
        return sorted(self.targets, key=lambda each: _WORST_FIRST.index(each.verdict))

    @property
    def untested(self) -> tuple[Untested, ...]:
        return tuple(dict.fromkeys([*self.outside, *(entry for each in self.targets for entry in each.untested)]))

    @property
    def run_counts(self) -> RunCounts:
        return sum((each.run_counts for each in self.targets), RunCounts())

    def with_gate(self, gate: Gate) -> "Combined":
        return replace(self, targets=tuple(each.with_gate(gate) for each in self.targets), gate=gate)

    def exit(self) -> Exit:
        codes = {each.exit() for each in self.targets}
        if Exit.FAILED in codes or (self.gate.fail_on_untested and self.outside):
            return Exit.FAILED
        return Exit.INCONCLUSIVE if Exit.INCONCLUSIVE in codes else Exit.OK


def targets_of(result: Result | Combined) -> list[Result]:
    return result.worst_first if isinstance(result, Combined) else [result]
