import shlex
import subprocess

import pytest
import yaml

from eval_regression.cli.hook import main
from tests.support.commands import call
from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, break_it
from tests.support.sandbox import PROJECT


def hook(*files):
    return call(main, *files)


def test_the_declared_entry_refuses_a_commit_that_only_deletes_a_suite(release):
    [declared] = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text())
    release.git("rm", "--quiet", SUITE)

    done = subprocess.run(shlex.split(declared["entry"]), capture_output=True, text=True)

    assert (done.returncode, declared["always_run"]) == (1, True)
    assert done.stdout.startswith(f"error: {SUITE}: ")
    assert "corpus retire" in done.stdout


def test_an_edit_to_the_skill_alone_passes_since_no_model_is_asked(release):
    break_it(release)

    assert hook(SKILL).code == 0


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        ('{"evals": [', "not valid JSON"),
        ({"evals": CASES[1:]}, "Restore the case"),
        ({"evals": [*CASES, {**CASES[0], "id": 3, "name": "new", "files": ["gone.txt"]}]}, "needs gone.txt"),
    ],
    ids=["broken", "weakened", "missing fixture"],
)
def test_a_faulty_suite_gets_one_error(release, suite, message):
    release.write({SUITE: suite})
    release.git("add", ".")

    ran = hook(SUITE)

    assert (ran.code, ran.out.count("error: "), message in ran.out) == (1, 1, True)


def test_an_old_fault_stops_only_a_commit_to_its_own_skill(release):
    release.commit({"skills/old/SKILL.md": SKILL_TEXT, "skills/old/evals/evals.json": "{"})

    assert [hook(SKILL).code, hook("skills/old/SKILL.md").code] == [0, 1]


def test_the_first_commit_passes(repo):
    repo.write({SKILL: SKILL_TEXT, SUITE: {"evals": CASES}})

    assert hook(SKILL, SUITE).code == 0


def test_a_range_of_commits_is_guarded_from_its_start(release, monkeypatch):
    release.commit({SUITE: {"evals": CASES[1:]}})
    assert hook(SUITE).code == 0

    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "HEAD~1")
    assert hook(SUITE).code == 1


def test_the_hook_reads_what_is_staged_and_names_a_break_with_its_line(release):
    release.write({SKILL: f"{SKILL_TEXT}<<<<<<< HEAD\n"})
    assert hook(SKILL).code == 0

    release.git("add", ".")
    release.write({SKILL: SKILL_TEXT, SUITE: "{"})
    ran = hook(SKILL)

    assert (ran.code, ran.out.count("error: ")) == (1, 1)
    assert f"{SKILL}:11: this is a merge conflict marker" in ran.out
