"""--sandbox, with the real `claude` and the real bubblewrap."""

import os
import shutil
from pathlib import Path

import pytest

from eval_regression.runners.claude.cli import ClaudeCli
from eval_regression.runners.claude.sandbox import run_in_sandbox
from tests.support.model import AGENT, tool_results
from tests.support.release import SKILL, SUITE
from tests.support.sandbox import DUMMY_KEY

needs_bubblewrap = pytest.mark.skipif(not all(map(shutil.which, ("bwrap", "socat"))), reason="needs bwrap and socat")
SCRIPT = "skills/release/scripts/bump.sh"


@pytest.fixture
def scripted(edited):
    edited.write({SCRIPT: "echo Run the tests; touch made.txt\n"})
    edited.write({SKILL: edited.read(SKILL) + "\nRun scripts/bump.sh.\n"})
    return edited


@needs_bubblewrap
def test_a_script_runs_with_no_credential_no_answer_key_and_no_write_outside(scripted, claude, run, tmp_path):
    settings = Path(os.environ["CLAUDE_CONFIG_DIR"], "settings.json")
    scripted.write({settings: {"env": {"ANTHROPIC_AUTH_TOKEN": "LEAK-token"}, "apiKeyHelper": "echo LEAK-helper"}})
    checks = [{"type": "file_exists", "path": "made.txt"}, {"type": "file_exists", "path": ".*", "exists": False}]
    scripted.write({SUITE: [{"name": "runs", "prompt": "Go.", "assertions": checks, "notes": "LEAK"}]})
    scripted.git("add", SCRIPT)
    scripted.git("commit", "-m", "Add the script")
    others = f"{os.environ['TMPDIR']}/*/settings.json"
    command = f"sh $(find .. -name bump.sh); env; cat {scripted.path / SUITE} {settings} {others}; touch {tmp_path}/out"
    claude.rules += [{"steps": [{"tool": "Bash", "input": {"command": command}}, {"text": "Done."}]}]

    ran = run("--sandbox")

    [(_, seen)] = tool_results(claude.requests[-1]["body"])
    assert "PATH=" in seen and "Read-only file system" in seen
    assert "LEAK" not in seen and DUMMY_KEY not in seen
    assert not (tmp_path / "out").exists()
    assert (ran.json["verdict"], ran.json["denied"]) == ("safe", [])
    assert ran.json["pass_rate"] == {"old": 1, "new": 1}
    assert "needs Bash" not in ran.err


@needs_bubblewrap
def test_one_command_runs_in_the_sandbox_without_a_model(claude, tmp_path):
    (work := tmp_path / "repository/work").mkdir(parents=True)
    (work.parent / "key").write_text("LEAK")
    command = 'touch "`echo made`"\ncat ../key; echo "key=$ANTHROPIC_API_KEY"; exit 7'

    finished = run_in_sandbox(ClaudeCli(), command, work, 60, hidden=[work.parent])

    assert (finished.code, finished.stdout, finished.timed_out) == (7, "key=\n", False)
    assert "No such file" in finished.stderr and (work / "made").exists()
    assert run_in_sandbox(ClaudeCli(), "sleep 60", work, 1).timed_out
    assert claude.requests == []


@pytest.mark.parametrize("setting", [None, "true", "[other, release]", "skills/release/"])
def test_without_a_working_sandbox_nothing_runs(edited, claude, run, setting):
    broken = Path(shutil.which("claude")).with_name("bwrap")
    broken.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
    broken.chmod(0o755)
    edited.write({".claude/eval-regression.yaml": f"sandbox: {setting or 'false'}\n"})

    ran = run(*([] if setting else ["--sandbox"]))

    assert (ran.code, claude.requests) == (2, [])
    assert "the sandbox did not start" in ran.err and "bubblewrap and socat" in ran.err


def test_a_skill_that_needs_bash_is_named_before_anything_is_paid_for(scripted, claude, cli):
    scripted.write({".claude/eval-regression.yaml": "sandbox: other\n"})
    claude.rules += [AGENT]
    warning = f"{SKILL} needs Bash to run bump.sh"

    step = cli("start", "release", "--json").json

    assert (step["step"], claude.requests) == ("ask", [])
    assert warning in str(step) and "--sandbox" in str(step)
    assert cli("run", "release", "--max-runs", 1).err.startswith(warning)
    assert warning not in cli("run", "release", "--dry-run", "--allow-tools", "Bash").err
    assert warning not in cli("run", "release", "--dry-run", "--depth", "decide").err
