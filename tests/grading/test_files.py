"""Grading files as graders really write them, through `validate`."""

import json

import pytest

from eval_regression.grading.files import Expectation, align
from eval_regression.schemas import violation
from tests.support.records import grading

DIALECTS = [
    ("expectations", "text", "passed", "evidence", True, False),
    ("assertions", "expectation", "passed", "reason", True, False),
    ("grades", "expectation", "pass", "reason", True, False),
    ("expectations", "name", "met", "details", "true", "false"),
    ("assertion_results", "assertion", "status", "evidence", "PASS", "FAIL"),
    ("expectations", "text", "passed", "evidence", 1, 0),
]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "eval-3-grading.json"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_is_read_and_fixed_to_the_viewers_names(dialect, file, cli):
    key, text, verdict, evidence, yes, no = dialect
    entries = [{text: "Asks", verdict: yes, evidence: "It asked."}, {text: "Tags", verdict: no, evidence: "Nö."}]
    file.write_text(json.dumps({key: entries}))
    before = file.read_bytes()

    checked = cli("validate", file, "--json")
    assert (checked.code, file.read_bytes()) == (1, before)
    assert cli("validate", file, "--fix").code == 0

    fixed = json.loads(file.read_bytes())
    assert violation("grading", fixed) is None
    for document in (checked.json, fixed):
        found = [(each["text"], each["passed"], each["evidence"]) for each in document["expectations"]]
        assert found == [("Asks", True, "It asked."), ("Tags", False, "Nö.")]
        assert document["summary"] == {"passed": 1, "failed": 1, "total": 2, "pass_rate": 0.5}
    assert cli("validate", file).code == 0


def test_fix_loses_nothing(file, cli):
    entry = {"id": 7, "check": "Asks \ud83d", "status": "PASS", "reason": ["a", "b"], "confidence": 0.9}
    summary = {"passed": 0, "pass_rate": None, "remark": "close"}
    file.write_text(json.dumps({"expectations": ["Asks"], "grades": [entry], "summary": summary, "claims": [1]}))

    cli("validate", file, "--fix")

    kept = {"id_as_written": 7, "passed_as_written": "PASS", "evidence_as_written": ["a", "b"], "confidence": 0.9}
    assert json.loads(file.read_bytes()) == {
        "expectations": [{"id": "7", "text": "Asks \ud83d", "passed": True, "evidence": '["a", "b"]', **kept}],
        "expectations_as_written": ["Asks"],
        "summary": {"passed": 1, "failed": 0, "total": 1, "pass_rate": 1.0, "passed_as_written": 0, "remark": "close"},
        "claims": [1],
    }


def test_a_sound_file_keeps_its_bytes(file, cli):
    summary = {"passed": 2, "failed": 1, "total": 3, "pass_rate": 0.67}
    file.write_bytes(before := b"\xef\xbb\xbf" + json.dumps({**grading("PPF"), "summary": summary}).encode())
    ran = cli("validate", file, "--fix")
    assert (ran.code, file.read_bytes()) == (0, before)
    assert "2 of 3 passed" in ran.out


@pytest.mark.parametrize("open_verdict", [None, "partial"])
def test_fix_invents_no_verdict(open_verdict, file, cli):
    file.write_text(json.dumps([{"text": "Asks", "passed": True}, {"text": "Tags", "passed": open_verdict}]))
    ran = cli("validate", file, "--fix")
    assert ran.code == 1
    assert '"Tags" has no verdict' in ran.out
    assert [each["passed"] for each in json.loads(file.read_bytes())["expectations"]] == [True, None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"expectations": [{"text": "a "b""}]}', "line 1, column 32"),
        ('{"summary": {"pass_rate": 1}}', "holds no grades"),
        ('{"expectations": ["Asks"]}', "grade 1"),
        ('{"expectations": [{"passed": true}]}', "does not say what it grades"),
        ('{"expectations": [{"text": "a", "passed": true, "passed": false}]}', '"passed" comes twice'),
    ],
)
def test_what_cannot_be_understood_is_left_alone(content, message, file, cli):
    file.write_text(content)
    ran = cli("validate", file, "--fix")
    assert (ran.code, file.read_text()) == (2, content)
    assert message in ran.err


def test_a_grading_file_is_known_by_content_and_a_suite_is_never_rewritten(release, cli):
    release.write({"marks.json": grading("PF")})
    assert "1 of 2 passed" in cli("validate", "marks.json").out
    assert "not a grading file" in cli("validate", "skills/release/evals/evals.json", "--fix").err


@pytest.mark.parametrize(
    ("wanted", "found", "places"),
    [
        ([":a", ":b"], [":B ", ":a"], [1, 0]),
        (["1:a", "2:b"], ["1:b", "2:a"], [1, 0]),
        (["1:a", "2:b"], ["2:y", "1:x"], [1, 0]),
        ([":a", ":b"], [":a", ":reworded"], [0, 1]),
        ([":a", ":b", ":c"], [":a", ":reworded"], [0, None, None]),
        (["1:a", "2:b"], ["1:a", "3:c"], [0, None]),
        ([":a", ":a", ":b"], [":b", ":a"], [1, None, 0]),
    ],
)
def test_assertions_pair_by_text_then_id_then_position(wanted, found, places):
    def entries(specs):
        return [Expectation(*spec.split(":"), True, "") for spec in specs]

    assert align(entries(wanted), entries(found)) == places
