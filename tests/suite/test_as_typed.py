"""Suites, mocks and traces as people type them: the same result as a clean file, or a message."""

import json

import pytest

from eval_regression.runners.base import Fault
from eval_regression.runners.command import read_trace
from eval_regression.suite.checks import Contains, FileNotContains, Regex
from eval_regression.suite.lint import lint
from eval_regression.suite.load import load_suite
from eval_regression.suite.patterns import CheckError
from eval_regression.tree import File, MemoryTree
from eval_regression.trial import Transcript

CASE = {"prompt": "Go.", "assertions": ["Goes"]}
MOCK = "evals/mocks/tracker/get.md"


def suite(case=CASE, files=(), name="evals/evals.json"):
    texts = {name: case if isinstance(case, str) else json.dumps([case]), **dict(files)}
    return load_suite(MemoryTree({path: File(text.encode()) for path, text in texts.items()}), name)


@pytest.mark.parametrize("value", ["3.10", "010", "12:30", "yes", "1_000", "2026-01-31", "45"])
def test_a_value_in_yaml_is_the_text_that_was_typed(value):
    text = f"- prompt: Go.\n  assertions:\n  - type: contains\n    value: {value}\n"

    [assertion] = suite(text, name="evals/evals.yaml").cases[0].assertions

    assert (assertion.check, assertion.text) == (Contains(value), f'contains "{value}"')


@pytest.mark.parametrize(("typed", "weight"), [(2, 2), ("2", 2), ("0.5", 0.5), (None, 1), ("core", 1)])
def test_a_weight_may_be_in_quotes_or_left_empty(typed, weight):
    [assertion] = suite({**CASE, "assertions": [{"text": "Goes", "weight": typed}]}).cases[0].assertions

    assert assertion.weight == weight


def test_what_only_looks_like_a_date_in_a_frontmatter_is_text():
    [mock] = suite(files={MOCK: "---\ndescription: 2026-13-45\n---\nNo."}).cases[0].mocks

    assert json.loads(mock.listing) == {"description": "2026-13-45"}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_mock_keeps_its_settings_with_any_line_end(end):
    [mock] = suite(files={MOCK: end.join(["---", "error: true", "---", "No."])}).cases[0].mocks

    assert (mock.answer, mock.error) == ("No.", True)


@pytest.mark.parametrize(
    ("more", "files", "warning"),
    [
        ({}, {MOCK: "---\nexpects: {id: string}\n---\nHi."}, 'did you mean "expect"?'),
        ({}, {"evals/mocks/get.md": "Hi."}, "evals/mocks/get.md is not served"),
        ({"mocks": {"get": {"answer": "No.", "error": True}}}, {}, '"mocks" are not understood'),
        ({"file_url": "https://example.com/a"}, {}, '"file_url" is ignored'),
        ({"assertions": [{"type": "regex", "pattern": "\bforce\b"}]}, {}, "looks for a backspace"),
        ({"assertions": [{"type": "regex", "pattern": "/force/i"}]}, {}, "looks for the slashes"),
        ({"assertions": [{"type": "file_contains", "path": "a", "pattern": "("}]}, {}, "cannot be decided"),
    ],
)
def test_a_slip_is_named(more, files, warning):
    [found] = lint(suite({**CASE, **more}, files), "")

    assert warning in found


def test_a_file_check_passes_over_a_bom_and_has_no_verdict_on_another_encoding():
    def written(encoding):
        return Transcript(files={"o.csv": "name,Zoë".encode(encoding)})

    assert Regex("^name", target="file", path="o.csv").grade(written("utf-8-sig"), {}).passed
    for encoding in ("utf-16", "cp1252"):
        with pytest.raises(CheckError, match="is not UTF-8"):
            FileNotContains("o.csv", "Zoë").grade(written(encoding), {})


@pytest.mark.parametrize("trace", [{"tool_calls": [{"name": "Bash", "arguments": "--force"}]}, {"cost": 9}])
def test_a_trace_with_another_tools_names_is_no_score(tmp_path, trace):
    (tmp_path / "trace").write_text(json.dumps(trace))

    with pytest.raises(Fault, match="is not read; call it"):
        read_trace(tmp_path / "trace")
