"""A person at a terminal is told the price, and asked if it is high."""

import os
import subprocess
from contextlib import suppress

import pytest

from tests.support.agent import RECITE
from tests.support.release import break_it, reword_it


def at_a_terminal(*arguments, typed):
    """The exit code, and what was shown beside the answer."""
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed.encode())
    command = ["eval-regression", "run", "release", *map(str, arguments)]
    with subprocess.Popen(command, stdin=terminal, stderr=terminal, stdout=subprocess.DEVNULL) as process:
        os.close(terminal)
        screen = b""
        with suppress(OSError):  # the terminal was closed
            while shown := os.read(keyboard, 65536):
                screen += shown
    os.close(keyboard)
    return process.returncode, screen.decode()


@pytest.mark.parametrize(
    ("flags", "typed", "asked", "code", "runs"),
    [
        ((), "y\n", True, 0, 4),
        ((), "\n", True, 3, 0),
        (("--json",), "\n", False, 0, 4),
        (("--max-runs", 9), "\n", False, 0, 4),
    ],
)
def test_it_asks_above_the_limit_unless_there_is_a_budget_or_json(release, agent, flags, typed, asked, code, runs):
    reword_it(release)

    ended, screen = at_a_terminal("--ask-above-usd", 2, *flags, *agent.flags(), typed=typed)

    assert ("That may cost more than $2. Go on?" in screen, ended, len(agent.calls)) == (asked, code, runs)


def test_a_no_to_the_price_of_confirming_reports_what_is_known(release, agent):
    break_it(release)
    costs_a_dollar = f"""echo '{{"loaded": ["SKILL.md"], "cost_usd": 1}}' >"$EVAL_TRACE_FILE"; {RECITE}"""

    code, screen = at_a_terminal("--ask-above-usd", 4, "--jobs", 1, *agent.flags(costs_a_dollar), typed="n\n")

    assert "Confirming brings this job to 7 runs, about $7.00. Go on?" in screen
    assert (code, len(agent.calls)) == (3, 4)
