"""With the real `claude` binary and a mock of its API."""

import json
import re
import shutil
import subprocess

from tests.support.mock_api import text_of
from tests.support.sandbox import PROJECT


def test_the_slash_command_runs_unprompted_and_sees_the_terminals_history(repo, claude, record, tmp_path):
    plugin = tmp_path / "my plugins" / "eval-regression"
    for folder in ("scripts", "skills/agent-eval-trend"):
        shutil.copytree(PROJECT / folder, plugin / folder)
    record({"greet": 0.5})

    def follow_the_skill(request):
        skill = "\n".join(text_of(message["content"]) for message in request["messages"])
        command = re.search(r"python3 .*<arguments>", skill)[0]
        arguments = re.search(r"The request: (.*)", skill)[1]
        return {"tool": "Bash", "input": {"command": command.replace("<arguments>", arguments)}}

    claude.rules += [{"user": "The request: ", "steps": [follow_the_skill, {"text": "Done."}]}]
    command = ["claude", "-p", "--plugin-dir", plugin, "--output-format", "json", "--permission-mode", "dontAsk"]
    for request in ("""record bot '{"perCase": {"greet": 0.75}}'""", "show bot"):
        done = subprocess.run(command, input=f"/agent-eval-trend {request}", capture_output=True, text=True)
        assert json.loads(done.stdout)["permission_denials"] == []

    assert "| 0.75    | +0.25  |" in json.dumps(claude.requests[-1]["body"]["messages"])


def test_plugin_eval_results_are_recorded_without_their_errors(repo, claude, trend):
    grader = "---\ntype: regex\npattern: {}\nweight: {}\n---\n"
    repo.commit(
        {
            "SKILL.md": "---\nname: greeter\ndescription: Greets.\n---\nSay hello.\n",
            "evals/greet/prompt.md": "Greet me.",
            "evals/greet/graders/hello.md": grader.format("hello", 3),
            "evals/greet/graders/bye.md": grader.format("bye", 1),
            "evals/outage/prompt.md": "Hit an outage.",
            "evals/outage/graders/hello.md": grader.format("hello", 1),
        }
    )
    claude.rules += [{"user": "Greet me", "steps": [{"text": "hello"}]}, {"user": "outage", "steps": [{"status": 400}]}]
    flags = ["--trust-plugin", "--no-publish", "--ablation", "none", "--runs", "1", "--model", "haiku", "--json"]
    repo.write({"out.json": subprocess.run(["claude", "plugin", "eval", ".", *flags], capture_output=True).stdout})

    [line] = trend("record", "greeter", "out.json", "--json").json["recorded"]

    assert line["perCase"] == {"greet": {"hello": 1, "bye": 0}}
    assert (line["overall"], line["unscored"], line["model"]) == (0.75, ["outage"], "haiku")
