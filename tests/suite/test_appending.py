import json

import pytest
import yaml

from eval_regression.messages import InputError
from eval_regression.suite.appending import with_cases

NEW = {"name": "asks", "prompt": "Ship it: «now»\nplease", "assertions": ["Asks"]}
OLD = {"id": 7, "prompt": "Say ]", "assertions": ["Says it"]}


def inserted(before, after):
    """What was put in, if nothing else changed."""
    start = next((at for at, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), len(before))
    assert after.endswith(before[start:])
    return after[start : len(after) - len(before[start:])]


@pytest.mark.parametrize("indent", [2, 4, "\t", None])
def test_json_keeps_every_byte_that_it_had(indent):
    before = json.dumps({"notes": {"evals": []}, "evals": [OLD], "after": 1}, indent=indent).encode()

    after = with_cases(before, "evals.json", [NEW])

    assert json.loads(after)["evals"] == [OLD, {"id": 8, **NEW}]
    assert inserted(before, after)
    if indent:
        assert after.decode() == json.dumps(json.loads(after), indent=indent, ensure_ascii=False)


def test_a_file_from_windows_stays_one():
    before = b"\xef\xbb\xbf" + json.dumps([OLD], indent=2).replace("\n", "\r\n").encode()

    after = with_cases(before, "evals.json", [NEW])

    assert after.startswith(b"\xef\xbb\xbf[") and after.count(b"\n") == after.count(b"\r\n")
    assert len(json.loads(after)) == 2


def test_new_cases_use_the_suites_own_keys_and_kind_of_id():
    before = {"tests": [{"id": "asks", "query": "Hi", "expectations": ["Greets"]}]}

    _, added = json.loads(with_cases(json.dumps(before).encode(), "evals.json", [NEW]))["tests"]

    assert added == {"id": "asks-2", "name": "asks", "query": NEW["prompt"], "expectations": ["Asks"]}


@pytest.mark.parametrize(
    "before",
    [
        "# Ours\nevals:\n  - id: 7  # the first\n    prompt: |\n      Hi\n\n# About the owner\nowner: me\n",
        "evals:\n- id: 7\n  prompt: Hi",
        "- id: 7\n  prompt: Hi\n",
        "evals: [{id: 7, prompt: Hi}]  # short\n",
    ],
)
def test_yaml_keeps_its_comments(before):
    after = with_cases(before.encode(), "evals.yaml", [NEW]).decode()

    document = yaml.safe_load(after)
    assert (document if isinstance(document, list) else document["evals"])[1] == {"id": 8, **NEW}
    assert "owner" not in inserted(before, after) and ("owner" not in after or "# About the owner\nowner" in after)


@pytest.mark.parametrize(
    ("name", "before"), [("e.json", '{"evals": []}'), ("e.yaml", "evals: []\n"), ("e.yml", "evals:\n")]
)
def test_an_empty_list_takes_a_first_case(name, before):
    assert yaml.safe_load(with_cases(before.encode(), name, [NEW])) == {"evals": [{"id": 1, **NEW}]}


def test_a_file_that_is_one_case_is_left_alone():
    with pytest.raises(InputError, match=r'evals\.json: has no list of cases to add to; put its cases under "evals"'):
        with_cases(json.dumps(OLD).encode(), "evals.json", [NEW])
