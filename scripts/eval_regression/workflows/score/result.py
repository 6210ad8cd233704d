"""All that is known about one score. Every report renders this."""

from dataclasses import dataclass, field
from pathlib import Path

from eval_regression.errors import Exit
from eval_regression.results.record import RunCounts
from eval_regression.suite.model import Case
from eval_regression.trial import Usage
from eval_regression.verdict.findings import points
from eval_regression.workflows.score.card import Repeats, Scorecard
from eval_regression.workflows.score.progress import Label, Progress


@dataclass(frozen=True)
class ScoreResult:
    target: str
    version: str | None
    model: str | None
    date: str
    card: Scorecard
    repeats: Repeats
    folder: Path
    """The iteration."""
    runs: RunCounts
    spent: Usage = field(default_factory=Usage)
    skipped: tuple[tuple[Case, str], ...] = ()
    """Each with its reason."""
    partial: bool = False
    threshold: float | None = None
    progress: Progress | None = None
    stopped: str = ""
    notes: tuple[str, ...] = ()
    written: tuple[Path, ...] = ()
    """The user's files that were changed."""
    judge: str | None = None

    @property
    def lacks_fixture(self) -> bool:
        """Then the pass rate leaves out a case that might fail."""
        return any(case.missing_fixtures for case, _ in self.skipped)

    @property
    def gaming_suspected(self) -> bool:
        return self.progress is not None and self.progress.label is Label.GAMING_SUSPECTED

    @property
    def counted_rate(self) -> float:
        """The pass rate, less an improvement that the gaming gate discarded."""
        return self.progress.last.pass_rate if self.progress and self.gaming_suspected else self.card.pass_rate

    @property
    def exit(self) -> Exit:
        if not self.card.complete or (self.lacks_fixture and self.threshold is not None):
            return Exit.INCONCLUSIVE
        below = self.threshold is not None and points(self.counted_rate) < points(self.threshold)
        return Exit.FAILED if below else Exit.OK
