import pytest

from eval_regression.messages import InputError
from eval_regression.suite.checks import Triggered
from eval_regression.suite.model import Format
from tests.support.suites import load

QUERIES = [{"query": "Ship it", "should_trigger": True}, {"query": "Write a poem", "should_trigger": False}]


@pytest.mark.parametrize(
    "content",
    [
        QUERIES,
        {"evals": QUERIES},
        {"skill_name": "release", "queries": QUERIES},
        [{"prompt": "Ship it", "shouldTrigger": "true"}, {"prompt": "Write a poem", "shouldTrigger": "False"}],
        {"should_trigger": ["Ship it"], "should_not_trigger": ["Write a poem"]},
        {"shouldTrigger": [{"text": "Ship it"}], "shouldNotTrigger": [], "near_neighbor": [{"text": "Write a poem"}]},
    ],
)
def test_every_shape_gives_the_same_queries_even_in_a_file_called_evals_json(repo, content):
    suite = load(repo, content)
    assert suite.format is Format.TRIGGERS
    assert [(case.prompt, case.tests_triggering, [a.check for a in case.assertions]) for case in suite.cases] == [
        ("Ship it", True, [Triggered(True)]),
        ("Write a poem", True, [Triggered(False)]),
    ]


def test_adding_a_query_renames_no_other(repo):
    before = load(repo, QUERIES).cases
    after = load(repo, [{"query": "Tag it", "should_trigger": True}, *QUERIES, QUERIES[0]]).cases
    assert after[1:3] == before
    assert after[3].id == f"{before[0].id}-2"


def test_queries_beside_ordinary_cases_are_not_lost(repo):
    suite = load(repo, {"evals": [{"id": 1, "prompt": "Go", "assertions": ["Asks"]}], "trigger_evals": QUERIES})
    assert [case.assertions[0].kind for case in suite.cases] == ["judge", "trigger", "trigger"]


def test_a_query_that_takes_no_side_is_an_error(repo):
    with pytest.raises(InputError, match="case 3 does not say whether the skill should trigger"):
        load(repo, [*QUERIES, {"query": "Tag it"}])
