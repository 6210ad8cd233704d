"""Telling from a command's output that the trial lacked something."""

from pathlib import Path

import pytest

from eval_regression.runners.project_copy import missing
from eval_regression.trial import CommandOutcome, ToolCall, Transcript
from eval_regression.versions.version import Checkout


def lacks(*commands, **more):
    calls = tuple(ToolCall("Bash", {"command": command}, output) for command, output in commands)
    checkout = Checkout("/repository", "", (), "", ignored=("dist", ".env"))
    return [each.partition(";")[0] for each in missing(Transcript("", calls, **more), Path("/work"), checkout)]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("sh: 1: mocha: not found", ["the program mocha"]),
        ("zsh:1: command not found: jest", ["the program jest"]),
        ("Error: Cannot find module '@kit/a'", ["the package @kit/a"]),
        ("/usr/bin/python3: No module named pytest", ["the package pytest"]),
        ("Error: Cannot find module '/work/dist/index.js'", ["dist, which git ignores"]),
        ("npm error code EAI_AGAIN", ["the network"]),
        ("Error: Cannot find module './renamed'", []),
        ("cat: src/gone.py: No such file or directory", []),
        ("wrote dist/index.js\n1 failing", []),
    ],
)
def test_an_error_of_the_set_up_is_told_from_one_of_the_code(output, expected):
    assert lacks(("npm test", output)) == lacks(commands={"npm test": CommandOutcome(1, "", output)}) == expected


def test_a_wrong_guess_at_a_programs_name_counts_only_if_the_agent_stops_there():
    guess = ("python a.py", "bash: line 1: python: command not found")

    assert (lacks(guess, ("python3 a.py", "")), lacks(guess)) == ([], ["the program python"])
