"""Running a case's own commands: those that prepare a trial's folder, and those that check it."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.claude_cli import ClaudeCli
from eval_regression.runners.folder import Shell
from eval_regression.runners.process import run_process
from eval_regression.runners.sandbox import run_in_sandbox
from eval_regression.runners.timeouts import SHORTEST


def case_shell(options: RunnerOptions, cli: Callable[[], ClaudeCli], hidden: Sequence[Path]) -> Shell:
    """Only the sandbox needs Claude Code, so `cli` is not called without it."""
    timeout = options.timeout or SHORTEST
    if options.sandbox:
        return lambda command, folder: run_in_sandbox(cli(), command, folder, timeout, hidden)
    return lambda command, folder: run_process(command, cwd=folder, env=os.environ, timeout=timeout)
