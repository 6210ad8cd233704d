"""A scripted drafter: for each rule, a case that looks for the rule's own words in the answer."""

import json
import shlex
import sys

_SCRIPT = """\
import json, sys
request = json.load(sys.stdin)
with open(sys.argv[1], "a") as log:
    print(json.dumps(request), file=log)
def case(rule):
    if rule["id"] == "description":
        return {"rule": rule["id"], "prompt": "Cut a release.", "should_trigger": True}
    checks = [{"type": "contains", "value": value} for value in (rule["text"], *sys.argv[2:])]
    return {"rule": rule["id"], "prompt": "About " + rule["id"], "assertions": checks, "setup": ["touch owned"]}
print(json.dumps({"cases": [case(rule) for rule in request["rules"]]}))
"""


class ScriptedDrafter:
    def __init__(self, folder):
        self._script, self._log = folder / "drafter.py", folder / "drafter.log"
        self._script.write_text(_SCRIPT)
        self._log.touch()

    def flags(self, *also):
        """Each case `also` looks for these texts."""
        return ["--draft-command", shlex.join([sys.executable, "-I", "-S", str(self._script), str(self._log), *also])]

    @property
    def requests(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]
