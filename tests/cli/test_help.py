"""The help is short, and the whole of it is one flag away."""

import re

import pytest

from eval_regression.cli.flags import FLAGS
from eval_regression.cli.main import COMMANDS


@pytest.fixture(autouse=True)
def narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.mark.parametrize("command", ["run", "blame", "start", "init", "score", "mutate"])
def test_the_help_of_a_job_fits_on_a_screen(cli, command):
    ran = cli(command, "--help")

    assert ran.code == 0
    assert len(ran.out.splitlines()) <= 40
    assert max(map(len, ran.out.splitlines())) <= 80
    assert "--help-all" in ran.out


def test_help_all_describes_every_flag(cli):
    ran = cli("run", "--help-all")

    assert ran.code == 0
    assert [name for name in FLAGS if not re.search(rf"(?m)^  --{name}\b.*(  |\n {{24}})\w", ran.out)] == []


def test_a_misspelt_rare_flag_is_still_recognised(cli):
    assert "did you mean --judge-model?" in cli("run", "--judge-modle", "opus").err


def test_the_commands_are_grouped_with_run_first(cli):
    out = cli("--help").out

    assert "\ntest an edit:\n  run  " in out
    assert re.findall(r"(?m)^  ([a-z]+)  ", out) == [name for group in COMMANDS.values() for name in group]
    assert len(out.splitlines()) <= 40
