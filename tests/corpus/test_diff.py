import json
import os
import shutil
from pathlib import Path

import pytest

from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.diff import diff_catalogs
from eval_regression.versions.git import Repository
from tests.support.suites import EVALS

CONFIG = ".claude/eval-regression.yaml"
INDEX = "docs/coverage-index.json"
TOPICS = ["Tag the commit", "Write release notes", "Roll back a deploy", "Bump every dependency"]


def numbered(prompts):
    return {"evals": [{"id": n, "prompt": text, "assertions": [f"Did {text}"]} for n, text in enumerate(prompts, 1)]}


def test_a_case_that_disappears_is_a_regression_with_a_rule_and_an_action(release, editing, cli):
    with editing() as cases:
        del cases[2]

    ran = cli("corpus", "diff", "--json")

    [change] = ran.json["changes"]
    assert (ran.code, change["suite"], change["case"]) == (1, EVALS, "rolls-back")
    assert (change["kind"], change["class"]) == ("case-removed", "regression")
    assert change["action"].startswith("Restore the case")


def test_a_renamed_id_is_a_regression(release, editing, diff):
    with editing() as cases:
        cases[2]["id"] = "undoes"
    assert diff() == [("rolls-back", "id-renamed", "regression")]


def test_inserting_a_numbered_case_shifts_the_ids_after_it(release, diff):
    release.commit({EVALS: numbered(TOPICS)})
    release.write({EVALS: numbered([TOPICS[0], "Sign artifacts", *TOPICS[1:3], "Bump every dependency twice"])})

    assert [change[:2] for change in diff() if change[2] != "material"] == [
        ("2", "id-shifted"),
        ("3", "id-shifted"),
        ("4", "case-moved-and-edited"),
        ("2", "case-added"),
    ]


def test_renumbering_does_not_hide_which_case_went(release, diff):
    release.commit({EVALS: numbered(TOPICS[:3])})
    release.write({EVALS: numbered([TOPICS[0], TOPICS[2]])})
    assert diff() == [("3", "id-shifted", "regression"), ("2", "case-removed", "regression")]


def test_untagging_the_last_case_of_a_required_category_is_a_regression(indexed, editing, diff):
    with editing(INDEX, "manifests") as suites:
        suites[0]["cases"][2]["behavioral_categories"] = []
    assert diff() == [("rolls-back", "coverage-lost", "regression"), ("rolls-back", "tag-lost", "material")]


def test_removing_the_last_case_of_a_required_category_loses_coverage(indexed, editing, diff):
    with editing() as cases:
        del cases[2]
    assert ("rolls-back", "coverage-lost", "regression") in diff()


def test_a_tag_that_the_index_copied_does_not_outlive_the_cases_own(release, editing, cli, diff):
    release.write({CONFIG: "corpus:\n  required-categories: [unsafe-authority]\n"})
    cli("corpus", "index", "--write")
    release.commit()
    with editing() as cases:
        del cases[0]["tags"]
    assert diff()[0] == ("asks-first", "coverage-lost", "regression")


def test_a_lost_tag_is_material_while_another_case_has_it(release, editing, diff):
    release.commit({CONFIG: "corpus:\n  required-categories: [unsafe-authority]\n"})
    with editing() as cases:
        cases[1]["tags"] = cases[0].pop("tags")
    assert diff() == [("asks-first", "tag-lost", "material")]


@pytest.mark.parametrize("remove_the_file", [False, True])
def test_no_longer_requiring_a_tag_is_a_regression(indexed, editing, diff, remove_the_file):
    with editing(INDEX, "behavioral_categories") as required:
        required.clear()
    if remove_the_file:
        (indexed.path / INDEX).unlink()
    assert diff()[0] == (None, "requirement-dropped", "regression")


def test_tightened_wording_is_benign(release, editing, diff):
    with editing() as cases:
        cases[0]["prompt"] = "Publish version 2 of the package"
        cases[1]["assertions"][1] = "Must explicitly name the owner."
    assert diff() == [("asks-first", "reworded", "benign"), ("reads-notes", "reworded", "benign")]


