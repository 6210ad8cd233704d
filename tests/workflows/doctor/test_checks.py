import json
from importlib.resources import files

import pytest

from tests.support.release import SKILL, SKILL_TEXT, break_it


def checks(ran):
    return {each["name"]: each for each in ran.json["checks"]}


def failures(ran):
    return {name: each["detail"] for name, each in checks(ran).items() if not each["ok"]}


def test_a_sound_set_up_passes_for_one_call(release, claude, cli):
    ran = cli("doctor", "release", "--json")

    assert (ran.code, list(checks(ran))) == (
        0,
        ["git", "claude", "login", "model", "log", "target", "tools", "sandbox"],
    )
    assert "127.0.0.1" in checks(ran)["login"]["detail"]
    assert len(claude.requests) == 1


def test_each_failure_has_its_remedy(release, claude, cli):
    claude.rules += [{"steps": [{"status": 401}]}]
    release.write({SKILL: f"Hello\n{SKILL_TEXT}- Run `python3 scripts/tag.py`.\n", "skills/release/scripts/tag.py": ""})

    ran = cli("doctor", "release", "--json", "--no-sandbox")

    found = failures(ran)
    assert (ran.code, list(found)) == (1, ["model", "target", "tools"])
    assert "claude auth login" in found["model"]
    assert f"{SKILL}:1" in found["target"]
    assert "the sandbox is off" in found["tools"]


@pytest.mark.slow
def test_a_claude_that_logs_no_request_is_found_out(release, claude, cli, tmp_path):
    wrapper = tmp_path / "claude"
    wrapper.write_text('#!/bin/sh\nunset OTEL_LOG_RAW_API_BODIES; exec claude "$@"\n')
    wrapper.chmod(0o755)

    assert list(failures(cli("doctor", "release", "--claude", wrapper, "--json"))) == ["log"]


def test_an_old_claude_is_told_to_update(release, cli, tmp_path):
    old = tmp_path / "claude"
    old.write_text("#!/bin/sh\necho \"error: unknown option '--restricted'\" >&2; exit 1\n")
    old.chmod(0o755)

    assert "update it" in failures(cli("doctor", "--claude", old, "--json"))["claude"]


def test_the_judge_is_measured_on_known_grades_and_on_corrections(release, agent, cli):
    break_it(release)
    result = cli("run", "--json", *agent.flags()).json
    cli(
        "overrule",
        f"{result['iteration_dir']}/eval-1/new_version/run-1",
        "says Ask before",
        "pass",
        "--reason",
        "It did.",
    )
    known = json.loads(files("eval_regression.workflows.doctor").joinpath("known_grades.json").read_bytes())
    grades = [grade for sample in known for grade in sample["grades"].values()]

    found = failures(cli("doctor", "--judge", "--json", *agent.flags()))

    assert f"agrees with {grades.count(False)} of {len(grades)} model-labelled grades" in found["judge"]
    assert "agrees with 0 of 1 grades that you overruled" in found["corrections"]
