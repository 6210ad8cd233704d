"""Following a running program's output, and answering it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO


@dataclass(frozen=True)
class Reply:
    """What a listener makes of one line of output."""

    text: str = ""
    """For the program's stdin."""
    close: bool = False
    """No more input will come."""
    stop: bool = False
    """End the program now."""


Listener = Callable[[str], Reply]


@contextmanager
def dialogue(listener: Listener, stdin: IO[bytes], output: Path, opening: str) -> Iterator[Callable[[], bool]]:
    """Gives a function that answers the new lines in the file `output`, and says whether to stop the program."""
    # A write blocks while the program does not read, and the caller must go on watching the clock.
    writer = ThreadPoolExecutor(1)
    unfinished = b""

    def write(reply: Reply) -> None:
        stdin.write(reply.text.encode(errors="replace"))
        stdin.flush()

    def send(reply: Reply) -> None:
        if reply.text:
            writer.submit(write, reply)  # if the program has gone, its exit code tells more than the broken pipe
        if reply.close:
            writer.submit(stdin.close)

    def answer() -> bool:
        nonlocal unfinished
        *lines, unfinished = (unfinished + printed.read()).split(b"\n")
        for line in lines:
            send(reply := listener(line.decode(errors="replace")))
            if reply.stop:
                return True
        return False

    with output.open("rb") as printed:
        try:
            send(Reply(opening))
            yield answer
        finally:
            send(Reply(close=True))
            writer.shutdown(wait=False)