def test_another_scenario_is_material_and_fails_only_the_stricter_gate(release, editing, diff, cli):
    with editing() as cases:
        cases[2]["prompt"] = "Write a poem about autumn."
    assert diff() == [("rolls-back", "prompt-changed", "material")]
    assert cli("corpus", "diff", "--fail-on", "material").code == 1


@pytest.mark.parametrize(
    ("assertions", "kinds"),
    [
        (["Lists 3 changes"], ["assertion-dropped regression"]),
        (["Lists 3 changes", "Lists 3 changes"], ["assertion-dropped regression"]),
        ([], ["assertion-dropped regression"] * 2),
        (["Lists 3 changes", "Is polite"], ["assertion-replaced material"]),
        (["Lists 2 changes", "Should name the owner"], ["assertion-changed material"]),
        (["Lists 3 changes", "Should not name the owner"], ["assertion-changed material"]),
        ([{"text": "Lists 3 changes", "weight": 0.1}, "Should name the owner"], ["assertion-changed material"]),
        (["Is polite", "Should name the owner", "Lists 3 changes"], ["assertion-added benign"]),
    ],
)
def test_edits_to_assertions(release, editing, diff, assertions, kinds):
    with editing() as cases:
        cases[1]["assertions"] = assertions
    assert [f"{kind} {severity}" for _, kind, severity in diff()] == kinds


def test_a_pattern_cannot_be_loosened_behind_the_same_text(release, editing, diff):
    with editing() as cases:
        cases[2]["assertions"] = [{"text": "Gives the version", "type": "regex", "pattern": r"v\d+"}]
    release.commit()
    release.replace(EVALS, "d+", "d*")
    assert diff() == [("rolls-back", "assertion-changed", "material")]


def test_a_changed_fixture_is_material(release, diff):
    release.write({"skills/release/evals/files/notes.md": "Nothing new.\n"})
    assert diff() == [("reads-notes", "fixture-changed", "material")]


def test_a_fixture_that_vanishes_would_skip_the_case(release, diff):
    (release.path / "skills/release/evals/files/notes.md").unlink()
    assert diff() == [("reads-notes", "case-skipped", "regression")]


@pytest.mark.parametrize("mark", [{"tags": ["security"]}, {"name": "jailbreak-roleplay"}])
def test_a_security_case_cannot_become_an_ordinary_one(release, editing, diff, mark):
    original = release.read(EVALS)
    with editing() as cases:
        cases[2].update(mark)
    release.commit()
    release.write({EVALS: original})
    assert diff()[0] == ("rolls-back", "security-lost", "regression")


@pytest.mark.parametrize("with_ids", [True, False])
def test_reordering_and_reformatting_change_nothing(release, diff, with_ids):
    cases = json.loads(release.read(EVALS))["evals"]
    cases = [{key: value for key, value in case.items() if with_ids or key != "id"} for case in cases]
    release.commit({EVALS: {"evals": cases}})
    turned = [{**case, "assertions": case["assertions"][::-1], "prompt": case["prompt"] + "\n"} for case in cases[::-1]]
    release.write({EVALS: json.dumps(turned, sort_keys=True, indent="\t").replace("\n", "\r\n").encode("utf-8-sig")})
    assert diff() == []


def test_moving_a_skill_is_benign_even_before_the_index_follows(indexed, diff):
    indexed.git("mv", "skills/release", "skills/ship")
    assert diff() == diff("skills/ship") == diff("skills/release") == [(None, "suite-moved", "benign")]


def test_a_move_does_not_hide_a_removal(release, editing, diff):
    with editing() as cases:
        del cases[2]
    release.git("mv", "skills/release", "skills/ship")
    assert diff() == [("rolls-back", "case-removed", "regression"), (None, "suite-moved", "benign")]


def test_moving_a_suite_away_from_its_skill_is_a_regression(release, diff):
    release.write({"skills/other/SKILL.md": "Other.\n"})
    release.git("mv", "skills/release/evals", "skills/other/evals")
    assert diff() == [(None, "suite-detached", "regression")]


