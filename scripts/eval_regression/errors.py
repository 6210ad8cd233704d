"""How a command ends."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3


class InputError(Exception):
    """The command cannot start. The message names the file, the place and the remedy."""
