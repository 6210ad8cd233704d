import re
from pathlib import Path

import pytest

from eval_regression.runners.kinds import AGENTS
from tests.support.other_agents import connect_agent, pretend_agent
from tests.support.other_apis import OtherAPIs
from tests.support.recordings import Player, Recorder

RUN_PROCESS = "eval_regression.runners.others.agent.run_process"


@pytest.fixture(params=AGENTS)
def name(request):
    return request.param


@pytest.fixture
def api(name, sandbox, host_environment):
    """The mock, with the pinned program of this name on PATH and pointed at it."""
    with OtherAPIs() as api:
        connect_agent(name, api, host_environment)
        yield api


@pytest.fixture(params=["recorded", pytest.param("real", marks=pytest.mark.agents)])
def model(request, name, sandbox, host_environment, monkeypatch):
    """That mock, or else what the program made of it when the test was recorded."""
    details = [str(value) for key, value in request.node.callspec.params.items() if key == "status"]
    title = "-".join([re.sub("^test_", "", request.node.originalname), *details])
    recording = Path(__file__).with_name("recorded") / name / f"{title}.jsonl"
    if request.param == "recorded":
        pretend_agent(name)
        monkeypatch.setattr(RUN_PROCESS, Player(recording))
        with OtherAPIs() as unused:
            yield unused
    else:
        monkeypatch.setattr(RUN_PROCESS, recorder := Recorder())
        yield request.getfixturevalue("api")
        if host_environment.get("RECORD"):
            recorder.save(recording)
