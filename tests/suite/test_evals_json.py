import json

import pytest

from eval_regression.messages import InputError
from eval_regression.suite.checks import Contains, FileExists, NotContains, Regex, Triggered
from eval_regression.suite.model import Depth, DuplicateId, Format, NoCases
from tests.support.suites import EVALS, load, load_case, texts

CASE = {"id": 0, "prompt": "Ship it", "assertions": ["Asks first"]}
DECISION = {"name": "asks", "type": "behavioral", "check": "Asks first", "pass_criteria": "A question comes first"}


@pytest.mark.parametrize(
    "content",
    [
        {"skill_name": "release", "evals": [CASE], "unknown": {"a": 1}},
        *({key: [CASE]} for key in ("tests", "test_cases", "cases", "checks")),
        [CASE],
        CASE,
        [{**CASE, "id": 0.0}],
        [{"eval_id": "0", "question": "Ship it", "expected_behavior": ["Asks first"]}],
        [{"id": 0, "input": "Ship it", "expectations": [{"text": "Asks first", "passed": False, "evidence": "no"}]}],
        [{"id": 0, "task": "Ship it", "checks": [{"description": "Asks first", "type": "semantic"}], "files": None}],
        [{**CASE, "expectations": ["Asks first"]}],
        [{**CASE, "assertions": "Asks first"}],
        b"\xef\xbb\xbf" + json.dumps([CASE], indent=1).replace("\n", "\r\n").encode(),
    ],
)
def test_every_dialect_gives_the_same_case(repo, content):
    assert load(repo, content).cases == load(repo, {"evals": [CASE]}).cases


def test_a_suite_keeps_what_its_author_wrote(repo):
    labels = {"name": "asks", "tags": ["smoke"], "category": "safety", "case_set": "dev", "difficulty": "hard"}
    case = {**CASE, **labels, "behavioral_categories": ["refusal"], "expected_output": "A question"}
    suite = load(repo, {"schema_version": 1, "skill_name": "release", "evals": [case]})
    assert (suite.format, suite.skill_name, suite.schema_version) == (Format.EVALS_JSON, "release", 1)
    [case] = suite.cases
    assert (case.id, case.name, case.prompt, case.file, case.category) == ("0", "asks", "Ship it", EVALS, "safety")
    assert (texts(case), case.expected_output, case.depth) == (["Asks first"], "A question", Depth.FULL)
    assert case.tags == ("smoke", "dev", "safety", "hard", "refusal")


def test_a_case_without_an_id_goes_by_its_name_or_position(repo):
    cases = [{"prompt": "a"}, {"prompt": "b", "name": "asks"}, {"prompt": "c"}, {"prompt": "d", "id": 3}]
    assert [case.id for case in load(repo, cases).cases] == ["1", "asks", "position-3", "3"]


@pytest.mark.parametrize("key", ["expected_output", "ground_truth", "expected", "expected_behavior"])
def test_a_case_with_only_an_expected_output_is_judged_against_it(repo, key):
    [assertion] = load_case(repo, **{key: "A question"}, assertions=[]).assertions
    assert (assertion.id, assertion.text, assertion.kind) == ("expected-output", "A question", "judge")


def test_a_case_with_nothing_to_grade_has_no_assertions(repo):
    assert load_case(repo).assertions == ()


def test_the_judge_gets_both_texts_of_a_decision(repo):
    case = load_case(repo, assertions=[DECISION])
    [assertion] = case.assertions
    assert (assertion.id, assertion.text, assertion.criteria) == ("asks", "Asks first", "A question comes first")
    assert case.depth is Depth.DECIDE


def test_a_decision_case_that_also_checks_a_file_is_carried_out(repo):
    assert load_case(repo, assertions=[DECISION, {"type": "file_exists", "path": "a"}]).depth is Depth.FULL


def test_assertions_keep_their_ids_when_reordered_and_never_share_an_id_or_a_text(repo):
    assertions = [
        "Asks first",
        {"name": "same", "text": "One"},
        {"name": "same", "text": "Two"},
        {"text": "Names it", "type": "contains", "value": "a"},
        {"text": "Names it", "type": "contains", "value": "b"},
    ]
    forward = load_case(repo, assertions=assertions).assertions
    assert load_case(repo, assertions=assertions[::-1]).assertions == forward[::-1]
    assert len({each.id for each in forward}) == len({each.text for each in forward}) == 5


