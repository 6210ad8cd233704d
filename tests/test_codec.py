import json
from collections.abc import Mapping
from dataclasses import dataclass

import pytest

from eval_regression.codec import decode, digest, encode
from eval_regression.suite.checks import Check, NotContains
from eval_regression.trial import Ending, Grade, ToolCall, Transcript, Trial, Usage


@dataclass(frozen=True)
class Mixed:
    check: Check | None = None
    pair: tuple[int, str] = (0, "")
    table: Mapping[str, float] | None = None


def test_a_trial_survives_json():
    transcript = Transcript("é", (ToolCall("Read", {"path": ["a", 1]}),), {"logo.png": b"\x89\0\xff"})
    trial = Trial(Ending.FINISHED, transcript, Usage(5, None, 1.5), grades={"a": Grade(True, "Seen.")})
    assert decode(Trial, json.loads(json.dumps(encode(trial)))) == trial


def test_a_tag_tells_apart_classes_of_one_shape():
    value = Mixed(NotContains("x"), (1, "a"), {"whole": 2})
    assert decode(Mixed, encode(value, tagged=True)) == value


def test_files_of_earlier_and_later_releases_open():
    assert decode(Trial, {"ending": "lost", "added_later": 1}) == Trial(Ending.LOST)


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        (Trial, None),
        (Trial, {}),
        (Trial, {"ending": "exploded"}),
        (Trial, {"ending": "lost", "denied": "Bash"}),
        (Grade, {"passed": "false", "evidence": ""}),
        (Mixed, {"pair": [1]}),
        (Mixed, {"check": {"class": "Path"}}),
    ],
)
def test_another_shape_is_refused(kind, data):
    with pytest.raises(ValueError):
        decode(kind, data)


def test_a_digest_goes_by_content_and_not_by_the_order_of_keys():
    assert digest({"a": 1, "b": b"2"}) == digest({"b": b"2", "a": 1})
    assert digest("a", "bc") != digest("ab", "c")
