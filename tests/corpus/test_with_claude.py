"""With the real `claude` binary and a mock of its API."""

import json
import re
import shutil
import subprocess

from tests.support.mock_api import text_of
from tests.support.sandbox import PROJECT


def test_the_slash_command_needs_no_approval_for_its_script_and_grants_nothing_else(release, editing, claude, tmp_path):
    plugin = tmp_path / "my plugins" / "eval-regression"
    for folder in ("scripts", "skills/eval-corpus"):
        shutil.copytree(PROJECT / folder, plugin / folder)
    with editing() as cases:
        del cases[2]

    def run_as_the_skill_says(request):
        skill = "\n".join(text_of(message["content"]) for message in request["messages"])
        command = re.search(r"(python3 .*)<arguments>", skill)[1] + re.search(r"The request: (.*)", skill)[1]
        return {"tool": "Bash", "input": {"command": command}}

    other = {"tool": "Bash", "input": {"command": "touch eval-ledger.yaml"}}
    claude.rules += [{"user": "The request: ", "steps": [run_as_the_skill_says, other, {"text": "Done."}]}]
    done = subprocess.run(
        ["claude", "-p", "--plugin-dir", plugin, "--output-format", "json", "--permission-mode", "dontAsk"],
        input="/eval-corpus diff skills/release",
        capture_output=True,
        text=True,
    )

    assert [denial["tool_input"] for denial in json.loads(done.stdout)["permission_denials"]] == [other["input"]]
    assert "Eval changes: 1 regression" in json.dumps(claude.requests[-1]["body"]["messages"])