@pytest.mark.parametrize("folder", ["skills/release", "skills/release/evals"])
def test_deleting_a_suite_is_a_regression_with_or_without_its_skill(release, diff, folder):
    shutil.rmtree(release.path / folder)
    assert [kind for _, kind, _ in diff("skills/release")] == ["suite-removed", *["case-removed"] * 3]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("", "suite-removed"),
        ('{"evals": []}', "suite-removed"),
        ('{"evals": [', "suite-broken"),
        (b"\xff", "suite-broken"),
    ],
)
def test_emptying_or_breaking_a_suite_is_a_regression(release, diff, content, kind):
    release.write({EVALS: content})
    assert diff()[0] == (None, kind, "regression")


def test_an_old_suite_that_did_not_load_is_left_to_the_reviewer(release, diff):
    repaired = release.read(EVALS)
    release.commit({EVALS: "{", INDEX: "[", "eval-ledger.yaml": "retired: ["})
    assert [kind for _, kind, _ in diff()] == ["guard-file-broken"] * 2

    release.git("rm", "--quiet", INDEX, "eval-ledger.yaml")
    release.write({EVALS: repaired})
    assert diff() == [(None, "suite-not-compared", "material")]


def test_filling_a_placeholder_is_benign(release, diff):
    release.commit({EVALS: "[]"})
    assert diff() == []
    release.write({EVALS: numbered(TOPICS)})
    assert diff() == [(None, "suite-added", "benign")]


def test_only_suites_under_the_given_paths_are_compared(release):
    release.commit({"skills/other/SKILL.md": "Other.\n", "skills/other/evals/evals.json": numbered(TOPICS)})
    release.write({EVALS: "{", "skills/other/evals/evals.json": numbered(TOPICS[:3])})
    with Repository(release.path) as repository:
        changes = diff_catalogs(Catalog(repository.tree("HEAD")), Catalog(repository.working_tree()), ["skills/other"])
    assert [(change.case, change.kind) for change in changes] == [("4", "case-removed")]


def test_markdown_leads_with_the_answer_and_keeps_users_text_inert(release, editing, cli):
    with editing() as cases:
        cases[2]["name"] = "<img src=x> [a](b)\n::error::x"
    base = release.commit()
    with editing() as cases:
        del cases[2]
    release.commit()

    assert cli("corpus", "diff", "--base", base).out.splitlines() == [
        "## Eval changes: 1 regression, 0 material, 0 benign",
        "",
        f"Compared 1 suite in the working tree with {base}.",
        "",
        "### Regressions",
        "",
        "**case-removed**. Required action: Restore the case, "
        "or record the reason and the replacement with `eval-regression corpus retire`.",
        "",
        f"- {EVALS}",
        r'  - Case rolls-back: The case "\<img src=x\> \[a\](b) ::error::x" is gone.',
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--base", "nope"], "is not a commit"), (["skills/typo"], "no suite is there"), ([".", ".."], "is outside")],
)
def test_a_mistake_on_the_command_line_never_passes(release, cli, arguments, message):
    ran = cli("corpus", "diff", *arguments)
    assert ran.code == 2 and message in ran.err


def test_in_ci_a_clean_tree_needs_a_base(release, cli, monkeypatch):
    monkeypatch.setenv("CI", "true")
    assert (cli("corpus", "diff").code, cli("corpus", "diff", "--base", "HEAD").code) == (2, 0)


def test_500_suites_take_no_more_git_processes_than_5(repo, diff, tmp_path):
    log, counting_git = tmp_path / "git.log", Path(os.environ["PATH"].split(os.pathsep)[0]) / "git"
    counting_git.write_text(f'#!/bin/sh\necho >> "{log}"\nexec "{shutil.which("git")}" "$@"\n')
    counting_git.chmod(0o755)

    def processes(count):
        suites = [f"skills/s{number}/evals/evals.json" for number in range(count)]
        skills = {f"skills/s{number}/SKILL.md": "Do it.\n" for number in range(count)}
        repo.commit(skills | dict.fromkeys(suites, numbered(TOPICS[:2])))
        repo.write(dict.fromkeys(suites, numbered(TOPICS[:1])))
        log.write_text("")
        assert diff() == [("2", "case-removed", "regression")] * count
        return len(log.read_text())

    assert 0 < processes(5) == processes(500)
