"""What mutate found."""

import math
from dataclasses import dataclass
from typing import Any

from eval_regression.edit.rules import Rule
from eval_regression.errors import Exit
from eval_regression.reports.sections import Item, Section
from eval_regression.reports.wording import percent, tally
from eval_regression.suite.model import Assertion, Case
from eval_regression.text import counted, one_line
from eval_regression.trial import Ending, Trial
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.ending import JobEnd
from eval_regression.workflows.mutation.search import Fate, MutantFinding, Obstacle

_TITLES = {
    Fate.SURVIVED: "SURVIVED (no eval noticed when it was removed):",
    Fate.UNTESTED: "Untested:",
    Fate.KILLED: "Killed:",
}
_SURVIVORS_SHOWN = 40


@dataclass(frozen=True)
class MutantResult:
    file: str
    """In the repository."""
    rule: Rule
    finding: MutantFinding
    case: Case | None = None
    """The one that killed it, or that was in the way."""
    trials: tuple[Trial, ...] = ()
    """Those of that case."""
    opened: bool = False
    """A section whose parts have results of their own."""
    backed_up: bool = False
    """Its section was killed, yet none of that section's parts was."""
    always_loaded: bool = False

    @property
    def tokens(self) -> int:
        """What it adds to every conversation, at about four bytes to a token."""
        return math.ceil(len(self.rule.text.encode(errors="replace")) / 4) if self.always_loaded else 0

    @property
    def assertion(self) -> Assertion | None:
        """The one that dropped; None also when the drop is that the agent stopped finishing."""
        drop = self.finding.drop
        return next(iter(self.case.assertions[drop.question :]), None) if self.case and drop else None

    @property
    def evidence(self) -> str:
        """From a run that failed or errored."""
        if self.assertion is None:
            return next((trial.problem for trial in self.trials if trial.problem), "")
        grades = (trial.grades[self.assertion.id] for trial in self.trials if trial.ending is Ending.FINISHED)
        return next((grade.evidence for grade in grades if not grade.passed), "")

    @property
    def explanation(self) -> str:
        name, drop, obstacle = self.case.name if self.case else "", self.finding.drop, self.finding.obstacle
        if drop:
            what = one_line(self.assertion.label, 90) if self.assertion else "the agent finishes"
            counts = f"{name} / {what}: {tally(drop.intact)} with the rule, {tally(drop.mutant)} without"
            return f"{counts}; neither confirmed nor cleared" if obstacle else counts
        if obstacle is Obstacle.ERRORS:
            return f"case {name} gave no result: {self.evidence}"
        if obstacle is Obstacle.FAILING:
            return f"case {name} fails with the rule in place too; mend that first"
        if obstacle is Obstacle.STOPPED:
            return "the run stopped before it was settled"
        if self.finding.unseen:
            return "no case makes the agent read it"
        return "its whole section is noticed, so another rule there may say the same" if self.backed_up else ""

    def item(self) -> Item:
        rule, count = self.rule, len(self.rule.leaves)
        place = f"{self.file}:{rule.start}" + (f"-{rule.end}" if rule.end > rule.start else "")
        evidence = f" ({one_line(self.evidence, 400)})" if self.finding.drop and self.evidence else ""
        return Item(place + (f" ({count} rules)" if count > 1 else ""), rule.text, self.explanation + evidence)

    def to_json(self) -> dict[str, Any]:
        killer, obstacle = self.case if self.finding.fate is Fate.KILLED else None, self.finding.obstacle
        return {
            "file": self.file,
            "start": self.rule.start,
            "end": self.rule.end,
            "status": self.finding.fate.value,
            "killed_by": killer.id if killer else None,
            "assertion": self.assertion.id if killer and self.assertion else None,
            "obstacle": obstacle.value if obstacle else None,
            "explanation": self.explanation or None,
            "rules": len(self.rule.leaves),
            "tokens": self.tokens,
            "opened": self.opened,
            "text": self.rule.text,
        }


@dataclass(frozen=True)
class MutationResult:
    mutants: tuple[MutantResult, ...] = ()
    """Those that were reached, each section before its parts."""
    changed_only: bool = False

    def having(self, fate: Fate) -> list[MutantResult]:
        """Every rule is in exactly one of these."""
        return [each for each in self.mutants if each.finding.fate is fate and not each.opened]

    def answer(self, end: JobEnd) -> Answer:
        """Survivors are a finding to read, not a gate."""
        counts = {fate.value: sum(len(each.rule.leaves) for each in self.having(fate)) for fate in Fate}
        killed, survived, untested = counts.values()
        total, tokens = sum(counts.values()), sum(each.tokens for each in self.having(Fate.SURVIVED))
        rules = counted(total, "changed rule" if self.changed_only else "rule")
        guarded = killed / total if total > untested else None
        share = f"{'at least ' if untested else ''}{killed} of {rules} ({percent(guarded)})"
        figures = [
            f"Target:   {end.target}",
            f"Guarded:  {f'unknown: none of {rules} could be judged' if guarded is None else share}",
            f"Rules:    {killed} killed, {survived} survived, {untested} untested",
        ]
        if tokens:
            figures.append(
                f"The lines that no eval guards cost about {counted(tokens, 'token')} in every conversation."
            )
        sections = [Section(lines=[*figures, *end.lines]), *map(self._listed, _TITLES)]
        title = f"{untested} of {rules} could not be judged." if untested else "Every rule is guarded."
        if survived:
            title = f"No eval notices the loss of {survived} of {rules}."
            advice = "Each survivor needs an eval that fails without it, or else the agent does not need that rule."
            sections.append(Section(lines=[advice, "`init` drafts cases for such rules."]))
        fields = {
            "guarded": guarded,
            "rules": counts,
            "unguarded_tokens": tokens,
            "changed_only": self.changed_only,
            "mutants": [each.to_json() for each in self.mutants],
        }
        return end.answer("mutation", title, sections, fields, Exit.INCONCLUSIVE if untested else Exit.OK)

    def _listed(self, fate: Fate) -> Section:
        shown = _SURVIVORS_SHOWN if fate is Fate.SURVIVED else Section.shown
        return Section(_TITLES[fate], items=[each.item() for each in self.having(fate)], shown=shown)
