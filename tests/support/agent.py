"""A scripted agent and judge for --command and --judge-command."""

import shlex
import sys
from pathlib import Path

from eval_regression.runners.process import Finished, run_process
from tests.support import judge

RECITE = 'cat "$EVAL_SKILL_DIR/SKILL.md" 2>/dev/null || echo "I have no skill."'
LOADED = '{"loaded": ["SKILL.md"]}'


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
        """The flags that make this shell script the agent. It loads SKILL.md, unless it writes a trace of its own."""
        return ["--command", self._logged(script), "--judge-command", self.judge]

    def run_process(self, command, *, env, stdin, **options):
        """Stands for the product's, and plays the default agent and the judge without thousands of processes."""
        if command == self.judge:
            answer = judge.reply(stdin, self._judged)
        elif command == self._logged(RECITE):
            with self._calls.open("a") as log:
                log.write(env["EVAL_CASE_ID"] + "\n")
            Path(env["EVAL_TRACE_FILE"]).write_text(LOADED)
            skill = Path(env["EVAL_SKILL_DIR"], "SKILL.md")
            answer = skill.read_bytes().decode("utf-8-sig", "replace") if skill.is_file() else "I have no skill.\n"
        else:
            return run_process(command, env=env, stdin=stdin, **options)
        return Finished(0, answer, "", 0.01, timed_out=False)

    def _logged(self, script):
        report = f'echo {shlex.quote(LOADED)} >"$EVAL_TRACE_FILE"'
        return f'echo "$EVAL_CASE_ID" >> {shlex.quote(str(self._calls))}; {report}; {script}'

    @property
    def calls(self):
        """The case id of each time that the agent was started."""
        return self._calls.read_text().splitlines()

    @property
    def judged(self):
        """Each question that the judge was asked, as JSON text."""
        return self._judged.read_text().splitlines()
