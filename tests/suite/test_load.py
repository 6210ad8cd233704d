"""Seeded properties of every reader: whatever a file holds, it gives a sound suite or a message that names it."""

import copy
import json
import random
import re

import pytest
import yaml

from eval_regression.messages import InputError
from eval_regression.suite.lint import lint
from eval_regression.suite.patterns import CheckError
from eval_regression.tree import inside
from eval_regression.trial import ToolCall, Transcript
from tests.support.sandbox import PROJECT
from tests.support.suites import load

ASSERTIONS = [
    "Asks first",
    "response_contains: v1",
    {"name": "a", "check": "Asks", "pass_criteria": "First", "weight": 2},
    {"type": "regex", "pattern": "a+", "flags": "i", "match": "count:1", "target": {"source": "file", "path": "a"}},
    {"type": "tool_used", "tool": "Read", "input_match": "a", "min": 0, "max": 1},
    {"type": "tool_order", "before": "Read", "after": {"tool": "Write"}},
    {"type": "file_exists", "path": "**/a", "exists": True},
]
FILES = ["SKILL.md", {"path": "a", "content": "b"}]
SUITES = [
    {"skill_name": "x", "evals": [{"id": 0, "prompt": "p", "tags": ["t"], "files": FILES, "assertions": ASSERTIONS}]},
    [{"name": "n", "question": "p", "ground_truth": "g", "expected_skill": None}, {"prompt": "q", "must_not": ["m"]}],
    {"skill": "x", "scenarios": [{"id": "s", "context": "c", "expected_behavior": "- a\n- b", "anti_patterns": ["c"]}]},
    {"skill_path": "x", "trigger_evals": [{"prompt": "p", "should_trigger": True}], "quality_evals": [{"prompt": "p"}]},
    {"should_trigger": ["a", {"text": "b"}], "should_not_trigger": ["c"]},
]
ODD = [None, True, 0, -1, 1.5, 10**30, float("nan"), "", " ", "../../../..", "/", ".", "\0", "(", "\\", "é\ud800"]
ODD += [[], {}, [[]], [None], {"a": {}}, "- ", "a" * 300, *ASSERTIONS, *FILES]


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from slots(value[key])


def damaged(rng):
    suite = copy.deepcopy(rng.choice(SUITES))
    for _ in range(rng.randint(1, 3)):
        holder, key = rng.choice(list(slots(suite)))
        holder[key] = copy.deepcopy(rng.choice(ODD))
    data = bytearray(json.dumps(suite).encode())
    if rng.random() < 0.1:
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)


def assert_sound(case):
    assert case.id and case.prompt.strip().encode()
    assert len({each.id for each in case.assertions}) == len(case.assertions)
    assert len({each.text.encode() for each in case.assertions}) == len(case.assertions)
    assert all(fixture.path and inside(fixture.path) == fixture.path for fixture in case.fixtures)
    for check in filter(None, (each.check for each in case.assertions)):
        try:
            assert check.grade(Transcript("a", (ToolCall("Read", {}),), {"a": b"\xff"}), {}).evidence
        except CheckError as error:
            assert str(error)


@pytest.mark.parametrize("path", ["skills/release/evals/evals.json", "skills/release/evals/a.eval.yaml"])
def test_a_damaged_file_loads_soundly_or_is_named(repo, path):
    rng = random.Random(path)
    loaded = 0
    for _ in range(600):
        try:
            suite = load(repo, damaged(rng), path)
        except InputError as error:
            assert str(error).startswith(f"{path}: ")
            continue
        loaded += 1
        assert len({case.id for case in suite.cases}) == len(suite.cases) > 0
        assert all(line.startswith(path) for line in lint(suite, "a"))
        for case in suite.cases:
            assert_sound(case)
    assert 100 < loaded < 500


@pytest.mark.parametrize("suite", SUITES)
def test_the_keys_tell_the_format_whatever_the_syntax(repo, suite):
    as_json, as_yaml = load(repo, suite, "a.json"), load(repo, yaml.safe_dump(suite, sort_keys=False), "a.yaml")
    assert as_json.format is as_yaml.format
    assert [case.assertions for case in as_json.cases] == [case.assertions for case in as_yaml.cases]


def test_the_manual_s_examples_load_without_a_warning(repo):
    page = (PROJECT / "references" / "eval-formats.md").read_text(encoding="utf-8")
    suites = [load(repo, body, f"a.{kind}") for kind, body in re.findall(r"```(json|yaml)\n(.*?)```", page, re.DOTALL)]
    page = (PROJECT / "references" / "conversations.md").read_text(encoding="utf-8")
    suites += [load(repo, f"[{case}]", "a.json") for case in re.findall(r"```json\n(.*?)```", page, re.DOTALL)]
    counts = [[len(case.assertions) for case in suite.cases] for suite in suites]
    assert counts == [[2], [3], [1, 1], [2], [1], [1]]
    assert not any(suite.warnings or lint(suite, "") for suite in suites)
