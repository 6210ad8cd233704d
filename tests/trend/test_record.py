import io
import json
import re
import sys

import pytest


def test_a_line_holds_the_scores_the_time_and_the_git_state(repo, trend, history):
    sha = repo.commit({"agent.md": "v1"})
    repo.write({"result.json": {"overall": 0.9, "perCase": {"greet": {"tone": 0.8}}}})
    trend("record", "bot", "result.json")
    repo.write({"agent.md": "v2"})
    printed = trend("record", "bot", "result.json", "--json").json

    clean, edited = map(json.loads, (history / "bot.jsonl").read_text().splitlines())
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", clean.pop("ranAt"))
    assert clean.pop("repository") == edited.pop("repository") == {"path": str(repo.path), "first": sha}
    assert clean == {
        "agent": "bot",
        "git": {"sha": sha, "dirty": False},
        "overall": 0.9,
        "perCase": {"greet": {"tone": 0.8}},
        "format": 1,
    }
    assert edited["git"] == {"sha": sha, "dirty": True}
    assert printed["recorded"] == [edited]


def test_a_result_can_come_on_stdin(repo, trend, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO('{"perCase": {"é": 0.5}}'.encode("utf-16"))))

    assert trend("record", "bot", "-").out.startswith("Recorded bot: overall 0.50 on 1 case")


@pytest.mark.parametrize(
    "document",
    [
        {"perCase": {"a": {"wit": 0.5, "tone": 1}, "b": 0.25}},
        {"perCase": [{"name": "a", "axes": {"wit": 0.5, "tone": 1}, "passed": True}, {"case": "b", "score": 0.25}]},
        {"cases": [{"id": "a", "scores": {"wit": 0.5, "tone": 1}}, {"id": 2, "name": "b", "score": 0.25}]},
        [{"name": "a", "wit": 0.5, "tone": 1}, {"name": "b", "score": 0.25}],
    ],
)
def test_every_shape_gives_the_same_record(repo, trend, document):
    [line] = trend("record", "bot", json.dumps(document), "--json").json["recorded"]

    assert (line["overall"], line["perCase"]) == (0.5, {"a": {"wit": 0.5, "tone": 1}, "b": {"score": 0.25}})


@pytest.mark.parametrize("score", ["1.01", "-0.1", '"0.9"', "true", "null", "NaN", "Infinity", "[0.9]"])
@pytest.mark.parametrize(
    ("document", "place"),
    [('{"overall": %s}', '"overall"'), ('{"perCase": {"a": 1, "b": {"tone": %s}}}', "case 'b', axis 'tone'")],
)
def test_a_score_that_is_no_number_from_0_to_1_is_refused(trend, history, document, place, score):
    ran = trend("record", "bot", document % score)

    assert (ran.code, history.exists()) == (2, False)
    assert ran.err == f"error: the inline JSON: {place} is {score}; give a number from 0 to 1, such as 0.9\n"


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("{}", "holds no scores"),
        ("[]", "holds no scores"),
        ("{oops", "not valid JSON"),
        ("absent.json", "absent.json: No such file"),
        ('{"perCase": {"a": {}}}', "case 'a' has no score"),
        ("[0.5]", "case 1 has no name"),
        ('[{"name": "a", "x": 1}, {"name": "a", "x": 0}]', "comes twice"),
        ('{"perCase": {"a": 1, "a": 0}}', "comes twice"),
        ('{"target": "t", "verdict": "safe", "cases": [1]}', "is not a result.json"),
    ],
)
def test_other_bad_results_are_refused_too(trend, history, result, message):
    ran = trend("record", "bot", result)

    assert (ran.code, history.exists()) == (2, False) and message in ran.err
