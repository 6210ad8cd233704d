import pytest

from eval_regression.suite.discover import find_all_suites, find_skills, find_suites, subject_of
from eval_regression.versions.git import Repository

SKILL = "Ask first.\n"
CASES = [{"id": 1, "prompt": "Ship it", "assertions": ["Asks first"]}]
QUERIES = [{"query": "Ship it", "should_trigger": True}]
SCENARIOS = {"scenarios": [{"id": "a", "context": "Ship it", "expected_behavior": "Asks first"}]}


@pytest.fixture
def tree(repo):
    """`tree(files)` writes the files and returns the working tree."""
    with Repository(repo.path) as repository:
        yield lambda files: repo.write(files) or repository.working_tree()


def case_folder(folder, header=""):
    prompt = f"---\n{header}\n---\nShip it" if header else "Ship it"
    return {f"{folder}/prompt.md": prompt, f"{folder}/graders/asks.md": "---\ntype: llm\n---\nAsks first"}


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("skills/release/evals/evals.json", CASES),
        ("skills/release/evals/evals.json", "{broken"),
        ("skills/release/evals.json", CASES),
        ("skills/release/evals/queries.json", QUERIES),
        ("skills/release/evals/triggers.json", "[broken"),
        ("skills/release/evals/more.eval.yaml", SCENARIOS),
        ("testing/release/evals/evals.json", CASES),
        ("evals/cases/release/evals.json", CASES),
        ("evals/evals.json", {"skill_name": "release", "evals": CASES}),
        ("tests/a.eval.yaml", {"skill": "release", **SCENARIOS}),
        ("tests/a.eval.yaml", {"skill_path": "skills/release/SKILL.md", "trigger_evals": QUERIES}),
        ("tests/release.eval.yaml", "scenarios: [broken"),
    ],
)
def test_a_suite_is_found_wherever_authors_keep_it(tree, path, content):
    files = tree({"skills/release/SKILL.md": SKILL, "skills/other/SKILL.md": SKILL, path: content})
    assert find_suites(files, "skills/release") == find_all_suites(files) == [path]
    assert find_suites(files, "skills/other") == []


def test_a_plugin_and_its_skills_each_keep_their_own_suites(tree):
    files = tree(
        {
            "ops/.claude-plugin/plugin.json": {"name": "ops", "experimental": {"evals": "./quality"}},
            "ops/evals/evals.json": {"skill_name": "ops", "evals": CASES},
            "ops/skills/ops/SKILL.md": SKILL,
            "ops/skills/ops/evals/evals.json": CASES,
            **case_folder("ops/quality/ship"),
        }
    )
    assert find_suites(files, "ops") == ["ops/evals/evals.json", "ops/quality"]
    assert find_suites(files, "ops/skills/ops") == ["ops/skills/ops/evals/evals.json"]


def test_case_folders_can_point_at_a_skill_elsewhere(tree):
    files = tree({"skills/release/SKILL.md": SKILL, **case_folder("evals/ship", "plugins: [../../skills/release]")})
    assert find_suites(files, "skills/release") == ["evals"]


def test_a_repository_can_be_one_skill(tree):
    files = tree({"SKILL.md": SKILL, "evals/evals.json": CASES})
    assert (find_skills(files), find_suites(files, "")) == ([""], ["evals/evals.json"])


def test_a_flat_skill_has_the_scenarios_that_name_it(tree):
    files = tree({"own/skills/release.md": SKILL, "own/evals/a.eval.yaml": {"skill": "release", **SCENARIOS}})
    assert find_suites(files, "own/skills/release.md") == ["own/evals/a.eval.yaml"]


def test_of_two_skills_with_one_name_the_nearer_is_meant(tree):
    files = tree({"a/skills/x/SKILL.md": SKILL, "b/skills/x/SKILL.md": SKILL, "b/tests/x.eval.yaml": SCENARIOS})
    assert subject_of(files, "b/tests/x.eval.yaml") == "b/skills/x"


def test_a_suite_that_names_nothing_has_no_subject(tree):
    assert subject_of(tree({"skills/x/SKILL.md": SKILL, "evals/evals.json": CASES}), "evals/evals.json") is None


def test_copies_and_stored_results_are_neither_skills_nor_suites(tree):
    copies = [
        "skills/release-workspace/iteration-1/old",
        "skills/release-workspace/skill-snapshot-2",
        ".eval-workspace/release",
        "node_modules/release",
        "tests/fixtures/release",
        "skills/release/evals/draft",
        "skills/release/templates/new",
    ]
    real = ["skills/evals", "skills/fixtures", "skills/google-workspace", "skills/release"]
    files = tree(
        {
            **{f"{folder}/SKILL.md": SKILL for folder in copies + real},
            **{f"{folder}/evals/evals.json": CASES for folder in copies + real},
            "skills/release/evals/last-run.json": [{**QUERIES[0], "trigger_rate": 1.0, "pass": True}],
            "skills/release/evals/config.json": {"retries": 2},
            "skills/release/evals/files/queries.json": QUERIES,
        }
    )
    assert find_skills(files) == real
    assert find_all_suites(files) == [f"{folder}/evals/evals.json" for folder in real]
    assert find_suites(files, "tests/fixtures/release") == ["tests/fixtures/release/evals/evals.json"]


def test_a_linked_skill_counts_once(repo, tree):
    (repo.path / "installed").symlink_to("release")
    files = tree({"release/SKILL.md": SKILL, "release/evals/evals.json": CASES})
    assert find_skills(files) == ["release"]
    assert find_suites(files, "installed") == ["release/evals/evals.json"]
