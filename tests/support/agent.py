"""A scripted agent and judge for --command and --judge-command."""

import shlex
import sys

RECITE = 'cat "$EVAL_SKILL_DIR/SKILL.md" 2>/dev/null || echo "I have no skill."'
JUDGE = """\
import json, sys
question = json.load(sys.stdin)
with open(sys.argv[1], "a") as log:
    print(json.dumps(question), file=log)
def grade(assertion):
    phrase = assertion["text"].splitlines()[0].removeprefix("says ")
    found = phrase in question["transcript"]
    return {"id": assertion["id"], "passed": found, "evidence": ("found " if found else "missing ") + phrase}
print(json.dumps({"expectations": [grade(assertion) for assertion in question["assertions"]]}))
"""


class ScriptedAgent:
    """By default the agent recites the staged skill. The judge passes `says X` when the transcript holds X."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self._calls, self._judged = folder / "calls.log", folder / "judged.log"
        self._calls.touch()
        self._judged.touch()
        (folder / "judge.py").write_text(JUDGE)
        self.judge = shlex.join([sys.executable, "-I", "-S", str(folder / "judge.py"), str(self._judged)])

    def flags(self, script=RECITE):
        """The flags that make this shell script the agent."""
        logged = f'echo "$EVAL_CASE_ID" >> {shlex.quote(str(self._calls))}; {script}'
        return ["--command", logged, "--judge-command", self.judge]

    @property
    def calls(self):
        """The case id of each time that the agent was started."""
        return self._calls.read_text().splitlines()

    @property
    def judged(self):
        """Each question that the judge was asked, as JSON text."""
        return self._judged.read_text().splitlines()
