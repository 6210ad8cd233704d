"""Adding a case never removes one from a run, and a folder never gives a trial what git ignores."""

import pytest

from eval_regression.selection.choices import Choices
from eval_regression.selection.setup import set_up_one_version
from tests.support.release import SKILL, SKILL_TEXT, SUITE

SHARED = "evals/evals.json"


def case(prompt, **more):
    return {"id": prompt, "prompt": prompt, "assertions": ["says Ask before"], **more}


@pytest.fixture
def prompts(repo, cli):
    other = SKILL_TEXT.replace("name: release", "name: other")
    repo.commit({".claude-plugin/plugin.json": {"name": "kit"}, SKILL: SKILL_TEXT, "skills/other/SKILL.md": other})
    return lambda: sorted(each["prompt"] for each in cli("validate", "release", "--json").json["cases"])


@pytest.mark.parametrize(
    "added",
    [
        {SUITE: {"evals": [case("own", id="common")]}},
        {"skills/release/evals/triggers.json": [{"query": "own", "should_trigger": True}]},
        {SHARED: {"evals": [case("common"), case("own", skill="release"), case("not its", skill="other")]}},
    ],
)
def test_a_first_case_of_the_skills_own_does_not_displace_the_plugins(repo, prompts, added):
    repo.write({SHARED: {"evals": [case("common")]}})
    assert prompts() == ["common"]

    repo.write(added)

    assert prompts() == ["common", "own"]


def test_a_suite_at_the_plugins_top_that_is_another_skills_does_not_run(repo, prompts):
    repo.write({SUITE: {"evals": [case("own")]}, SHARED: {"skill_path": "skills/other", "evals": [case("not its")]}})

    assert prompts() == ["own"]


def test_a_second_suite_does_not_displace_one_that_git_ignores(repo, prompts):
    repo.write({".gitignore": "evals.json\n", SUITE: {"evals": [case("private")]}})
    repo.write({"skills/release/evals/triggers.json": [{"query": "own", "should_trigger": True}]})

    assert prompts() == ["own", "private"]


@pytest.mark.parametrize("evals", [None, SUITE])
def test_an_ignored_file_is_a_fixture_only_if_the_case_names_that_very_file(release, evals):
    cases = [case("folder", files=["config"]), case("file", files=["config/.env"])]
    release.commit({".gitignore": ".env\n", "config/app.ini": "a", SUITE: {"evals": cases}})
    release.write({"config/.env": "KEY=1", "config/new.ini": "b"})
    (release.path / "config/link").symlink_to(".env")

    folder, file = set_up_one_version(Choices("release", evals=evals)).cases

    assert [each.path for each in folder.fixtures] == ["config/app.ini", "config/new.ini"]
    assert [each.path for each in file.fixtures] == ["config/.env"]


def test_a_case_folder_leaves_its_ignored_files_behind(repo):
    grader = "---\ntype: regex\npattern: a\n---\n"
    files = {"prompt.md": "Go", "graders/a.md": grader, "data/a.csv": "a", "data/.env": "KEY=1"}
    repo.commit(
        {".gitignore": ".env\n", SKILL: SKILL_TEXT} | {f"skills/release/evals/go/{n}": t for n, t in files.items()}
    )

    [only] = set_up_one_version(Choices("release")).cases

    assert {path.partition("/go/")[2] for path in only.folder.files} == files.keys() - {"data/.env"}
