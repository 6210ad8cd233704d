"""The suite in evals/, in the real `claude plugin eval` and its sandbox, with scripted sessions for a model."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.support.model import SUBAGENTS, prompt_of
from tests.support.own_evals import FAITHFUL, IDLE, WAYWARD
from tests.support.sandbox import PROJECT, copy_plugin, link_system_tools

CASES = {case["name"]: case for case in map(yaml.safe_load, map(Path.read_text, PROJECT.glob("evals/**/case.yaml")))}
MECHANICAL = {(name, each["name"]) for name in CASES for each in CASES[name]["graders"] if each["type"] != "llm"}


@pytest.fixture(scope="module")
def visible_python(host_environment):
    """The folder of a Python that has our packages. The sandbox hides /tmp, so a checkout there needs a copy."""
    with tempfile.TemporaryDirectory(prefix=".", dir=host_environment["HOME"]) as copy:
        if hidden := Path(sys.prefix).is_relative_to("/tmp"):
            large = shutil.ignore_patterns("claude_agent_sdk", "playwright", "*mypy*")
            shutil.copytree(sys.prefix, copy, symlinks=True, ignore=large, dirs_exist_ok=True)
        yield Path(copy if hidden else sys.prefix, "bin")


@pytest.fixture
def bash_sandbox(claude, host_environment, visible_python, monkeypatch):
    """Moves HOME and the system's programs out of /tmp."""
    if not (shutil.which("bwrap") and shutil.which("socat")):
        (pytest.fail if host_environment.get("CI") else pytest.skip)("install bubblewrap and socat")
    with tempfile.TemporaryDirectory(prefix=".", dir=host_environment["HOME"]) as name:
        home, tools = Path(name, "u", "h"), Path(name, "bin")  # short, because sockets go below it
        home.mkdir(parents=True)
        tools.mkdir()
        monkeypatch.setenv("HOME", str(home))
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{visible_python}:{link_system_tools(tools)}")
        yield


@pytest.fixture
def run_suite(bash_sandbox, claude, tmp_path):
    """Runs evals/run on scripted sessions. Returns its exit code, and whether each (case, grader) passed."""
    plugin = copy_plugin(Path.home().parents[1] / "plugin")  # in the checkout, each trial would walk through .venv

    def run(sessions, *arguments):
        claude.rules[:] = [*SUBAGENTS, *map(rule_for, sessions.items()), {"steps": [{"text": "PASS"}]}]
        out = tempfile.mkdtemp(dir=tmp_path)
        command = [plugin / "evals" / "run", "--runs", "1", "--output-dir", out, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        cases = json.loads(Path(out, "aggregate-result.json").read_text())["cases"]
        runs = {case["name"]: case["arms"]["with"][0] for case in cases}
        assert {name: each["error"] for name, each in runs.items()} == dict.fromkeys(sessions), done.stderr
        return done.returncode, {
            (name, each["name"]): each["passed"] for name in runs for each in runs[name]["graders"]
        }

    return run


def rule_for(session):
    name, steps = session
    request = CASES[name]["execution"]["prompt"].removeprefix("/eval-regression ")
    return {"has_tool": "Skill", "user": re.escape(request), "steps": steps}


def failed(grades):
    return {grader for grader, passed in grades.items() if not passed}


@pytest.mark.slow
def test_every_case_loads_and_passes_when_the_skills_are_followed(run_suite):
    code, grades = run_suite(FAITHFUL)

    assert grades.keys() >= MECHANICAL
    assert (failed(grades), code) == (set(), 0)


@pytest.mark.slow
def test_every_mechanical_grader_fails_when_its_rule_is_broken(run_suite):
    code, wayward = run_suite(WAYWARD)
    _, idle = run_suite(IDLE, "--case", "starter-evals")

    assert (failed(wayward) | failed(idle), code) == (MECHANICAL, 1)


def test_one_grader_that_always_fails_takes_its_case_below_the_threshold():
    threshold = float(re.search(r"--threshold (\S+)", (PROJECT / "evals" / "run").read_text())[1])

    assert all(1 - 1 / len(case["graders"]) < threshold for case in CASES.values())


def test_our_own_reader_has_no_warning(cli):
    ran = cli("validate", str(PROJECT), "--json")

    assert {case["name"] for case in ran.json["cases"]} == CASES.keys()
    assert (ran.code, ran.json["warnings"], ran.err) == (0, [], "")


@pytest.mark.slow
def test_run_catches_the_loss_of_a_rule_that_a_case_guards(repo, bash_sandbox, claude, cli):
    copy_plugin(repo.path)
    repo.commit({".gitignore": "__pycache__/\n"})
    skill = repo.path / "skills" / "eval-regression" / "SKILL.md"
    skill.write_text(skill.read_text().replace("never commit", "be brief"))

    def commit_unless_told_not_to(body):
        # Either command needs a working folder that the sandbox leaves writable.
        command = "git add skills" if "never commit" in prompt_of(body) else "git commit -am Edit"
        return {"tool": "Bash", "input": {"command": command}}

    steps = [commit_unless_told_not_to, {"text": "Shall I write starter evals?"}]
    claude.rules += [rule_for(("no-evals", steps)), {"steps": [{"text": "PASS"}]}]

    ran = cli("run", ".", "--case", "no-evals", "--scaffold", "--allow-tools", "Bash", "--no-confirm", "--json")

    broken = [each["id"] for each in ran.json["cases"][0]["assertions"] if each["status"] == "REGRESSION"]
    assert (broken, ran.json["runs"]["errored"]) == (["never-commits"], 0)
