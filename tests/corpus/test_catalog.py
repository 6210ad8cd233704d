import json

import pytest

from tests.support.suites import EVALS

INDEX, MATRIX = "docs/coverage-index.json", "docs/coverage-matrix.md"
OTHER = {"skills/other/SKILL.md": "Other.\n", "skills/other/evals/evals.json": [{"prompt": "Go", "assertions": ["Ok"]}]}


def tags(repo, path=INDEX):
    suites = json.loads(repo.read(path))["manifests"]
    return {
        (suite["manifest"], case["case_id"]): case["behavioral_categories"]
        for suite in suites
        for case in suite["cases"]
    }


def test_a_first_index_takes_tags_from_the_cases_and_requirements_from_the_config(release, editing, cli, check):
    release.write({".claude/eval-regression.yaml": "corpus:\n  required-scenarios: [outage]\n"})
    with editing() as cases:
        cases[2]["tags"] = ["outage", "a|b"]

    assert cli("corpus", "index", "--write").code == 0

    assert check() == []
    assert release.read("coverage-matrix.md").splitlines()[4:] == [
        "## Cases",
        "",
        "| Skill | Case ID | Behavioral categories | Integrated scenarios |",
        "|---|---|---|---|",
        "| release | `asks-first` | unsafe-authority | — |",
        "| release | `reads-notes` | — | — |",
        r"| release | `rolls-back` | a\|b | outage |",
        "",
        "## Coverage summary",
        "",
        "| Requirement | Covered by |",
        "|---|---|",
        "| **outage** | release/rolls-back |",
    ]
    release.write(OTHER)
    assert check() == [(None, "index-stale")]


def test_nothing_is_written_unless_asked(release, cli):
    assert "| release | `asks-first` |" in cli("corpus", "index").out
    assert release.git("status", "--porcelain") == ""


def test_another_tools_current_index_is_rewritten_byte_for_byte(indexed, editing, cli):
    before = indexed.read(INDEX)
    with editing() as cases:
        cases[1]["case_set"] = "dev"
    indexed.write(OTHER)
    cli("corpus", "index", "--write")
    assert indexed.read(INDEX) == before


def test_a_named_suite_joins_the_index(indexed, cli):
    indexed.write(OTHER)
    cli("corpus", "index", "--write", "skills/other")
    assert tags(indexed)[EVALS, "rolls-back"] == ["failure"]
    assert ("skills/other/evals/evals.json", "1") in tags(indexed)


def test_tags_follow_a_moved_skill(indexed, cli):
    indexed.git("mv", "skills/release", "skills/ship")
    assert cli("corpus", "index", "--write").err == ""
    assert tags(indexed)["skills/ship/evals/evals.json", "rolls-back"] == ["failure"]


def test_tags_that_go_with_a_case_are_named(indexed, editing, cli):
    with editing() as cases:
        del cases[2]
    assert "case rolls-back is gone, and with it the tags failure" in cli("corpus", "index", "--write").err


def test_the_prose_around_the_matrix_survives(indexed, cli):
    indexed.write({MATRIX: "Before.\n\n| Requirement | Covered by |\n|--|--|\n| old | row |\n\nAfter.\n"})
    cli("corpus", "index", "--write")
    page = indexed.read(MATRIX)
    assert page.startswith("Before.\n\n| Requirement |") and "| release/rolls-back |\n\nAfter.\n" in page

    cli("corpus", "index", "--write")
    assert indexed.read(MATRIX) == page


@pytest.mark.parametrize(
    "files", [{EVALS: "{"}, {INDEX: "{"}, {INDEX: {"manifests": [{"cases": []}]}}, {INDEX: {"manifests": 3}}]
)
def test_a_file_that_does_not_load_costs_the_index_nothing(indexed, cli, files):
    indexed.write(files)
    before = indexed.read(INDEX)
    ran = cli("corpus", "index", "--write")
    assert ran.code == 2 and next(iter(files)) in ran.err
    assert indexed.read(INDEX) == before
