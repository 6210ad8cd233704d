"""Rules that make the mock API play a model: as a trial's agent, as a judge, and as the session that runs a skill."""

import json
import os
import re
import subprocess
from pathlib import Path

from eval_regression.runners.claude.stream import Stream
from tests.support.judge import grades
from tests.support.mock_api import text_of
from tests.support.sandbox import PROJECT


def prompt_of(body):
    """All the text that the model was sent in messages, less tool results."""
    return "\n".join(text_of(message["content"]) for message in body["messages"] if message["role"] != "assistant")


def tool_results(body):
    """(tool name, result text) for each call so far."""
    blocks = [
        block for message in body["messages"] if isinstance(message["content"], list) for block in message["content"]
    ]
    names = {block["id"]: block["name"] for block in blocks if block["type"] == "tool_use"}
    return [(names[b["tool_use_id"]], text_of(b["content"])) for b in blocks if b["type"] == "tool_result"]


def recite(skill_text):
    return "\n".join(line for line in skill_text.splitlines() if line.startswith("- "))


def _judge(body):
    text = prompt_of(body)
    question, _ = json.JSONDecoder().raw_decode(text[text.index('{\n  "prompt"') :])
    return {"tool": "StructuredOutput", "input": grades(question["assertions"], question["transcript"])}


def _agent(body):
    return {
        "text": recite(prompt_of(body).partition("Base directory for this skill")[2].partition("ARGUMENTS")[0])
        or "No idea."
    }


JUDGE = {"has_tool": "StructuredOutput", "steps": [_judge, {"text": "Graded."}]}
AGENT = {"steps": [_agent]}
"""Recites the list items of the skill that it was given. It matches any request, so it goes last."""


def skill_file(job):
    return re.search(r"follow it: (.*)", job)[1]


def save_path(job):
    return re.search(r"Save .*to: (.*)", job)[1]


def response(job, skill_text):
    return f"{recite(skill_text)}\nFILE READ: {skill_file(job)}"


def grading_for(job):
    material = json.loads(re.search(r"^(`{3,})json\n(.*?)\n\1$", job, re.S | re.M)[2])
    return grades(material["assertions"], job.partition("## Transcript")[2])


def do_job(path):
    """What a good subagent does with a job file, without Claude Code."""
    job = Path(path).read_text()
    if "## Transcript" in job:
        Path(save_path(job)).write_text(json.dumps(grading_for(job)))
    else:
        Path(save_path(job)).write_text(
            response(job, Path(skill_file(job)).read_text()) if "follow it: " in job else "No idea."
        )


def follow_steps(cli, *arguments, work=do_job):
    """Conduct a job from its first step to its answer, saying yes to every question. Returns (answer, steps)."""
    steps = []
    ran = cli(*arguments, "--json")
    while ran.code == 0 and "step" in ran.json:
        steps.append(ran.json)
        assert len(steps) < 100
        for job in ran.json["jobs"]:
            work(job["prompt"])
        ran = cli("next", ran.json["iteration_dir"], "--json", *(["--yes"] if ran.json["step"] == "ask" else []))
    return ran, steps


def _read(body):
    return [re.sub(r"(?m)^ *\d+\t", "", text) for name, text in tool_results(body) if name == "Read"]


def _read_job(body):
    return {"tool": "Read", "input": {"file_path": re.search(r"(?m)^/.*job\.md", prompt_of(body))[0]}}


def _write(path, content):
    return {"tool": "Write", "input": {"file_path": path, "content": content}}


SUBAGENTS = [
    {
        "system": "You stand in for Claude Code",
        "steps": [
            _read_job,
            lambda body: {"tool": "Read", "input": {"file_path": skill_file(_read(body)[0])}},
            lambda body: _write(save_path(_read(body)[0]), response(*_read(body)[:2])),
            {"text": "saved"},
        ],
    },
    {
        "system": "You grade one trial",
        "steps": [
            _read_job,
            lambda body: _write(save_path(_read(body)[0]), json.dumps(grading_for(_read(body)[0]))),
            {"text": "saved"},
        ],
    },
]


def _conduct(body):
    """Do as the skill says, knowing only its text and what the script prints."""
    launcher, first = re.search(r'(?m)^(python3 "[^"]+") (.*)$', prompt_of(body)).groups()
    request = re.search(r"The request: ?(.*)", prompt_of(body))[1]
    first = request if request.startswith("next ") else first.replace("<arguments>", request)
    results = tool_results(body)
    if not results:
        return {"tool": "Bash", "input": {"command": f"{launcher} {first}".strip()}}
    output = next(text for name, text in reversed(results) if name == "Bash")
    jobs = re.findall(r"(?m)^JOB \d+: subagent_type=(\S+) model=(\S+) prompt=(.*)$", output)
    if jobs and results[-1][0] == "Bash":
        fields = [dict(zip(("subagent_type", "model", "prompt"), job, strict=True)) for job in jobs]
        return {
            "tools": [
                {"tool": "Agent", "input": {**each, "description": "job", "run_in_background": False}}
                for each in fields
            ]
        }
    if then := re.search(r"(?m)^THEN: (.*)$", output):
        return {"tool": "Bash", "input": {"command": f"{launcher} {then[1]}"}}
    return {"text": output}


CONDUCTOR = {"user": r'python3 "[^"]+/scripts/eval-regression" ', "steps": [_conduct]}


def script(arguments):
    """A move that calls the script as the skill's text says. `arguments` may be a function of the request."""

    def call(body):
        launcher = re.search(r'(?m)^python3 "[^"]+" ', prompt_of(body))[0]
        return {
            "tool": "Bash",
            "input": {"command": launcher + (arguments(body) if callable(arguments) else arguments)},
        }

    return call


def read_steps_of(job):
    """A move that opens the file to which the skill's text points."""
    return lambda body: read(re.search(rf"`(/[^`]+/{job}\.md)`", prompt_of(body))[1])


def read(path):
    return {"tool": "Read", "input": {"file_path": str(path)}}


def offer(question, *choices):
    options = [{"label": each, "description": each} for each in choices]
    asked = {"question": question, "header": "Evals", "multiSelect": False, "options": options}
    return {"tool": "AskUserQuestion", "input": {"questions": [asked]}}


def conducting(*moves):
    """A step that makes these moves in turn, follows the script's steps between them, and shows its last output."""

    def step(body):
        results, made, output = tool_results(body), 0, ""
        for name, text in results:
            made += "STEP: " not in output
            output = text if name == "Bash" else output
        if "STEP: ask" in output and results[-1][0] == "Bash":
            return offer(output, "Yes", "No")
        if "STEP: " in output:
            return script(re.search("(?m)^(?:THEN|IF YES): (.*)", output)[1])(body)
        move = moves[made] if moves[made:] else {"text": output}
        return move(body) if callable(move) else move

    return step


def slash_command(command, plugin=PROJECT):
    """Type a slash command into the pinned `claude`, granting nothing. With no `plugin`, ours must be installed."""
    assert os.environ["ANTHROPIC_BASE_URL"].startswith("http://127.0.0.1:")
    arguments = [
        "claude",
        "-p",
        "--output-format",
        "stream-json",
        "--verbose",
        *(["--plugin-dir", plugin] if plugin else []),
    ]
    return Stream.parse(subprocess.run(arguments, input=command, capture_output=True, text=True, timeout=120).stdout)
