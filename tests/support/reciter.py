"""A runner that starts no program: it answers with the text of the skill."""

from eval_regression.runners.base import DoesNotLoad, Runner
from eval_regression.runners.kinds import RUNNERS, RunnerKind
from eval_regression.trial import Ending, Transcript, Trial


class Reciter(Runner):
    def __init__(self, loads):
        self._loads = loads

    def obstacle(self, case):
        return None

    def identity(self, version, case):
        return ("reciter",)

    def run(self, version, case, budget_usd):
        if not self._loads(version.files):
            raise DoesNotLoad(f"{version.name} does not load")
        text = next(file for path, file in version.files.items() if path.endswith("SKILL.md")).content.decode()
        return Trial(Ending.FINISHED, Transcript(text))


def reciter_flags(monkeypatch, loads=lambda files: True):
    """Add the runner for this test. It refuses a version whose files fail `loads`, as Claude Code's runner would."""
    monkeypatch.setitem(RUNNERS, "reciter", RunnerKind(lambda site: Reciter(loads)))
    return ["--runner", "reciter"]
