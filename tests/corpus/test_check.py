import shutil

import pytest

from tests.support.suites import EVALS

CONFIG = ".claude/eval-regression.yaml"
SUITE = {"evals": [{"id": 1, "prompt": "Go", "assertions": ["Goes"]}]}


def test_a_whole_corpus_passes(indexed, cli):
    ran = cli("corpus", "check")
    assert (ran.code, ran.out) == (0, "OK: 1 suite, 3 cases, 1 required tag.\n")


def test_it_needs_no_git(indexed, check):
    shutil.rmtree(indexed.path / ".git")
    assert check() == check(EVALS) == []


def test_a_removed_case_leaves_its_tag_uncovered_and_its_id_dangling(indexed, editing, check):
    with editing() as cases:
        del cases[2]
    assert check() == [(None, "tag-uncovered"), ("rolls-back", "index-unknown-id")]


def test_a_new_case_makes_the_index_stale(indexed, editing, check):
    with editing() as cases:
        cases += SUITE["evals"]
    assert check() == [("1", "index-stale")]


def test_an_indexed_suite_must_exist(indexed, check):
    (indexed.path / EVALS).unlink()
    assert (None, "index-unknown-suite") in check()


def test_required_tags_may_come_from_the_config_file(release, cli):
    release.write({CONFIG: "corpus:\n  required_categories: [unsafe-authority]\n  required-scenarios: [launch]\n"})
    assert cli("corpus", "check").out.splitlines()[1:] == [
        f'error [tag-uncovered] {CONFIG}: the required tag "launch" has no case; add or tag one'
    ]


@pytest.mark.parametrize("setting", ["required: [a]", "required-categories: a", "index: ../x.json", "strict-ids: 3"])
def test_a_mistyped_setting_is_refused(release, cli, setting):
    release.write({CONFIG: f"corpus:\n  {setting}\n"})
    ran = cli("corpus", "check")
    assert ran.code == 2 and f'"{setting.split(":")[0]}"' in ran.err


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        ({"id": "asks-first"}, (None, "duplicate-id")),
        ({"files": ["gone.md"]}, ("rolls-back", "fixture-missing")),
        ({"assertions": []}, ("rolls-back", "no-assertions")),
        ({"prompt": ""}, (None, "suite-broken")),
    ],
)
def test_faults_in_a_suite(release, editing, check, edit, problem):
    with editing() as cases:
        cases[2].update(edit)
    assert check() == [problem]


@pytest.mark.parametrize("case_id", ["Rolls_Back", "a--b", "a" * 65])
def test_the_id_rule_applies_to_schema_version_1_or_on_request(release, check, case_id):
    cases = [{**SUITE["evals"][0], "id": id_} for id_ in (case_id, "b" * 64)]
    release.write({EVALS: {"evals": cases}})
    assert (check(), check("--strict-ids")) == ([], [(case_id, "id-format")])

    release.write({EVALS: {"schema_version": 1, "evals": cases}})
    assert check() == [(case_id, "id-format")]


def test_a_repository_with_no_suite_does_not_pass(repo, cli):
    assert cli("corpus", "check").code == 2


def commit_skills(repo, tested, total):
    skills = {f"skills/s{number}/SKILL.md": "Do it.\n" for number in range(total)}
    return repo.commit(skills | {f"skills/s{number}/evals/evals.json": SUITE for number in range(tested)})


@pytest.mark.parametrize(("tested", "levels", "code"), [(1, [], 0), (2, ["warning"], 0), (4, ["error"], 1)])
def test_the_ratchet_tightens_as_more_skills_have_evals(repo, cli, tested, levels, code):
    base = commit_skills(repo, tested, 8)
    repo.commit({"skills/s7/references/notes.md": "New.\n", "skills/s0/SKILL.md": "Edited.\n"})
    (repo.path / "skills/s6/SKILL.md").touch()

    ran = cli("corpus", "check", "--modified-from", base, "--json")

    assert [(problem["suite"], problem["level"]) for problem in ran.json["problems"]] == [
        ("skills/s7", level) for level in levels
    ]
    assert ran.code == code


@pytest.mark.parametrize(("folder", "problems"), [("s0/evals", [(None, "ratchet-coverage-fell")]), ("s0", [])])
def test_coverage_may_not_fall_but_a_deleted_skill_is_no_loss(repo, check, folder, problems):
    commit_skills(repo, 1, 8)
    shutil.rmtree(repo.path / "skills" / folder)
    assert check("--modified-from", "HEAD") == problems


def test_the_ratchet_refuses_an_unknown_ref(release, cli):
    assert cli("corpus", "check", "--modified-from", "nope").code == 2
