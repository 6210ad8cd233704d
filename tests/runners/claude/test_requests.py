"""What a trial of the real `claude` is found to have seen."""

import json
import os
import re
from pathlib import Path

from eval_regression.edit.programs import hooks_of
from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.claude.cli import ClaudeCli
from eval_regression.runners.claude.requests import seen_in_stored
from eval_regression.runners.claude.runner import ClaudeRunner
from eval_regression.suite.model import Case
from eval_regression.tree import File
from eval_regression.versions.version import Version

CASE = Case("1", "1", "Go.", (), skill="skills/ship")
SKILL = "skills/ship/SKILL.md"
KIT = {
    ".claude-plugin/plugin.json": '{"name": "kit"}',
    SKILL: "---\ndescription: >\n  Ships\n  it.\nmodel: sonnet\n---\nUse ${CLAUDE_SKILL_DIR} for $ARGUMENTS\nAsk.\n",
    "skills/ship/long.md": "Ask.\n" * 9,
    "skills/ship/unread.md": "Ask.\n",
    "skills/idle/SKILL.md": "---\ndescription: Idles.\ndisable-model-invocation: true\n---\nWait.\n",
    "agents/critic.md": "---\nname: critic\ndescription: Reviews.\n---\nBe harsh.\n",
    "agents/twin.md": "---\nname: twin\ndescription: Reviews too.\n---\nBe harsh.\n",
    "commands/note.md": "---\ndescription: Notes.\n---\nWrite $ARGUMENTS down.\n",
}


def kit(**more):
    return Version("kit", "", {path: File(text.encode()) for path, text in (KIT | more).items()})


def trial_of(claude, version, calls, **options):
    def step(body):
        base = re.search(r"Base directory for this skill: ([^\\]+)", json.dumps(body))[1]
        return {
            "tools": [
                {"tool": name, "input": json.loads(json.dumps(each).replace("BASE", base))} for name, each in calls
            ]
        }

    claude.rules += [{"system": "Be harsh", "steps": [{"text": "Bad."}]}, {"steps": [step, {"text": "Done."}]}]
    return ClaudeRunner(ClaudeCli(), RunnerOptions(**options)).run(version, CASE, None)


def test_the_log_shows_what_the_agent_and_its_subagent_were_sent_and_does_not_stay(claude):
    calls = [
        ("Read", {"file_path": "BASE/long.md", "offset": 3, "limit": 2}),
        ("Agent", {"description": "Review", "prompt": "Review.", "subagent_type": "kit:critic"}),
        ("Skill", {"skill": "kit:note", "args": "this"}),
    ]

    trial = trial_of(claude, kit(), calls)

    assert {path: lines for path, lines in trial.seen.lines.items() if lines} == {
        SKILL: (2, 3, 4, 7, 8),
        "skills/ship/long.md": (3, 4),
        "agents/critic.md": (2, 3, 5),
        "agents/twin.md": (2, 3),
        "commands/note.md": (2, 4),
    }
    assert not trial.seen.complete, "the text that the critic got may have been its twin's"
    assert not list(Path(os.environ["TMPDIR"]).rglob("*.request.json"))
    from_the_trace = seen_in_stored(trial.transcript, kit(), CASE).lines
    assert from_the_trace == {
        SKILL: (7, 8),
        "skills/ship/long.md": (3, 4),
        "agents/critic.md": (2, 3, 5),
        "commands/note.md": (2, 4),
    }


def test_scripts_and_hooks_are_seen_when_they_ran(claude):
    def hook(name, matcher):
        return {"matcher": matcher, "hooks": [{"type": "command", "command": f'sh "${{CLAUDE_PLUGIN_ROOT}}"/{name}'}]}

    hooks = json.dumps({"hooks": {"PreToolUse": [hook("bash.sh", "Bash"), hook("edit.sh", "Edit")]}})
    own = [f"skills/ship/{name}.sh" for name in ("run", "shown", "skipped")]
    scripts = dict.fromkeys(["bash.sh", "edit.sh", *own], "true")
    commands = ["true && sh BASE/run.sh && cat BASE/shown.sh", "false && sh BASE/skipped.sh"]
    version = kit(**{"hooks/hooks.json": hooks}, **scripts)

    seen = trial_of(claude, version, [("Bash", {"command": each}) for each in commands], allow_tools=("Bash",)).seen

    assert seen.ran == ("bash.sh", "skills/ship/run.sh")
    assert seen.hooks == (next(hooks_of(version)).name,)
    assert not seen.complete
