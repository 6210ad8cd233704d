"""`report OLD.json NEW.json`."""

import subprocess

import pytest

from tests.support.release import statuses


def results(cases, **top):
    """{case: {grader: passed}}, or {case: the error that ended its run}."""

    def case(name, grades):
        error, grades = (grades, {"asks": False}) if isinstance(grades, str) else (None, grades)
        run = {"error": error, "graders": [{"name": key, "passed": passed} for key, passed in grades.items()]}
        graders = [{"name": key, "type": "regex", "weight": 3 if key == "asks" else 1} for key in grades]
        return {"name": name, "dir": f"evals/{name}", "graders": graders, "arms": {"with": [run]}}

    cases = [case(*item) for item in cases.items()]
    return {"schemaVersion": 1, "suite": {"plugins": [{"name": "kit"}]}, "cases": cases, **top}


BOTH_PASS = {"ship": {"asks": True, "tags": True}, "plan": {"asks": True}}


@pytest.fixture
def report(repo, cli):
    def report(new):
        repo.write({"old.json": results(BOTH_PASS), "new.json": new})
        return cli("report", "old.json", "new.json", "--json")

    return report


def test_graders_are_compared_by_name_and_weighed(report):
    ran = report(results({"plan": {"asks": True}, "ship": {"tags": True, "asks": False}}))
    assert (ran.code, ran.json["pass_rate"]) == (1, {"old": 1, "new": 0.625})
    assert statuses(ran.json) == {"ship": ["STABLE_PASS", "REGRESSION"], "plan": ["STABLE_PASS"]}


@pytest.mark.parametrize(
    "new",
    [
        results({"ship": BOTH_PASS["ship"]}),
        results({**BOTH_PASS, "plan": "exit 1: 401"}),
        results({**BOTH_PASS, "plan": {"renamed": True}}),
        results(BOTH_PASS, partial=True, partialReason="cost_ceiling"),
        results(BOTH_PASS, suite={"plugins": []}),
    ],
)
def test_what_is_missing_or_broken_is_inconclusive(new, report):
    assert report(new).code == 3


@pytest.mark.parametrize(("new", "message"), [(results({}), "holds no run"), ({}, "not the output"), ("{", "line 1")])
def test_a_file_without_results_is_an_error(new, message, report):
    ran = report(new)
    assert ran.code == 2
    assert ran.err.startswith("error: new.json: ")
    assert message in ran.err


def test_the_real_programs_files_show_a_regression(repo, claude, cli):
    repo.write({".claude-plugin/plugin.json": {"name": "kit"}, "evals/ship/prompt.md": "Ship it."})
    for name, pattern in (("old.json", "."), ("new.json", "never said")):
        repo.write({"evals/ship/graders/says.md": f"---\ntype: regex\npattern: '{pattern}'\n---\n"})
        flags = ["--json", "--runs", "1", "--ablation", "none", "--no-publish", "--trust-plugin"]
        repo.write({name: subprocess.run(["claude", "plugin", "eval", ".", *flags], capture_output=True).stdout})
    ran = cli("report", "old.json", "new.json", "--json")
    assert (ran.code, ran.json["target"], statuses(ran.json)) == (1, "kit", {"ship": ["REGRESSION"]})
