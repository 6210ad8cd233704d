from eval_regression.runners.kinds import RUNNERS, RunnerKind
from eval_regression.trial import Ending, Transcript, Trial
from tests.support.release import break_it


class Reciter:
    def obstacle(self, case):
        return None

    def identity(self, version, case):
        return ("reciter",)

    def run(self, version, case, budget_usd):
        return Trial(Ending.FINISHED, Transcript(version.files["SKILL.md"].content.decode()))


def test_a_new_runner_is_one_class_and_one_line(release, agent, cli, monkeypatch):
    monkeypatch.setitem(RUNNERS, "reciter", RunnerKind(lambda site: Reciter()))
    break_it(release)
    result = cli("blame", "release", "--runner", "reciter", "--judge-command", agent.judge, "--json").json
    assert (result["verdict"], result["runner"]) == ("regressed", "reciter")


def test_the_command_runner_needs_a_command(release, cli):
    break_it(release)
    ran = cli("run", "release", "--runner", "command")
    assert (ran.code, ran.err) == (2, "error: --runner command needs a program to run; add --command\n")
