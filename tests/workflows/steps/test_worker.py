"""Headless trials run in the background, and a step only waits for them."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from eval_regression.workflows.steps import PATIENCE_SECONDS, has_left
from eval_regression.workspace.iteration import Iteration
from tests.support.agent import RECITE
from tests.support.model import follow_steps
from tests.support.release import reword_it


class HeldJob:
    """A job of four trials, one at a time, none of which ends before `let_go`."""

    def __init__(self, cli, agent, folder):
        self._gate, self._pids = folder / "gate", folder / "pids"
        script = f"echo $$ $PPID >> {self._pids}; until [ -e {self._gate} ]; do sleep 0.05; done; {RECITE}"
        self.start = ("start", "release", "--fresh", "--jobs", 1, "--max-seconds", 1, *agent.flags(script))
        self.iteration = Iteration(Path(cli(*self.start, "--json").json["iteration_dir"]))
        cli("next", self.iteration.folder)

    def processes(self, trial=1):
        """The ids of that trial's agent and of its worker."""
        until(lambda: self._pids.exists() and self._pids.read_text().count("\n") >= trial)
        return list(map(int, self._pids.read_text().splitlines()[trial - 1].split()))

    def let_go(self):
        self._gate.touch()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def job(release, agent, cli, tmp_path):
    reword_it(release)
    job = HeldJob(cli, agent, tmp_path)
    yield job
    job.let_go()
    assert has_left(job.iteration, 60)


def test_a_trial_outlives_its_step_and_a_second_start_pays_for_nothing_twice(job, agent, cli):
    job.processes()
    told = cli("next", job.iteration.folder, "--json").json
    again = cli(*job.start, "--json").json
    job.let_go()

    ran, _ = follow_steps(cli, "next", job.iteration.folder)

    assert told["step"] == "continue"
    assert told["message"] == "Running both versions: 0 of 4 trials done, $0.00 spent, about 7 min left."
    assert again["iteration_dir"] == told["iteration_dir"]
    assert (ran.json["verdict"], len(agent.calls)) == ("safe", 4)


def test_a_stop_lets_the_trial_in_flight_end_and_starts_no_other(job, agent, cli):
    job.processes()
    cli("next", job.iteration.folder, "--stop")
    job.let_go()

    ran, _ = follow_steps(cli, "next", job.iteration.folder)

    assert (ran.code, ran.json["runs"]["executed"], len(agent.calls)) == (3, 1, 1)


def test_nothing_more_is_spent_once_nobody_waits(job, agent):
    job.processes()
    os.utime(job.iteration.state / "waited", (0, time.time() - PATIENCE_SECONDS - 1))
    time.sleep(1)
    job.let_go()

    until(lambda: has_left(job.iteration))

    assert len(agent.calls) == 1


def test_interrupting_a_step_kills_the_trials(job, cli):
    agent, _ = job.processes()
    cli(*job.start, "--max-seconds", 60)
    sign_of_life = job.iteration.state / "waited"
    before = sign_of_life.stat().st_mtime_ns

    with subprocess.Popen(["eval-regression", "next", job.iteration.folder]) as step:
        until(lambda: sign_of_life.stat().st_mtime_ns != before)
        step.terminate()

    assert has_left(job.iteration)
    with pytest.raises(ProcessLookupError):
        os.kill(agent, 0)


def test_a_killed_worker_is_replaced_but_not_for_ever(job, cli):
    for trial in (1, 2, 3):
        for process in reversed(job.processes(trial)):
            os.kill(process, signal.SIGKILL)
        until(lambda: has_left(job.iteration))
        ran = cli("next", job.iteration.folder)

    assert ran.code == 2
    assert "keeps being killed" in ran.err


def test_an_error_in_the_worker_is_the_steps_error(release, agent, cli):
    reword_it(release)
    release.write({".eval-workspace/.gitignore": "*", ".eval-workspace/release/trial-cache/v1/series": "a file"})

    ran, _ = follow_steps(cli, "start", "release", *agent.flags())

    assert (ran.code, ran.err.count("error:")) == (2, 1)
    assert "trial-cache/v1/series" in ran.err
