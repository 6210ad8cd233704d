"""Adding a case never removes one from a run."""

import pytest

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
