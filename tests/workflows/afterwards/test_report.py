"""`report` on our own iterations."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.records import case, contents, grading, record, run, write_iteration
from tests.support.release import CASES, SUITE, break_it, statuses

GRADING = "eval-1/new_version/run-1/grading.json"


@pytest.fixture
def iteration(repo):
    return write_iteration(repo.path / "workspace/iteration-2", record(case("1", [run("PP")], [run("PF")])))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_it_reproduces_every_file_of_a_run_without_the_agent(release, agent, cli):
    release.commit({SUITE: {"evals": [*CASES, {**CASES[1], "id": "x/y", "name": "lost", "files": ["absent.txt"]}]}})
    break_it(release)
    ran = cli("run", "release", "--json", *agent.flags('echo made > notes.txt; cat "$EVAL_SKILL_DIR/SKILL.md"'))
    folder, calls = Path(ran.json["iteration_dir"]), agent.calls
    before = contents(folder)
    for name in ("result.json", "benchmark.json", "regression-report.md"):
        (folder / name).unlink()

    again = cli("report", folder.parent, "--json")

    assert (again.code, again.json, agent.calls) == (1, ran.json, calls)
    assert contents(folder) == before


def test_a_corrected_grade_shows_though_the_summary_is_stale(iteration, cli):
    assert cli("report", iteration).code == 1
    edit(iteration / GRADING, '"passed": false', '"passed": true')

    ran = cli("report", iteration)

    assert ran.code == 0
    assert ran.out.startswith("No regressions.")
    assert json.loads((iteration / "result.json").read_bytes())["verdict"] == "safe"
    assert json.loads((iteration / "iteration_metadata.json").read_bytes())["regression_summary"]["regressions"] == 0


def test_a_grading_file_from_another_grader_is_read(iteration, cli):
    grades = [{"expectation": "Tags", "pass": True}, {"expectation": "Asks first", "pass": False}]
    (iteration / GRADING).write_text(json.dumps({"grades": grades}))
    assert statuses(cli("report", iteration, "--json").json) == {"case 1": ["REGRESSION", "STABLE_PASS"]}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (GRADING, "false", "False"),
        (GRADING, "false", "null"),
        ("eval-1/new_version/run-1/trial.json", '"finished"', "1"),
        ("eval-1/eval_metadata.json", '"assertions"', '"lost"'),
        ("iteration_metadata.json", '"format": 1', '"format": 2'),
    ],
)
def test_a_damaged_file_is_named_and_nothing_is_written(name, old, new, iteration, cli):
    edit(iteration / name, old, new)
    before = contents(iteration)
    ran = cli("report", iteration)
    assert (ran.code, contents(iteration)) == (2, before)
    assert name in ran.err


@pytest.mark.parametrize("name", ["eval-1", "eval-1/new_version", "eval-1/new_version/run-1"])
def test_deleting_the_failing_run_does_not_pass(name, iteration, cli):
    shutil.rmtree(iteration / name)
    ran = cli("report", iteration)
    assert ran.code == 2
    assert "is missing" in ran.err


def test_a_workspace_gives_its_latest_comparison(iteration, repo, cli):
    write_iteration(iteration.with_name("iteration-10"), record(case("1", [run("PP")], [run("PP")])))
    repo.write({"workspace/iteration-11/mutation.json": {}})

    ran = cli("report", "workspace", "--json")

    assert (ran.code, Path(ran.json["iteration_dir"]).name) == (0, "iteration-10")
    assert "no comparison in iteration-11" in ran.err

    repo.write({"workspace/iteration-12/.state/token": ""})
    assert "iteration-12: it holds no finished comparison" in cli("report", "workspace").err


def test_a_later_score_against_no_skill_is_not_taken_for_the_comparison(release, agent, cli):
    break_it(release)
    cli("run", "release", "--workspace", "workspace", "--no-confirm", *agent.flags())
    cli("score", "release", "--workspace", "workspace", "--discrimination", *agent.flags())
    assert (release.path / "workspace/iteration-2/eval-1/without_skill").is_dir()
    assert cli("report", "workspace").code == 1


def test_out_and_the_files_for_ci_leave_the_iteration_alone(iteration, repo, cli):
    before = contents(iteration)
    assert cli("report", iteration, "--out", "out", "--junit", "junit.xml").code == 1
    assert contents(iteration) == before
    assert json.loads(repo.read("out/result.json"))["verdict"] == "regressed"
    assert "<failure" in repo.read("junit.xml")


def test_a_suspect_fails_only_when_asked(release, agent, cli):
    break_it(release)
    cli("run", "release", "--workspace", "workspace", *agent.flags())
    edit(release.path / "workspace/iteration-1/eval-1/new_version/run-2/grading.json", "false", "true")

    assert cli("report", "workspace", "--json").json["verdict"] == "suspect"
    assert [cli("report", "workspace", *flags).code for flags in ([], ["--fail-on", "suspect"])] == [0, 1]


@pytest.mark.parametrize(
    "arguments", [["absent"], ["."], ["workspace", "absent"], ["workspace", "--old", "new_version"]]
)
def test_a_wrong_path_or_flag_is_one_message(arguments, iteration, cli):
    ran = cli("report", *arguments)
    assert (ran.code, ran.out) == (2, "")
    assert ran.err.count("error: ") == 1


def test_another_tools_lone_version_is_not_passed_over_for_an_older_iteration(repo, cli):
    repo.write({f"w/iteration-1/eval-1/{side}/grading.json": grading("P") for side in ("with_skill", "old_skill")})
    repo.write({"w/iteration-2/eval-1/with_skill/grading.json": grading("F")})

    ran = cli("report", "w")

    assert ran.code == 2 and "iteration-2" in ran.err


@pytest.mark.parametrize(
    ("old", "new"), [(("Asks first", "Tags it"), ("tags it.", "Asks first.")), (("x < 1", "x > 1"), ("x > 1", "x < 1"))]
)
def test_reordered_assertions_pair_by_their_words_before_their_position(repo, cli, old, new):
    for side, (passing, failing) in {"old_skill": old, "with_skill": new}.items():
        grades = [{"text": passing, "passed": True}, {"text": failing, "passed": False}]
        repo.write({f"w/eval-1/{side}/grading.json": {"expectations": grades}})

    assert statuses(cli("report", "w", "--json").json) == {"eval-1": ["IMPROVEMENT", "REGRESSION"]}
