import json
from pathlib import Path

import pytest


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


@pytest.fixture
def topic(release):
    release.git("switch", "--quiet", "--create", "topic")
    return release
