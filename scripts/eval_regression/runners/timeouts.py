"""How long a trial may take."""

from eval_regression.suite.model import Case
from eval_regression.trial import Ending, Trial
from eval_regression.versions.version import Version

LONGEST = 1800.0
SHORTEST = 600.0
_MARGIN = 4
"""Replayed on 22,854 pairs of public runs of one case, one run's time would have cut the other short in 6."""


class Timeouts:
    """The user's --timeout, or else a long one that shrinks once a case has been seen to finish."""

    def __init__(self, chosen: float | None) -> None:
        self._chosen = chosen
        self._times: dict[tuple[str, str], set[float]] = {}

    def of(self, case: Case) -> float:
        times = self._times.get((case.file, case.id))
        return self._chosen or (min(max(_MARGIN * max(times), SHORTEST), LONGEST) if times else LONGEST)

    def learn(self, version: Version, case: Case, trial: Trial) -> None:
        """A run with no skill says little about how long the skill takes."""
        if version.files and trial.ending is Ending.FINISHED and trial.usage.seconds is not None:
            self._times.setdefault((case.file, case.id), set()).add(trial.usage.seconds)

    def was_too_short(self, trial: Trial) -> bool:
        """Whether a cached trial ran into the first release's default of 300 s."""
        return trial.ending is Ending.TIMEOUT and not self._chosen and (trial.usage.seconds or 0) < SHORTEST
