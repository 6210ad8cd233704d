from tests.support.reciter import reciter_flags
from tests.support.release import break_it


def test_a_new_runner_is_one_class_and_one_line(release, agent, cli, monkeypatch):
    break_it(release)
    result = cli("blame", "release", *reciter_flags(monkeypatch), "--judge-command", agent.judge, "--json").json
    assert (result["verdict"], result["runner"]) == ("regressed", "reciter")


def test_the_command_runner_needs_a_command(release, cli):
    break_it(release)
    ran = cli("run", "release", "--runner", "command")
    assert (ran.code, ran.err) == (2, "error: --runner command needs a program to run; add --command\n")
