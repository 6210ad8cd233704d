"""How score, mutate and `init` end: with what they cost, a report and a JSON document."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eval_regression.codec import encode
from eval_regression.credentials import Mask
from eval_regression.errors import Exit
from eval_regression.files import json_text, write_atomically
from eval_regression.reports.rendering import render_markdown
from eval_regression.reports.sections import Item, Section
from eval_regression.reports.wording import trials
from eval_regression.results.record import Run, RunCounts
from eval_regression.selection.setup import Setup
from eval_regression.text import one_line, shown_path
from eval_regression.trial import Usage
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.job import Session

FORMAT = 1


@dataclass(frozen=True)
class JobEnd:
    target: str
    notes: tuple[str, ...] = ()
    runs: RunCounts = field(default_factory=RunCounts)
    spent: Usage = field(default_factory=Usage)
    stopped: str = ""
    paused: bool = False
    folder: Path | None = None
    """The iteration, if there is one."""
    written: tuple[Path, ...] = ()
    """The user's files that were changed."""

    @staticmethod
    def of(setup: Setup, session: Session, runs: Iterable[Run], notes: Iterable[str]) -> "JobEnd":
        notes, counts = (*setup.notes, *notes, *session.notes(setup)), RunCounts.of(runs)
        spent, folder = session.meter.spent, session.iteration.folder
        return JobEnd(setup.target.name, notes, counts, spent, session.stopped, session.paused, folder)

    @property
    def lines(self) -> list[str]:
        stop = [f"Stopped: {self.stopped}"] if self.stopped else []
        return [*stop, f"Trials: {trials(self.runs, self.spent)}"] if self.folder else []

    def answer(self, job: str, title: str, body: Sequence[Section], fields: Mapping[str, Any], code: Exit) -> Answer:
        """Also writes JOB.json and JOB-report.md. The document's fields may grow, but none may change."""
        notes = Section("Notes:", items=list(map(Item, self.notes)))
        title, sections, document = Mask()((title, tuple(filter(None, [*body, notes])), {**self._fields(), **fields}))
        paths = [f"Updated:      {shown_path(path)}" for path in self.written]
        if self.folder:
            report = self.folder / f"{job}-report.md"
            write_atomically(report, render_markdown("sections.md.j2", title=title, sections=sections))
            write_atomically(self.folder / f"{job}.json", json_text(document))
            paths.append(f"Full report:  {shown_path(report)}")
        blocks = [f"{one_line(title)}\n{'━' * 60}", *map(str, sections), "\n".join(paths)]
        return Answer("\n\n".join(filter(None, blocks)), document, code)

    def _fields(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "target": self.target,
            "iteration_dir": self.folder and str(self.folder),
            "runs": encode(self.runs),
            "cost_usd": self.spent.cost_usd,
            "usage": {"spent": encode(self.spent)},
            "stopped": self.stopped or None,
            "paused": self.paused,
            "notes": list(self.notes),
        }
