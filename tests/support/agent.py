"""A scripted agent and judge for --command and --judge-command."""

import shlex
import sys

RECITE = 'cat "$EVAL_SKILL_DIR/SKILL.md" 2>/dev/null || echo "I have no skill."'
JUDGE = """\
import _json, sys
class Plain:
    strict, object_hook, object_pairs_hook, parse_float, parse_int, parse_constant = True, None, None, float, int, None
asked, quoted = sys.stdin.read().strip(), _json.encode_basestring_ascii
question, _ = _json.make_scanner(Plain)(asked, 0)
with open(sys.argv[1], "a") as log:
    log.write(asked.replace("\\n", "") + "\\n")
def grade(assertion):
    phrase = assertion["text"].splitlines()[0].removeprefix("says ")
    passed, word = ("true", "found ") if phrase in question["transcript"] else ("false", "missing ")
    return f'{{"id": {quoted(assertion["id"])}, "passed": {passed}, "evidence": {quoted(word + phrase)}}}'
print('{"expectations": [' + ", ".join(map(grade, question["assertions"])) + "]}")
"""
"""It starts a thousand times in a test run, and importing `json` would double the time that each start takes."""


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
