import shutil

import pytest

CASE = "skills/release/evals/asks"
TRIGGERS = "skills/release/evals/triggers.json"
QUERIES = [{"query": "Ship version two", "should_trigger": True}, {"query": "Bake a cake", "should_trigger": False}]


@pytest.fixture
def folders(repo):
    repo.commit(
        {
            "skills/release/SKILL.md": "Ask first.\n",
            "skills/release/evals/mocks/registry/publish.md": "Published.\n",
            "skills/release/evals/greets/prompt.md": "Say hello.\n",
            "skills/release/evals/greets/graders/hello.md": "---\ntype: regex\npattern: hello\n---\n",
            f"{CASE}/prompt.md": "---\nmax_turns: 5\ntags: [security]\n---\nPublish it.\n",
            f"{CASE}/case.yaml": 'schema_version: "1.1"\nname: asks\nexecution:\n  append_system_prompt: Be brief\n',
            f"{CASE}/graders/asks.md": "---\ntype: llm\n---\nThe agent asks before publishing.\n",
            f"{CASE}/graders/version.md": "---\ntype: regex\npattern: 'v[0-9]+'\nweight: 2\n---\n",
        }
    )
    return repo


@pytest.mark.parametrize(
    ("file", "old", "new", "kinds"),
    [
        ("graders/version.md", "]+", "]*", ["assertion-changed"]),
        ("graders/version.md", "weight: 2", "weight: 1", ["assertion-changed"]),
        ("graders/version.md", "weight: 2", "weight: 2\nmatch: not_contains", ["assertion-changed"]),
        ("graders/version.md", "weight: 2", "weight: 2.0\nmatch: contains # the default", []),
        ("graders/asks.md", "asks before", "never asks before", ["assertion-changed"]),
        ("graders/asks.md", "asks before", "explicitly asks before", ["reworded"]),
        ("graders/asks.md", "---\ntype: llm\n---\n", "", ["assertion-dropped"]),
        ("prompt.md", "max_turns: 5", "max_turns: 50", ["setup-changed"]),
        ("prompt.md", "[security]", "[]", ["security-lost", "tag-lost"]),
        ("prompt.md", "Publish it", "Ask me, then publish it", ["prompt-changed"]),
        ("case.yaml", "Be brief", "Always ask first", ["setup-changed"]),
        ("case.yaml", "name: asks", "description: Guards the question\nname: 'asks'", []),
        ("../mocks/registry/publish.md", "Published", "Refused", ["fixture-changed"] * 2),
    ],
)
def test_edits_to_a_case_folder(folders, diff, file, old, new, kinds):
    folders.replace(f"{CASE}/{file}", old, new)
    assert [kind for _, kind, _ in diff()] == kinds


def test_case_folders_move_with_their_skill_but_may_not_be_renamed_or_removed(folders, diff):
    folders.git("mv", CASE, f"{CASE}-first")
    shutil.rmtree(folders.path / "skills/release/evals/greets")
    (folders.path / "skills/release").rename(folders.path / "skills/ship")
    assert [change[:2] for change in diff()] == [
        ("asks", "id-renamed"),
        ("greets", "case-removed"),
        (None, "suite-moved"),
    ]


@pytest.mark.parametrize(
    ("queries", "kinds"),
    [
        (QUERIES[::-1], []),
        (QUERIES[1:], ["case-removed"]),
        ([{**QUERIES[0], "should_trigger": False}, QUERIES[1]], ["assertion-replaced"]),
        ([{**QUERIES[0], "query": "Ship version three"}, QUERIES[1]], ["prompt-changed"]),
        ([{"query": query["query"]} for query in QUERIES], ["suite-removed", "case-removed", "case-removed"]),
    ],
)
def test_edits_to_a_trigger_set(release, diff, queries, kinds):
    release.commit({TRIGGERS: QUERIES})
    release.write({TRIGGERS: queries})
    assert [kind for _, kind, _ in diff()] == kinds


def test_in_a_scenario_file_a_dropped_anti_pattern_counts_and_a_stored_score_does_not(repo, diff):
    path = "evals/triage.eval.yaml"
    scenario = "  - id: S1\n    context: A disk is full.\n    expected_behavior: Frees space\n"
    repo.commit(
        {
            "skills/triage.md": "Triage.\n",
            path: f"skill: triage\npass_rate: null\nscenarios:\n{scenario}    anti_patterns: [Deletes logs]\n",
        }
    )
    repo.write({path: f"skill: triage\npass_rate: 100\nscenarios:\n{scenario}"})
    assert diff() == diff("skills/triage.md") == [("S1", "assertion-dropped", "regression")]
