"""What mutate found, as a summary, as JSON and as a report."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from eval_regression.codec import encode
from eval_regression.errors import Exit
from eval_regression.files import json_text, write_atomically
from eval_regression.reports.rendering import render_markdown
from eval_regression.reports.wording import percent, rest, tally, trials
from eval_regression.results.record import RunCounts
from eval_regression.suite.model import Assertion, Case
from eval_regression.text import counted, one_line, shown_path
from eval_regression.trial import Usage
from eval_regression.workflows.mutation.search import Fate, Finding, Obstacle
from eval_regression.workspace.layout import MUTATION_FILE, MUTATION_REPORT_FILE

FORMAT = 1
_SHOWN = {Fate.SURVIVED: 40, Fate.UNTESTED: 10, Fate.KILLED: 10}
_TITLES = {
    Fate.SURVIVED: "SURVIVED (no eval noticed when it was removed):",
    Fate.UNTESTED: "Untested:",
    Fate.KILLED: "Killed:",
}


@dataclass(frozen=True)
class MutantResult:
    file: str
    """In the repository."""
    start: int
    end: int
    text: str
    rules: int
    """The paragraphs and list items in it."""
    finding: Finding
    case: Case | None = None
    """The one that killed it, or that was in the way."""
    evidence: str = ""
    """From a run that failed or errored."""
    opened: bool = False
    """A section whose parts have results of their own."""
    backed_up: bool = False
    """Its section was killed, yet none of that section's parts was."""
    always_loaded: bool = False

    @property
    def tokens(self) -> int:
        """What it adds to every conversation, at about four bytes to a token."""
        return math.ceil(len(self.text.encode(errors="replace")) / 4) if self.always_loaded else 0

    @property
    def fate(self) -> Fate:
        return self.finding.fate

    @property
    def place(self) -> str:
        return f"{self.file}:{self.start}" + (f"-{self.end}" if self.end > self.start else "")

    @property
    def assertion(self) -> Assertion | None:
        """The one that dropped; None also when the drop is that the agent stopped finishing."""
        drop = self.finding.drop
        return next(iter(self.case.assertions[drop.question :]), None) if self.case and drop else None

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
        return "its whole section is noticed, so another rule there may say the same" if self.backed_up else ""


@dataclass(frozen=True)
class MutationResult:
    target: str
    mutants: tuple[MutantResult, ...] = ()
    """Those that were reached, each section before its parts."""
    changed_only: bool = False
    runs: RunCounts = field(default_factory=RunCounts)
    spent: Usage = field(default_factory=Usage)
    notes: tuple[str, ...] = ()
    stopped: str = ""
    paused: bool = False
    folder: Path | None = None

    def having(self, fate: Fate) -> list[MutantResult]:
        """Every rule is in exactly one of these."""
        return [each for each in self.mutants if each.fate is fate and not each.opened]

    @cached_property
    def counts(self) -> Counter[Fate]:
        return Counter({fate: sum(each.rules for each in self.having(fate)) for fate in Fate})

    @property
    def guarded(self) -> float | None:
        """The share of all rules that were killed; unknown if none could be judged."""
        total = self.counts.total()
        return self.counts[Fate.KILLED] / total if total > self.counts[Fate.UNTESTED] else None

    @property
    def unguarded_tokens(self) -> int:
        return sum(each.tokens for each in self.having(Fate.SURVIVED))

    @property
    def cost(self) -> str:
        tokens = self.unguarded_tokens
        return f"The lines that no eval guards cost about {counted(tokens, 'token')} in every conversation." * bool(
            tokens
        )

    @property
    def headline(self) -> str:
        counts = self.counts
        rules = counted(counts.total(), "changed rule" if self.changed_only else "rule")
        if self.guarded is None:
            return f"unknown: none of {rules} could be judged"
        least = "at least " if counts[Fate.UNTESTED] else ""
        return f"{least}{counts[Fate.KILLED]} of {rules} ({percent(self.guarded)})"

    @property
    def exit(self) -> Exit:
        """Survivors are a finding to read, not a gate."""
        return Exit.INCONCLUSIVE if self.counts[Fate.UNTESTED] else Exit.OK


