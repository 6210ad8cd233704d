import json
from functools import partial
from pathlib import Path

import pytest

from eval_regression.cli.trend.main import main
from tests.support.commands import call


@pytest.fixture
def trend():
    """`trend("show", "--json")` runs agent-eval-trend and returns its code, out, err and json."""
    return partial(call, main)


@pytest.fixture
def record(trend):
    """Record scores from outside."""

    def record(cases, agent="bot", **fields):
        ran = trend("record", agent, json.dumps({"perCase": cases, **fields}))
        assert ran.code == 0, ran.err

    return record


@pytest.fixture
def history(repo):
    """The default folder of the `repo` fixture's histories."""
    return Path.home() / ".claude/plugin-data/argo/agent-evals/repo"
