"""`run --changed`: every target that a change reaches, as one plan."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.browser import opened
from tests.support.model import follow_steps
from tests.support.release import CASES, SKILL, SKILL_TEXT, break_it

SHIP = "skills/ship/SKILL.md"


@pytest.fixture
def two(release):
    """`release` is broken, `ship` is reworded, `bare` has no evals and `idle` is not edited."""
    for name in ("ship", "idle"):
        release.write({f"skills/{name}/SKILL.md": SKILL_TEXT, f"skills/{name}/evals/evals.json": {"evals": CASES}})
    release.commit({"skills/bare/SKILL.md": SKILL_TEXT, "README.md": "Hello."})
    break_it(release)
    release.write({SHIP: f"{SKILL_TEXT}- Smile.\n", "skills/bare/SKILL.md": f"{SKILL_TEXT}- Go.\n", "README.md": "Hi."})
    return release


def verdicts(result):
    return {each["target"]: each["verdict"] for each in result["targets"]}


@pytest.mark.parametrize("flags", [["--changed"], []])
def test_one_plan_gives_one_verdict(two, agent, cli, flags):
    ran = cli("run", *flags, "--json", *agent.flags())

    assert (ran.code, ran.json["verdict"]) == (1, "regressed")
    assert verdicts(ran.json) == {"release": "regressed", "ship": "safe"}
    assert ran.json["runs"]["executed"] == len(agent.calls)
    assert ([each["subject"] for each in ran.json["untested"]], ran.json["unreached"]) == (
        ["skills/bare"],
        ["README.md"],
    )
    stored = [
        json.loads(Path(each["iteration_dir"], "iteration_metadata.json").read_text()) for each in ran.json["targets"]
    ]
    assert [each["comparison"]["policy"]["alpha"] for each in stored] == [0.025, 0.025]


def test_its_trials_serve_a_repeat_blame_accept_and_report(two, agent, cli):
    first = cli("run", "--changed", "--json", *agent.flags()).json

    again = cli("run", "--changed", *agent.flags())
    assert cli("blame", "release", "--json", *agent.flags()).json["culprits"][0]["hunks"][0]["file"] == SKILL
    assert len(agent.calls) == first["runs"]["executed"]
    assert "blame skills/release" in again.out
    assert "No instructions point at README.md." in again.out
    assert verdicts(cli("report", first["iteration_dir"], "--json").json) == verdicts(first)

    cli("run", "--changed", *agent.flags())
    assert cli("accept", "--case", "1", "--reason", "Meant.").code == 0
    assert cli("run", "--changed", *agent.flags()).code == 0
    assert cli("run", "--changed", "--fail-on", "untested", *agent.flags()).code == 1


def test_the_budget_and_the_dry_run_cover_all_targets(two, agent, cli):
    planned = cli("run", "--changed", "--dry-run", "--json", *agent.flags()).json
    assert (planned["planned_runs"], len(planned["targets"]), agent.calls) == (8, 2, [])

    ran = cli("run", "--changed", "--max-runs", 5, "--jobs", 1, "--json", *agent.flags())

    assert (ran.code, len(agent.calls)) == (3, 5)


def test_a_break_in_one_target_pays_for_none(two, agent, cli):
    two.write({SHIP: f"{SKILL_TEXT}>>>>>>> main\n"})

    ran = cli("run", "--changed", *agent.flags())

    assert (ran.code, agent.calls) == (1, [])
    assert f"{SHIP}:11" in ran.out
    assert "skills/release: it was not run" in ran.out


def test_the_files_for_ci_and_the_page_hold_every_target(two, agent, cli, tmp_path, browser):
    files = ["--junit", tmp_path / "j.xml", "--markdown", tmp_path / "c.md", "--reports", tmp_path / "each"]
    result = cli("run", "--changed", "--json", *files, *agent.flags()).json

    assert [each.get("name") for each in ElementTree.parse(tmp_path / "j.xml").getroot()] == [
        "release",
        "ship",
        "the change",
    ]
    assert "## ship: No regression" in (tmp_path / "c.md").read_text()
    assert len(list((tmp_path / "each").iterdir())) == 6
    with opened(browser, Path(result["iteration_dir"], "report.html")) as page:
        assert page.locator(".targets th[scope]").all_inner_texts() == ["release", "ship"]
        assert page.locator(".targets .badge").last.text_content() == "No regression"  # not safe: a part is untested
        assert "skills/bare" in page.locator(".notice").inner_text()
        assert page.locator(".case").count() == 4


def test_the_slash_command_runs_the_plan_too(two, agent, cli):
    ran, _ = follow_steps(cli, "start", *agent.flags())

    assert verdicts(ran.json) == {"release": "regressed", "ship": "safe"}


def test_in_one_workspace_a_report_and_an_acceptance_are_about_the_whole_plan(two, agent, cli, tmp_path):
    workspace = tmp_path / "out"
    plan = Path(
        cli("run", "--changed", "--no-confirm", "--json", "--workspace", workspace, *agent.flags()).json[
            "iteration_dir"
        ]
    )
    assert cli("report", workspace).code == 1

    assert cli("accept", workspace, "--case", "release/1", "--reason", "Meant").code == 0

    assert json.loads((plan / "result.json").read_text())["verdict"] == "safe"


def test_a_bare_run_lists_an_edited_project_without_a_suite_as_not_tested(release, agent, cli):
    release.commit({"CLAUDE.md": "Be brief.\n"})
    release.write({"CLAUDE.md": "Be thorough.\n"})

    ran = cli("run", *agent.flags())

    assert (ran.code, agent.calls) == (0, [])
    assert "Not tested:\n  project (CLAUDE.md" in ran.out


def test_bare_commands_find_the_edited_skill_when_another_names_it(release, agent, cli):
    release.commit({SHIP: f"{SKILL_TEXT}See ../release/SKILL.md\n", "skills/ship/evals/evals.json": {"evals": CASES}})
    break_it(release)

    result = cli("blame", "--json", *agent.flags()).json

    assert [each["path"] for each in result["changed_files"]] == [SKILL]
    assert [each["case"] for each in result["culprits"]] == [result["cases"][0]["id"]]
    assert cli("mutate", "--changed", "--dry-run", "--json", *agent.flags()).json["target"] == "release"


def test_the_json_of_one_target_and_of_several_has_the_same_fields(two, agent, cli):
    one, several = (cli("run", each, "--no-confirm", "--json", *agent.flags()).json for each in ("ship", "--changed"))

    assert set(one) <= set(several)
    assert one["targets"] == [{name: value for name, value in one.items() if name != "targets"}]
