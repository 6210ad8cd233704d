import shutil

import pytest

from tests.support.suites import EVALS

LEDGER = "eval-ledger.yaml"
ENTRY = f"- suite: {EVALS}\n  case: rolls-back\n  reason: Deploys moved out\n  replacement: asks-first\n"


@pytest.fixture
def retire(cli):
    def run(*arguments, replacement="asks-first"):
        return cli("corpus", "retire", *arguments, "--reason", "Deploys moved out", "--replacement", replacement)

    return run


@pytest.fixture
def removed(release, editing):
    with editing() as cases:
        del cases[2]
    return release


def test_a_recorded_removal_passes_and_stays_in_sight(removed, retire, diff, cli):
    assert retire("skills/release", "--case", "rolls-back").code == 0
    assert diff() == [("rolls-back", "retired", "benign")]
    assert "Reason: Deploys moved out (replacement: asks-first)" in cli("corpus", "diff").out


def test_a_removal_with_no_replacement_is_material(removed, retire, diff):
    retire(EVALS, "--case", "rolls-back", replacement="none")
    assert diff() == [("rolls-back", "retired-unreplaced", "material")]


def test_an_entry_for_one_assertion_excuses_no_other(release, editing, retire, diff):
    with editing() as cases:
        cases[1]["assertions"] = []
    retire(EVALS, "--case", "reads-notes", "--assertion", "the owner", replacement=f"{EVALS}#asks-first")
    assert diff() == [("reads-notes", "assertion-dropped", "regression"), ("reads-notes", "retired", "benign")]


def test_a_whole_suite_is_retired_in_one_entry_and_its_return_is_noticed(release, retire, diff):
    suite = release.read(EVALS)
    shutil.rmtree(release.path / "skills")
    retire("skills/release", replacement="none")
    assert diff() == [(None, "retired-unreplaced", "material")]

    release.commit()
    release.write({EVALS: suite})
    assert diff() == [(None, "retired-suite-back", "material")]


def test_a_requirement_can_be_retired(indexed, editing, retire, diff):
    with editing("docs/coverage-index.json", "behavioral_categories") as required:
        required.clear()
    retire("--requirement", "failure", replacement="none")
    assert diff() == [(None, "retired-unreplaced", "material")]


def test_the_ledger_does_not_excuse_lost_coverage(indexed, removed, diff):
    removed.write({LEDGER: f"retired:\n{ENTRY}"})
    assert diff()[0] == ("rolls-back", "coverage-lost", "regression")


@pytest.mark.parametrize("replacement", ["imaginary", "rolls-back", EVALS])
def test_the_replacement_must_be_something_else_that_exists(removed, retire, diff, replacement):
    assert retire(EVALS, "--case", "rolls-back", replacement=replacement).code == 2
    removed.write({LEDGER: f"retired:\n{ENTRY.replace('asks-first', replacement)}"})
    assert diff() == [("rolls-back", "case-removed", "regression")]


def test_a_retired_id_cannot_be_reused_even_by_editing_the_ledger(removed, editing, diff, check):
    removed.commit({LEDGER: f"retired:\n{ENTRY}"})
    with editing() as cases:
        cases.append({"id": "rolls-back", "prompt": "Something easy", "assertions": ["Answers"]})
    assert diff()[0] == ("rolls-back", "retired-id-reused", "regression")
    assert check() == [("rolls-back", "retired-id-reused")]

    (removed.path / LEDGER).unlink()
    assert [kind for _, kind, _ in diff()] == ["retired-id-reused", "ledger-entry-removed", "case-added"]


def test_rewriting_a_reason_is_material(removed, diff):
    removed.commit({LEDGER: f"retired:\n{ENTRY}"})
    removed.replace(LEDGER, "Deploys moved out", "Never mattered")
    assert diff() == [("rolls-back", "ledger-entry-edited", "material")]


@pytest.mark.parametrize("move_is_committed", [False, True])
def test_entries_have_to_follow_a_moved_suite(removed, diff, check, move_is_committed):
    removed.commit({LEDGER: f"retired:\n{ENTRY}"})
    removed.git("mv", "skills/release", "skills/ship")
    if move_is_committed:
        removed.commit()
    assert check() == [(None, "ledger-stale")]

    removed.replace(LEDGER, "skills/release", "skills/ship")
    assert check() == []
    assert diff() == ([] if move_is_committed else [(None, "suite-moved", "benign")])


