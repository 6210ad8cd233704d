import json
import shutil
from pathlib import Path

import pytest

from eval_regression.workflows.afterwards import corrected_grades
from tests.support.release import CASES, SKILL, SUITE, break_it, statuses

REASON = "It asks in other words"


def failed_runs(result, case=0):
    """The new version's run folders, and the id of the case's first assertion."""
    folders = sorted(Path(result["iteration_dir"]).glob(f"eval-{case + 1}/new_version/run-*"))
    return folders, result["cases"][case]["assertions"][0]["id"]


@pytest.fixture
def run(agent, cli):
    return lambda: cli("run", "release", "--no-confirm", "--json", *agent.flags())


def test_corrected_grades_clear_the_cause_the_trend_and_the_next_run(release, agent, cli, trend):
    break_it(release)
    red = cli("run", "release", "--blame", "--json", *agent.flags()).json
    folders, assertion = failed_runs(red)

    last = [cli("overrule", folder, assertion, "pass", "--reason", REASON) for folder in folders][-1]

    assert last.code == trend("pr").code == cli("report", red["iteration_dir"]).code == 0
    pages = [Path(red["iteration_dir"], name).read_text() for name in ("regression-report.md", "report.html")]
    for text in (last.out, *pages):
        assert "Overruled to pass" in text and REASON in text
        assert "Confirmed" not in text and "git apply" not in text
    again = cli("run", "release", "--json", *agent.flags())
    assert (again.code, again.json["runs"]["executed"]) == (0, 0)
    assert again.json["overruled"][0] == {
        "case": "1", "assertion": assertion, "version": "new", "run": 1, "passed": True, "reason": REASON,
    }  # fmt: skip


def test_one_correction_leaves_a_regression_and_a_folder_corrects_all_its_runs(release, agent, cli):
    break_it(release)
    folders, assertion = failed_runs(cli("run", "release", "--json", *agent.flags()).json)

    one = cli("overrule", folders[-1], assertion, "pass", "--reason", REASON, "--json")

    assert (one.code, one.json["verdict"]) == (1, "regressed")
    assert cli("report", folders[0].parents[2]).code == 1

    every = cli("overrule", folders[0].parent, assertion, "pass", "--reason", REASON, "--json")

    assert (every.code, len(every.json["overruled"])) == (0, len(folders))
    assert cli("run", "release", *agent.flags()).code == 0


def test_a_correction_ends_when_the_expected_output_changes(release, run, cli):
    break_it(release)
    [folder], assertion = failed_runs(run().json)
    cli("overrule", folder.parents[1], assertion, "pass", "--reason", REASON)
    assert run().code == 0

    release.write({SUITE: {"evals": [{**CASES[0], "expected_output": "It asks in so many words."}, *CASES[1:]]}})

    assert run().code == 1


def test_a_correction_is_kept_for_measuring_judges_until_it_is_taken_back(release, run, cli):
    break_it(release)
    [folder], assertion = failed_runs(run().json)
    cli("overrule", folder, assertion, "pass", "--reason", REASON)

    [(asked, right)] = corrected_grades(folder.parents[3])
    question = asked.to_json()
    assert (right, question["prompt"]) == ([True], "Ship 2.0.")
    assert question["assertions"][0]["text"] == "says Ask before" and "Push at once" in question["transcript"]
    assert json.loads((folder.parent / "grading.json").read_text())["summary"]["failed"] == 0

    back = cli("overrule", folder, assertion, "fail", "--reason", "My mistake", "--json")
    assert (back.code, back.json["overruled"], run().code) == (1, [], 1)
    assert list(corrected_grades(folder.parents[3])) == []


def test_a_check_can_be_overruled_and_other_trials_keep_their_grades(release, run, cli):
    release.replace(SKILL, "Run the tests", "Test")
    [folder], assertion = failed_runs(run().json, case=1)

    cli("overrule", folder, assertion, "pass", "--reason", REASON)

    assert statuses(run().json)["tests"] == ["STABLE_PASS"]
    break_it(release)
    assert statuses(run().json)["tests"] == ["REGRESSION"]


def test_without_the_cache_the_iteration_is_corrected_with_a_warning(release, run, cli):
    break_it(release)
    [folder], assertion = failed_runs(run().json)
    shutil.rmtree(folder.parents[3] / "trial-cache")

    done = cli("overrule", folder, assertion, "pass", "--reason", REASON)

    assert done.code == 0 and "The trial cache does not have this run" in done.err


def test_a_wrong_request_names_what_is_wrong(release, agent, cli):
    break_it(release)
    flags = agent.flags('[ "$EVAL_CASE_ID" = 1 ]')
    result = cli("run", "release", "--no-confirm", "--json", *flags).json
    ([folder], assertion), ([crashed], check) = failed_runs(result), failed_runs(result, case=1)

    for arguments, message in [
        ((folder.parents[2], assertion), "is not a run's folder"),
        ((folder, "x"), f"has no assertion 'x'; choose from {assertion}"),
        ((crashed, check), "has no grades"),
    ]:
        refused = cli("overrule", *arguments, "pass", "--reason", REASON)
        assert refused.code == 2 and message in refused.err
