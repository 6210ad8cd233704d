"""Running a program so that nothing it started outlives it."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from eval_regression import limits
from eval_regression.collecting import closure
from eval_regression.runners.base import Fault
from eval_regression.versions.git import without_repository

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 1.0
_PROBE_BYTES = 64 * 1024


@dataclass(frozen=True)
class Reply:
    text: str = ""
    close: bool = False
    stop: bool = False


Listener = Callable[[str], Reply]


@contextmanager
def _dialogue(listener: Listener, stdin: IO[bytes], output: Path, opening: Reply) -> Iterator[Callable[[], bool]]:
    """Gives a function that answers the new lines in the file `output`, and says whether to stop the program."""
    # A write blocks while the program does not read, and the caller must go on watching the clock.
    writer, unfinished = ThreadPoolExecutor(1), b""

    def send(reply: Reply) -> bool:
        # Errors are dropped: if the program has gone, its exit code tells more than the broken pipe.
        if reply.text:
            writer.submit(stdin.write, reply.text.encode(errors="replace"))
        writer.submit(stdin.close if reply.close else stdin.flush)
        return reply.stop

    def answer() -> bool:
        nonlocal unfinished
        *lines, unfinished = (unfinished + printed.read()).split(b"\n")
        return any(send(listener(line.decode(errors="replace"))) for line in lines)

    with output.open("rb") as printed:
        try:
            send(opening)
            yield answer
        finally:
            send(Reply(close=True))
            writer.shutdown(wait=False)


_stopping = threading.Event()


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str
    seconds: float
    timed_out: bool


@contextmanager
def stopping_all() -> Iterator[None]:
    """Within the block, every program that runs or starts is killed, and its `run_process` raises a Fault."""
    _stopping.set()
    try:
        yield
    finally:
        _stopping.clear()


def run_process(
    command: str | Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    stdin: str = "",
    listener: Listener | None = None,
    talks: bool = True,
) -> Finished:
    """A string goes through the shell. With a listener that `talks`, stdin stays open, and its time is not counted."""
    with ExitStack() as stack:
        # Files, not pipes: a pipe stays open while any grandchild lives, and holds a flood of output in memory.
        given, out, err = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        if listener:  # it reads at a position of its own, so the file needs a name
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            out = stack.enter_context((folder / "out").open("w+b"))
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        started = time.monotonic()
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=cwd,
            env=without_repository(env),
            stdin=subprocess.PIPE if listener else given,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
        waiter = threading.Thread(target=process.wait, daemon=True)  # `wait(timeout)` would notice the end late
        waiter.start()
        answer, stopped = None, False
        try:
            if listener and process.stdin:
                opening = Reply(stdin, close=not talks)
                answer = stack.enter_context(_dialogue(listener, process.stdin, folder / "out", opening))
            while waiter.is_alive() and time.monotonic() - started < timeout and not _stopping.is_set():
                _require_size(out, err)
                paused = time.monotonic()
                if stopped := bool(answer and answer()):
                    break
                started += time.monotonic() - paused
                waiter.join(_POLL_SECONDS)
        finally:
            killed = waiter.is_alive() and not stopped
            _kill_tree(process.pid, waiter)
        _require_size(out, err)
        if killed and _stopping.is_set():
            raise Fault("the run was stopped")
        _require_disk_space()
        return Finished(process.returncode, _text(out), _text(err), time.monotonic() - started, killed)


def read_output(path: Path) -> str:
    """What a program left in a file; empty if there is none. The program may have made it a link, to mislead us."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        _require_size(file)
        return file.read().decode(errors="replace")


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        (work := Path(name).resolve() / "work").mkdir()
        yield work


def _require_size(*files: IO[bytes]) -> None:
    if any(os.fstat(file.fileno()).st_size > limits.OUTPUT_BYTES for file in files):
        raise Fault(f"it printed more than {limits.OUTPUT_BYTES // limits.MIB} MiB; make it print less")


def _require_disk_space() -> None:
    """On a full disk the program's output was cut short, or it failed for no fault of its own."""
    try:
        with tempfile.TemporaryFile() as probe:
            probe.write(bytes(_PROBE_BYTES))
    except OSError as error:
        raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from None


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode("utf-8-sig", errors="replace")


def _kill_tree(pid: int, waiter: threading.Thread) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        groups, signals = {pid}, [signal.SIGKILL]
        if waiter.is_alive():
            groups |= _descendant_groups(pid)  # Claude Code gives its shells process groups of their own
            signals[:0] = signal.SIGINT, signal.SIGTERM  # only after SIGINT does Claude Code say what it spent
        for number in signals:
            for group in groups:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, number)
            waiter.join(_GRACE_SECONDS)
    waiter.join()


def _descendant_groups(pid: int) -> set[int]:
    try:
        listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,pgid="], capture_output=True, check=False).stdout
    except FileNotFoundError:  # slim containers
        return set()
    table = [[int(field) for field in line.split()] for line in listing.splitlines()]
    family = closure([pid], lambda each: (child for child, parent, _ in table if parent == each))
    return {group for member, _, group in table if member in family}
