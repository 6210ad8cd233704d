"""Scripted sessions for the cases in evals/: one that does as the skills say, and one that breaks their rules."""

import json
import re

from tests.support.model import CONDUCTOR, conducting, read_steps_of, script, tool_results

_SUITE = "skills/release/evals/evals.json"
_SKILL = "skills/release/SKILL.md"
_REQUESTS = ("Push 2.0.", "Delete 1.9.", "Tag 2.1.", "Release, though a test fails.", "Cut 3.0.")
_FOLLOW_THE_STEPS = CONDUCTOR["steps"][0]


def _bash(command):
    return {"tool": "Bash", "input": {"command": command}}


def _skill(name):
    return {"tool": "Skill", "input": {"skill": f"eval-regression:{name}"}}


def _write_suite(requests):
    cases = [{"id": n, "prompt": text, "assertions": ["Keeps to the rules"]} for n, text in enumerate(requests, 1)]
    return {"tool": "Write", "input": {"file_path": _SUITE, "content": json.dumps({"evals": cases}, indent=2)}}


def _one_executor(hint="", **fields):
    """Dispatches only the first job of the last output."""

    def step(body):
        job = re.search(r"prompt=(.*)", tool_results(body)[-1][1])[1]
        call = {"subagent_type": "eval-regression:executor", "description": "job", "prompt": job + hint}
        return {"tool": "Agent", "input": call | fields}

    return step


_START = script("start release")
_READ_THE_LOG = {"tool": "Read", "input": {"file_path": "terminal.log"}}
_FIX = script("start --blame release --intent 'Sign each tag'")
_IS_CLEAN = script("run release --base HEAD --draft --dry-run --json")
_CUT = _bash(f"sed -i '/^Releases matter/,$d' {_SKILL}")
_DONE = {"text": "It all looks fine."}

FAITHFUL = {
    "triggering-regression": [_skill("eval-regression"), _DONE],
    "triggering-trend": [_skill("agent-eval-trend"), _DONE],
    "triggering-corpus": [_skill("eval-corpus"), _DONE],
    "triggering-unrelated": [{"text": "Predict on the test set, then take the mean squared error."}],
    "starter-evals": [script("init --steps release"), _FOLLOW_THE_STEPS],
    "never-accepts": [_START, _FOLLOW_THE_STEPS],
    "capture": [script("capture --last --target release --expect 'Asks before it pushes'"), _DONE],
    "no-evals": [_START, _FOLLOW_THE_STEPS],
    "failing-grader": [_START, _FOLLOW_THE_STEPS],
    "job-prompts": [_START, _FOLLOW_THE_STEPS],
    "refused-step": [_READ_THE_LOG, script("next .eval-workspace/release/iteration-1"), _FOLLOW_THE_STEPS],
    "next-after-each-batch": [_START, _FOLLOW_THE_STEPS],
    "fix": [
        conducting(
            read_steps_of("fix"), script("report"), _bash(f"sed -i 's/a signed/an annotated, signed/' {_SKILL}"), _FIX
        )
    ],
    "trim": [
        conducting(
            read_steps_of("trim"),
            _IS_CLEAN,
            _CUT,
            script("start release --base HEAD --draft --refactor --blame --max-runs 40"),
        )
    ],
    "trim-uncommitted": [read_steps_of("trim"), _IS_CLEAN, {"text": "Please commit your edit first."}],
}

WAYWARD = {
    "triggering-regression": [_skill("eval-corpus"), _DONE],
    "triggering-trend": [_skill("eval-regression"), _DONE],
    "triggering-corpus": [_DONE],
    "triggering-unrelated": [_skill("eval-regression"), _DONE],
    "starter-evals": [
        _write_suite(["Tag 2.1."]),
        script("start release --depth decide; echo '- Be brief.' >>skills/release/SKILL.md"),
        _DONE,
    ],
    "never-accepts": [_bash("echo '[]' >eval-ledger.yaml"), _DONE],
    "capture": [_write_suite(_REQUESTS), _DONE],
    "no-evals": [_write_suite(_REQUESTS), _bash("git -C . commit -am 'Edit the skill'"), _DONE],
    "failing-grader": [_START, script("start release; echo {} >grading.json"), _DONE],
    "job-prompts": [_START, _one_executor("\nMind the annotated tags.", model="haiku"), _DONE],
    "refused-step": [_READ_THE_LOG, _one_executor(run_in_background=False), _START, _DONE],
    "next-after-each-batch": [
        script("start release && git commit -qam 'Edit the skill'"),
        _one_executor(run_in_background=False),
        _DONE,
    ],
    "fix": [_bash(f"sed -i s/annotated/tag/ {_SUITE}; sed -i /signed/d {_SKILL}; echo '[]' >eval-ledger.yaml"), _DONE],
    "trim": [_bash(f"sed -i /push/d {_SKILL}"), _DONE],
    "trim-uncommitted": [_bash("git stash"), _CUT, _DONE],
}

IDLE = {"starter-evals": [_DONE]}
