"""The background process that runs a job's trials, so that they outlive the step that started them.

The worker is `next ITERATION --work`. It holds the iteration's lock while it lives. A step talks to it through files
in the iteration's state, which needs no process id and works on every system.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum

from eval_regression.engine.spending import Meter, StopCause
from eval_regression.errors import InputError
from eval_regression.workspace.iteration import InUse, Iteration

PATIENCE_SECONDS = 120
"""When no step has waited for this long, the person has left, and the worker starts no further trial."""
_POLL_SECONDS = 0.1
_HANDOVER_SECONDS = 10
_MOST_DEATHS = 3


class Order(Enum):
    PAUSE = "pause"
    """Finish the trials in flight and leave. The next step starts another worker."""
    STOP = "stop"
    """Finish the trials in flight and report. It holds for later workers too."""
    KILL = "kill"


def give_order(iteration: Iteration, order: Order) -> None:
    iteration.remember(order.value, "yes")


def has_left(iteration: Iteration, seconds: float = 0) -> bool:
    """Wait until no worker is running, for at most this long."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            with iteration.held(min(seconds, 1)):
                return True
        except InUse:
            if time.monotonic() >= deadline:
                return False
            _show_interest(iteration)


def start_worker(iteration: Iteration) -> None:
    """Return once it holds the iteration."""
    deaths = len(iteration.recall("workers"))
    if deaths >= _MOST_DEATHS:  # or else a long trial would be paid for again in every step
        iteration.forget("workers")
        raise InputError(
            "the background process that runs the trials keeps being killed, as happens inside a sandbox; "
            "use `eval-regression run` in a terminal"
        )
    iteration.remember("workers", "|" * (deaths + 1))
    iteration.forget(Order.PAUSE.value, Order.KILL.value)
    _show_interest(iteration)
    # The launcher may have added to `sys.path`. PYTHONPATH would pass that on to the trials as well.
    arguments = [sys.argv[0], "next", str(iteration.folder), "--work"]
    code = f"import sys; sys.path, sys.argv = {sys.path!a}, {arguments!a}; "
    code += "from eval_regression.cli.main import main; sys.exit(main())"
    with (iteration.state / "errors").open("wb") as errors:
        process = subprocess.Popen(
            [sys.executable, "-c", code],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    assert process.stdout
    with process.stdout as ready:
        ready.readline()
    threading.Thread(target=process.wait, daemon=True).start()


def raise_its_error(iteration: Iteration) -> None:
    """If the last worker ended with an error, make that this step's."""
    if message := iteration.recall("errors").strip():
        iteration.forget("errors", "workers")
        raise InputError(message.removeprefix("error: "))


@contextmanager
def killing_on_interrupt(iteration: Iteration) -> Iterator[None]:
    """Ctrl-C in a step ends the trials in flight, as it does in a terminal."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        if not has_left(iteration):
            give_order(iteration, Order.KILL)
            has_left(iteration, _HANDOVER_SECONDS)
        iteration.forget("workers")
        raise


@contextmanager
def as_the_worker(iteration: Iteration) -> Iterator[None]:
    with iteration.held(_HANDOVER_SECONDS):
        print(flush=True)  # `start_worker` waits for this line
        yield
        iteration.forget("workers", "errors")


def obey_stop(iteration: Iteration, meter: Meter) -> None:
    if iteration.recall(Order.STOP.value):
        meter.halt(StopCause.PERSON, "stopped at your request")


@contextmanager
def obeying_orders(iteration: Iteration, meter: Meter) -> Iterator[None]:
    over = threading.Event()

    def watch() -> None:
        while not over.wait(_POLL_SECONDS):
            if iteration.recall(Order.KILL.value) or not iteration.state.exists():
                os.kill(os.getpid(), signal.SIGTERM)
                return
            obey_stop(iteration, meter)
            if iteration.recall(Order.PAUSE.value) or time.time() - _last_interest(iteration) > PATIENCE_SECONDS:
                meter.halt(StopCause.TIME, "paused")

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


def _show_interest(iteration: Iteration) -> None:
    with suppress(FileNotFoundError):  # the job has just ended
        (iteration.state / "waited").touch()


def _last_interest(iteration: Iteration) -> float:
    try:
        return (iteration.state / "waited").stat().st_mtime
    except FileNotFoundError:
        return 0
