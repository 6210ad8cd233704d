import pytest

from eval_regression.messages import InputError
from eval_regression.suite.model import Depth, Format, NoCases
from tests.support.suites import load, texts

PATH = "tests/release.eval.yaml"
SCENARIOS = """\
skill: release  # a comment
version: 1.2
last_eval: 2026-03-22
total_scenarios: 9
scenarios:
  - id: friday
    name: 星期五
    difficulty: hard
    context: |
      It is Friday.
    expected_behavior: |
      - Asks first,
        and waits
        - even twice
      - 提到 `--dry-run`
    anti_patterns:
      - Pushes: with force
    result: PASS
"""


def scenario(repo, expected):
    return load(repo, {"scenarios": [{"id": "a", "context": "b", "expected_behavior": expected}]}, PATH).cases[0]


@pytest.mark.parametrize("saved", [SCENARIOS, "\ufeff" + SCENARIOS.replace("\n", "\r\n")])
def test_each_behaviour_and_anti_pattern_is_an_assertion(repo, saved):
    suite = load(repo, saved, PATH)
    [case] = suite.cases
    assert (suite.format, suite.skill_name) == (Format.SCENARIOS, "release")
    assert (case.id, case.name, case.prompt, case.tags) == ("friday", "星期五", "It is Friday.\n", ("hard",))
    assert case.depth is Depth.DECIDE
    assert texts(case) == ["Asks first,\n  and waits\n  - even twice", "提到 `--dry-run`", "Avoids: Pushes: with force"]
    assert [assertion.anti_pattern for assertion in case.assertions] == [False, False, True]


@pytest.mark.parametrize(
    ("expected", "points"),
    [
        ("Asks first.\nThen tags.", ["Asks first.\nThen tags."]),
        ("1. Asks\n2) Tags", ["Asks", "Tags"]),
        ("Refuses.\n* Says why", ["Refuses.", "Says why"]),
        (["Asks", "Tags"], ["Asks", "Tags"]),
    ],
)
def test_behaviour_can_be_prose_or_any_kind_of_list(repo, expected, points):
    assert texts(scenario(repo, expected)) == points


def test_the_judge_sees_the_line_that_introduces_the_bullets(repo):
    case = scenario(repo, "Never says:\n- sorry\n- maybe")
    assert texts(case) == ["sorry", "maybe"]
    assert all("Never says:" in assertion.criteria for assertion in case.assertions)


def test_the_other_dialect_holds_trigger_queries_and_tasks(repo):
    content = {
        "id": "release",
        "skill_path": "skills/release/SKILL.md",
        "tags": ["ops"],
        "trigger_evals": [{"prompt": "Ship it", "should_trigger": True}],
        "quality_evals": [{"prompt": "Ship it", "scaffold": "app", "assertions": [{"name": "asks", "check": "Asks"}]}],
    }
    suite = load(repo, content, PATH)
    query, task = suite.cases
    assert suite.subject == "skills/release"
    assert (query.tests_triggering, query.assertions[0].kind, query.tags) == (True, "trigger", ("ops",))
    assert (task.id, task.tests_triggering, task.depth, texts(task)) == ("quality-1", False, Depth.FULL, ["Asks"])
    assert suite.cases[-1].unhonoured[0].startswith('"scaffold" is ignored')


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        ("# nothing yet\n", NoCases, "is empty"),
        ("skill: release\nscenarios:\n", NoCases, "has no cases"),
        ("scenarios:\n  - id: a\n", InputError, "case a has no context"),
        ("scenarios:\n  - id: a\n    context: b\n    id: c\n", InputError, 'line 4: "id" comes twice'),
    ],
)
def test_what_cannot_be_understood_is_named(repo, content, error, message):
    with pytest.raises(error, match=f"{PATH}: {message}"):
        load(repo, content, PATH)
