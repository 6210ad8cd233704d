import gc
import os
import tempfile
from contextlib import contextmanager
from functools import partial
from unittest import mock

import pytest

from eval_regression.cli.main import main
from eval_regression.cli.trend.main import main as trend_main
from tests.support.agent import ScriptedAgent
from tests.support.browser import chromium
from tests.support.commands import call
from tests.support.drafter import ScriptedDrafter
from tests.support.mock_api import MockAPI
from tests.support.probes import replaying
from tests.support.release import CASES, FEW_RUNS, SKILL, SKILL_TEXT, SUITE
from tests.support.repo import Repo
from tests.support.sandbox import clean_environment, connect_claude, link_system_tools


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the slow tests too, and take no shortcut in the others")
    parser.addoption("--agents", action="store_true", help="drive the real Codex, Gemini CLI and OpenCode too")


def pytest_configure(config):
    if config.getoption("all"):
        FEW_RUNS.clear()


def pytest_collection_modifyitems(config, items):
    for option, marker in (("all", "slow"), ("agents", "agents")):
        if not config.getoption(option):
            config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(marker)])
            items[:] = [item for item in items if not item.get_closest_marker(marker)]


def pytest_collection_finish():
    """Spare the garbage collector its walks through every module and test."""
    gc.freeze()
    gc.set_threshold(50_000)


@contextmanager
def only(environment):
    with mock.patch.dict(os.environ, environment, clear=True):
        yield
    os.environ.setdefault("PYTEST_CURRENT_TEST", "")  # pytest removes it after each test, and expects it there


@pytest.fixture(scope="session")
def shortcuts(pytestconfig):
    """Whether a test may spare the start of a program that it is not about. With --all, none may."""
    return not pytestconfig.getoption("all")


@pytest.fixture(scope="session")
def host_environment():
    """The caller's variables, for the few tests that install packages or look for a browser."""
    return dict(os.environ)


@pytest.fixture(scope="session")
def system_tools(tmp_path_factory):
    return link_system_tools(tmp_path_factory.mktemp("system"))


@pytest.fixture(scope="session", autouse=True)
def session_sandbox(host_environment, system_tools, tmp_path_factory):
    """Covers fixtures that outlive one test."""
    with only(clean_environment(tmp_path_factory.mktemp("session"), system_tools)):
        yield


@pytest.fixture(autouse=True)
def sandbox(system_tools, tmp_path, monkeypatch):
    """Every test, and every process it starts, gets an environment built from nothing."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", None)
    with only(clean_environment(tmp_path / "sandbox", system_tools)):
        yield
        monkeypatch.undo()


@pytest.fixture
def claude(sandbox, shortcuts, monkeypatch):
    """The mock API, with the pinned `claude` on PATH and pointed at it."""
    if shortcuts:
        monkeypatch.setattr("eval_regression.runners.claude.cli.run_process", replaying)
    with MockAPI() as api:
        connect_claude(os.environ, api)
        yield api


@pytest.fixture
def repo(sandbox, tmp_path, monkeypatch):
    """An empty repository, as the working directory."""
    repo = Repo(tmp_path / "repo")
    monkeypatch.chdir(repo.path)
    return repo


@pytest.fixture
def agent(sandbox, shortcuts, tmp_path, monkeypatch):
    """A scripted agent and judge that count their calls."""
    agent = ScriptedAgent(tmp_path / "agent")
    if shortcuts:
        monkeypatch.setattr("eval_regression.runners.command.run_process", agent.run_process)
    return agent


@pytest.fixture
def release(repo):
    """A repository with the release skill and its suite committed."""
    repo.commit({SKILL: SKILL_TEXT, SUITE: {"skill_name": "release", "evals": CASES}})
    return repo


@pytest.fixture
def cli():
    """`cli("run", "--json")` runs eval-regression and returns its code, out, err and json."""
    return partial(call, main)


@pytest.fixture
def trend():
    """The same for agent-eval-trend."""
    return partial(call, trend_main)


@pytest.fixture
def drafter(tmp_path):
    return ScriptedDrafter(tmp_path)


@pytest.fixture(scope="module")
def browser(host_environment):
    with chromium(host_environment) as browser:
        yield browser
