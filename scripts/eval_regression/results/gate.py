"""What makes a command exit 1, besides a confirmed regression."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Gate:
    """The user's choices. They change the exit code and never the verdict."""

    fail_on_suspect: bool = False
    fail_on_untested: bool = False
    fail_on_no_effect: bool = False
