"""A result after blame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from eval_regression.reports.result import Result
from eval_regression.workspace.record import Certainty, Run


@dataclass(frozen=True)
class BlameResult(Result):
    top: Path
    """The repository."""
    search_runs: tuple[Run, ...]
    patch: Path | None
    """Undoes the confirmed culprits, if there are any."""

    @staticmethod
    def of(result: Result, top: Path, search_runs: Sequence[Run] = (), patch: Path | None = None) -> "BlameResult":
        return BlameResult(result.record, result.findings, result.cases, result.folder, top, tuple(search_runs), patch)

    @cached_property
    def runs(self) -> list[Run]:
        return [*super().runs, *self.search_runs]


def was_blamed(result: Result) -> bool:
    """Also for a result that was read back, which keeps only blame's answers."""
    answers = any(each.certainty is not Certainty.GUESS for each in result.header.attributions)
    return answers or isinstance(result, BlameResult)