def mutation_summary(result: MutationResult) -> str:
    counts = result.counts
    figures = [
        one_line(f"Mutation Test: {result.target}"),
        "=" * 60,
        f"Guarded:  {result.headline}",
        f"Rules:    {', '.join(f'{counts[fate]} {fate.value}' for fate in Fate)}",
        f"Trials:   {trials(result.runs, result.spent)}",
    ]
    advice = "Each survivor needs an eval that fails without it, or else the agent does not need that rule."
    blocks = [
        [_answer(result)],
        figures,
        [result.cost],
        *(_listed(result.having(fate), fate) for fate in _TITLES),
        [f"Note: {one_line(note, 300)}" for note in result.notes],
        [f"Stopped: {result.stopped}" if result.stopped else "", advice if counts[Fate.SURVIVED] else ""],
        [f"Full report:  {shown_path(result.folder / MUTATION_REPORT_FILE)}" if result.folder else ""],
    ]
    return "\n\n".join(filter(None, ("\n".join(filter(None, block)) for block in blocks)))


def _answer(result: MutationResult) -> str:
    counts = result.counts
    rules = counted(counts.total(), "rule")
    if counts[Fate.SURVIVED]:
        return f"No eval notices the loss of {counts[Fate.SURVIVED]} of {rules}. `init` drafts cases for such rules."
    return (
        f"{counts[Fate.UNTESTED]} of {rules} could not be judged."
        if counts[Fate.UNTESTED]
        else "Every rule is guarded."
    )


def mutation_json(result: MutationResult) -> dict[str, Any]:
    """Fields may be added; none may change."""
    return {
        "format": FORMAT,
        "target": result.target,
        "guarded": result.guarded,
        "rules": {fate.value: result.counts[fate] for fate in Fate},
        "unguarded_tokens": result.unguarded_tokens,
        "changed_only": result.changed_only,
        "iteration_dir": str(result.folder) if result.folder else None,
        "paused": result.paused,
        "stopped": result.stopped or None,
        "runs": encode(result.runs),
        "usage": {"spent": encode(result.spent)},
        "notes": list(result.notes),
        "mutants": [_mutant_json(each) for each in result.mutants],
    }


def save_mutation(result: MutationResult, folder: Path) -> None:
    write_atomically(folder / MUTATION_REPORT_FILE, render_markdown("mutation-report.md.j2", result=result, Fate=Fate))
    write_atomically(folder / MUTATION_FILE, json_text(mutation_json(result)))


def _mutant_json(result: MutantResult) -> dict[str, Any]:
    killer = result.case if result.fate is Fate.KILLED else None
    obstacle = result.finding.obstacle
    return {
        "file": result.file,
        "start": result.start,
        "end": result.end,
        "status": result.fate.value,
        "killed_by": killer.id if killer else None,
        "assertion": result.assertion.id if killer and result.assertion else None,
        "obstacle": obstacle.value if obstacle else None,
        "explanation": result.explanation or None,
        "rules": result.rules,
        "tokens": result.tokens,
        "opened": result.opened,
        "text": result.text,
    }


def _listed(mutants: list[MutantResult], fate: Fate) -> list[str]:
    lines = [_TITLES[fate]] if mutants else []
    for each in mutants[: _SHOWN[fate]]:
        size = f" ({each.rules} rules)" if each.rules > 1 else ""
        lines.append(f"  {one_line(each.place)}{size}: {one_line(each.text, 200 if fate is Fate.SURVIVED else 80)}")
        lines.append(f"    -> {one_line(each.explanation, 240)}" if each.explanation else "")
    return [*lines, *rest(mutants[_SHOWN[fate] :])]
