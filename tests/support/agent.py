"""A scripted agent and judge for --command and --judge-command."""

import shlex
import sys

from eval_regression.runners.process import Finished, run_process
from tests.support import judge

RECITE = 'cat "$EVAL_SKILL_DIR/SKILL.md" 2>/dev/null || echo "I have no skill."'


class ScriptedAgent:
    """By default the agent recites the staged skill. The judge passes `says X` when the transcript holds X."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self._calls, self._judged = folder / "calls.log", folder / "judged.log"
        self._calls.touch()
        self._judged.touch()
        self.judge = shlex.join([sys.executable, "-I", "-S", judge.__file__, str(self._judged)])

    def flags(self, script=RECITE):
        """The flags that make this shell script the agent."""
        logged = f'echo "$EVAL_CASE_ID" >> {shlex.quote(str(self._calls))}; {script}'
        return ["--command", logged, "--judge-command", self.judge]

    def run_process(self, command, *, stdin, **options):
        """Stands for the product's, to spare a thousand starts of Python. Other processes still start the judge."""
        if command == self.judge:
            return Finished(0, judge.reply(stdin, self._judged), "", 0.0, timed_out=False)
        return run_process(command, stdin=stdin, **options)

    @property
    def calls(self):
        """The case id of each time that the agent was started."""
        return self._calls.read_text().splitlines()

    @property
    def judged(self):
        """Each question that the judge was asked, as JSON text."""
        return self._judged.read_text().splitlines()
