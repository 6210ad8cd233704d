"""What the pinned Codex, Gemini CLI and OpenCode printed and logged, so that most tests can do without them.

To record again: `RECORD=1 scripts/test --agents -k "test_sessions and real"`.
"""

import json
import re
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from eval_regression.runners.others.gemini import log_entries
from eval_regression.runners.process import Finished, run_process
from tests.support.other_agents import PREFIX

TRIAL = "/TRIAL"
_KEPT = ("log", "log/*/trace.jsonl", "home/.codex/sessions/**/*.jsonl", "mocks/calls.jsonl", "work/*.md")
_LONGEST = 1000
_ABOUT_THE_SKILL = re.compile(r"release|^- (Run|Ask|Make) .{1,25}$")
_UNREAD = re.compile(
    r'"type": "(session_meta|world_state|turn_context|thread_\w+|token_count|task_\w+|additional_tools|step_start'
    r'|protocol_event\w+|inference_\w+|code_cell_\w+|tool_call_(ended|runtime\w+)|codex_turn_\w+|rollout_\w+)"'
)


class Recorder:
    def __init__(self):
        self.runs = []

    def __call__(self, command, *, cwd, **more):
        finished, trial = run_process(command, cwd=cwd, **more), cwd.parent
        found = sorted(path for glob in _KEPT for path in trial.glob(glob) if path.is_file())
        files = {path.relative_to(trial).as_posix(): _lines(path.read_text()) for path in found}
        brief = replace(finished, stdout=_lines(finished.stdout), stderr="", seconds=1)
        text = json.dumps({"asked": command[1], "finished": asdict(brief), "files": files})
        for real, neutral in ((trial, TRIAL), (str(trial)[1:], TRIAL[1:]), (PREFIX.resolve(), "/PREFIX")):
            text = text.replace(str(real), neutral)
        self.runs.append(json.loads(text))
        return finished

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(run) + "\n" for run in self.runs))


class Player:
    def __init__(self, path):
        self._runs = path.read_text().splitlines()

    def __call__(self, command, *, cwd, listener=None, **_):
        line = next(each for each in self._runs if json.loads(each)["asked"] == command[1])
        self._runs = [*(each for each in self._runs if each is not line), line]  # a retry gets the same again
        run = json.loads(line.replace(TRIAL, cwd.parent.as_posix()))
        for name, text in run["files"].items():
            Path(cwd.parent, name).parent.mkdir(parents=True, exist_ok=True)
            Path(cwd.parent, name).write_text(text)
        any(listener(each).stop for each in run["finished"]["stdout"].splitlines() if listener)
        return Finished(**run["finished"])


def _lines(text):
    """Without the events that we do not read."""
    if text.startswith("{\n"):
        requests = (each for each in log_entries(text) if re.search("api_re|inference", each["event.name"]))
        return "".join(json.dumps({"attributes": _shortened(each)}, indent=1) + "\n" for each in requests)
    lines = (json.dumps(_shortened(json.loads(each))) if each.startswith('{"') else each for each in text.split("\n"))
    return "\n".join(each for each in lines if not _UNREAD.search(each))


def _shortened(value, longest=_LONGEST):
    """Without the agents' own prompts, which are their makers' text."""
    if isinstance(value, dict):
        longest = 100 if value.get("role") == "developer" else longest
        return {key: _shortened(each, longest) for key, each in value.items()}
    if isinstance(value, list):
        return [_shortened(each, longest) for each in value]
    if not isinstance(value, str) or len(value) < longest:
        return value
    with suppress(ValueError):
        return json.dumps(_shortened(json.loads(value)), separators=(",", ":"))
    return "\n".join(line for line in value.split("\n") if len(line) < 200 and _ABOUT_THE_SKILL.search(line))