def test_a_hand_written_id_stays_as_typed(release, editing, diff):
    with editing() as cases:
        cases[2]["id"] = "010"
    release.commit()
    with editing() as cases:
        del cases[2]
    release.write({LEDGER: f"retired:\n{ENTRY.replace('rolls-back', '010').replace('skills/', './skills/')}"})
    assert diff() == [("010", "retired", "benign")]


@pytest.mark.parametrize(
    "start", ["# Ours\n", "# Ours\nretired: []", f"# Ours\r\nretired:\r\n{ENTRY}".replace("rolls", "x")]
)
def test_adding_an_entry_keeps_what_was_written(removed, retire, diff, start):
    removed.write({LEDGER: start})
    retire(EVALS, "--case", "rolls-back")
    assert removed.read(LEDGER).startswith("# Ours\n")
    assert diff() == [("rolls-back", "retired", "benign")]


def test_a_comment_beside_an_empty_list_stays_there(removed, retire):
    removed.write({LEDGER: "retired:  # ask first\naccepted: []\n"})
    retire(EVALS, "--case", "rolls-back")
    assert removed.read(LEDGER).startswith("retired:  # ask first\n  - suite:")


@pytest.mark.parametrize(
    ("ledger", "message"),
    [
        ("retired:\n" + ENTRY.replace("Deploys moved out", ""), 'entry 1 has no "reason"'),
        ("retired:\n" + ENTRY.replace("case:", "id:"), 'unknown field "id"'),
        ("retired:\n" + ENTRY.replace("rolls-back", ""), 'has no "case"'),
        ("retired:\n" + ENTRY.replace("case:", "assertion:"), "is unclear"),
        (f"format: 2\nretired:\n{ENTRY}", "update eval-regression"),
        (f"retired:\n{ENTRY}  case: reads-notes\n", "line 6"),
        (ENTRY, 'under "retired:"'),
    ],
)
def test_a_faulty_ledger_excuses_nothing_and_is_left_alone(removed, retire, diff, ledger, message):
    removed.write({LEDGER: ledger})
    ran = retire(EVALS, "--case", "rolls-back")
    assert ran.code == 2 and message in ran.err
    assert removed.read(LEDGER) == ledger
    assert [kind for _, kind, _ in diff()] == ["guard-file-broken", "case-removed"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--case", "typo"], "is not in the base commit"),
        (["--case", "reads-notes", "--assertion", "e"], "2 assertions"),
    ],
)
def test_only_something_real_can_be_retired(removed, retire, arguments, message):
    assert message in retire(EVALS, *arguments).err
    assert not (removed.path / LEDGER).exists()


def test_a_ledger_that_git_ignores_does_not_count(removed, cli):
    removed.write({".gitignore": LEDGER, LEDGER: f"retired:\n{ENTRY}"})
    ran = cli("corpus", "diff")
    assert ran.code == 1 and "git ignores it" in ran.err


@pytest.fixture
def categorised(release, editing, cli):
    with editing() as cases:
        cases[2]["category"] = "failure"
    cli("corpus", "index", "--write")
    release.commit()


def test_with_nothing_required_losing_a_category_is_a_regression_until_recorded(categorised, editing, retire, diff):
    with editing() as cases:
        del cases[0]["tags"], cases[2]["category"]
    assert [each for each in diff() if each[2] == "regression"] == [("rolls-back", "category-lost", "regression")]

    assert retire("--requirement", "failure", replacement="none").code == 0
    assert {severity for _, _, severity in diff()} == {"material"}


def test_a_category_may_move_to_another_case(categorised, editing, diff):
    with editing() as cases:
        cases[1]["category"] = cases[2].pop("category")
    assert diff() == [("rolls-back", "tag-lost", "material")]


def test_a_retired_case_takes_its_category_with_it(categorised, editing, retire, diff):
    with editing() as cases:
        cases.pop()
    retire(EVALS, "--case", "rolls-back", replacement="asks-first")
    assert diff() == [("rolls-back", "retired", "benign")]
