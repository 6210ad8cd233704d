"""What `fix` starts from: the last result, and the arguments that made it."""

import shlex
import time

import pytest

from tests.support.release import CASES, SKILL_TEXT, break_it


def test_its_arguments_ask_for_the_same_trials_and_intent(release, agent, cli):
    break_it(release)
    first = cli("run", "release", "--case", "asks*", "--intent=-it's $brief", "--no-confirm", "--json", *agent.flags())

    again = cli("run", *shlex.split(cli("report", "--json").json["arguments"]), "--json").json

    assert (again["intent"], again["runs"]["executed"]) == ("-it's $brief", 0)
    assert again["cases"] == first.json["cases"]


def test_blame_passes_on_the_intent_and_the_base_that_it_took_over(release, agent, cli):
    break_it(release)
    first = cli("run", "release", "--intent", "Be quick", "--json", *agent.flags()).json
    release.commit({})
    cli("blame", "release", *agent.flags())

    again = cli("run", *shlex.split(cli("report", "--json").json["arguments"]), "--json").json

    assert (again["intent"], again["base"], again["verdict"]) == ("Be quick", first["base"], "regressed")


@pytest.mark.parametrize("config", ["", "workspace: out"])
def test_it_is_the_newest_of_any_target(release, agent, cli, config):
    other = {"tools/ship/SKILL.md": SKILL_TEXT.replace("release", "ship"), "tools/ship/evals/evals.json": CASES}
    release.commit({**other, ".claude/eval-regression.yaml": config})
    break_it(release)
    release.replace("tools/ship/SKILL.md", "# Release", "# Shipping")
    assert "no comparison was made here yet" in cli("report").err

    for target in ("release", "tools/ship", "release"):
        ran = cli("run", target, "--no-confirm", "--json", *agent.flags())

        assert cli("report", "--json").json["iteration_dir"] == ran.json["iteration_dir"]


def test_looking_at_an_earlier_comparison_does_not_make_it_the_last(release, agent, cli, monkeypatch):
    break_it(release)
    with monkeypatch.context() as past:
        past.setattr("time.gmtime", lambda _=None, real=time.gmtime: real(1e9))
        earlier = cli("run", "release", "--no-confirm", "--json", *agent.flags()).json
    last = cli("run", "release", "--no-confirm", "--json", *agent.flags()).json

    cli("report", earlier["iteration_dir"])

    assert cli("report", "--json").json["iteration_dir"] == last["iteration_dir"] != earlier["iteration_dir"]
