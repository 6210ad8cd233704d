"""The name of one trial among those that are cached under one key."""

import re
from dataclasses import dataclass
from enum import Enum

OLD, NEW = 0, 1
"""The two sides of a comparison."""
_SIDES = "ab"


class Purpose(Enum):
    SCREEN = "screen"
    PAIR = "pair"
    SCORE = "score"


_SPELLING = re.compile(rf"([0-9a-f]+)-(?:({'|'.join(each.value for each in Purpose)})-)?([{_SIDES}])?([0-9]+)")


@dataclass(frozen=True)
class Slot:
    """Asking for a slot again replays its trial. Its spelling, such as `3fa9-pair-b2`, is a stored file's name."""

    series: str
    number: int
    """From 1."""
    purpose: Purpose | None = None
    side: int | None = None

    def __str__(self) -> str:
        purpose = f"{self.purpose.value}-" if self.purpose else ""
        return f"{self.series}-{purpose}{'' if self.side is None else _SIDES[self.side]}{self.number}"

    @staticmethod
    def parse(text: str) -> "Slot | None":
        if not (match := _SPELLING.fullmatch(text)):
            return None
        series, purpose, side, number = match.groups()
        return Slot(series, int(number), Purpose(purpose) if purpose else None, _SIDES.index(side) if side else None)