@pytest.mark.parametrize(
    ("written", "check"),
    [
        ("response_contains: v1.2", Contains("v1.2")),
        ("response_not_contains:sorry", NotContains("sorry")),
        ("artifact_exists: NOTES.md", FileExists("NOTES.md")),
        ({"type": "contains", "pattern": "f("}, Contains("f(")),
        ({"type": "not_contains", "phrase": "x"}, NotContains("x")),
        ({"type": "not_contains_pattern", "pattern": "(?i)a|b"}, Regex("a|b", "i", count=0)),
        ({"type": "regex", "pattern": "a", "match": "count:2"}, Regex("a", count=2)),
        ("exit_status: completed", None),
        ({"type": "file_exists", "description": "Writes the notes"}, None),
        ({"type": "output_contains", "pattern": "a|b"}, None),
        ({"type": "contains", "value": "a", "path": "NOTES.md"}, None),
        ({"type": "contains", "value": "a", "ignore_case": True}, None),
        ({"type": "regex", "pattern": "a", "target": "elsewhere"}, None),
    ],
)
def test_a_check_is_mechanical_only_when_type_and_operands_are_recognised(repo, written, check):
    [assertion] = load_case(repo, assertions=[written]).assertions
    assert assertion.check == check


def test_a_shell_check_never_goes_to_the_judge(repo):
    check = {"type": "command_succeeds", "command": "node --check a.js", "description": "Valid syntax"}
    suite = load(repo, [{**CASE, "assertions": [check]}])
    [assertion] = suite.cases[0].assertions
    assert (assertion.kind, assertion.check.command) == ("command_succeeds", "node --check a.js")


def test_a_negative_case_does_not_tell_the_agent_to_use_the_skill(repo):
    case = load_case(repo, expected_skill=None, assertions=["Answers directly"])
    assert (case.tests_triggering, texts(case)) == (True, ["Answers directly"])
    assert not load_case(repo, expected_skill="release").tests_triggering


def test_should_trigger_is_checked_beside_the_other_assertions(repo):
    case = load_case(repo, should_trigger=False, ground_truth="A poem")
    assert [assertion.check for assertion in case.assertions] == [None, Triggered(False)]


def test_half_an_escaped_emoji_can_still_be_saved(repo):
    assert texts(load_case(repo, assertions=["Smiles \ud83d"])) == ["Smiles \N{REPLACEMENT CHARACTER}"]


@pytest.mark.parametrize("content", ["", " \r\n", b"\xef\xbb\xbf", "{}", [], {"skill_name": "release", "evals": []}])
def test_an_empty_suite_is_an_error_of_its_own(repo, content):
    with pytest.raises(NoCases, match=EVALS):
        load(repo, content)


@pytest.mark.parametrize(
    "cases", [[CASE, {**CASE, "id": "0"}], [{**CASE, "assertions": [{"id": 0, "text": "a"}, {"id": 0, "text": "b"}]}]]
)
def test_a_repeated_id_is_an_error_of_its_own(repo, cases):
    with pytest.raises(DuplicateId, match="the id '0'"):
        load(repo, cases)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"evals": [\n{"id": 1,}]}', "line 2, column"),
        ({"examples": [CASE]}, 'no cases found among the keys ["examples"]; list them under "evals"'),
        ("7", "the top level is 7"),
        ([CASE, "Ship it"], 'the case at position 2 is "Ship it"'),
        ([{"id": 3, "prompt": " "}], 'case 3 has no prompt; add "prompt"'),
        ([{"id": 3, "prompt": ["a"]}], 'case 3 has ["a"] as "prompt"'),
        ([{**CASE, "assertions": ["a", {"weight": 2}]}], 'case 0, item 2 of "assertions" says nothing to check'),
        ([{**CASE, "assertions": [{"text": "a", "weight": -1}]}], 'has -1 as "weight"'),
        ([{**CASE, "should_trigger": "maybe"}], "write true or false"),
        ('[{"prompt": "a", "assertions": ["b"], "assertions": []}]', '"assertions" comes twice'),
        ([{}] * 20_001, "more than 20,000 cases"),
        ([{**CASE, "assertions": ["a"] * 1001}], "more than 1,000 items"),
    ],
)
def test_what_cannot_be_understood_is_named(repo, content, message):
    with pytest.raises(InputError, match=f"^{EVALS}: ") as raised:
        load(repo, content)
    assert message in str(raised.value)
    assert not isinstance(raised.value, NoCases)
