"""The report of a job that has no verdict: the same sections as a terminal summary and as Markdown."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass

from eval_regression.messages import one_line, printable

ROWS_SHOWN = 40
_NAME_WIDTH = 48
_CELL_WIDTH = 100


@dataclass(frozen=True)
class Item:
    text: str
    quote: str = ""
    """Lines of the user's. A terminal shows only their start."""
    detail: str = ""


@dataclass(frozen=True)
class Section:
    """It is left out if it has only a title."""

    title: str = ""
    table: Sequence[Sequence[str]] = ()
    lines: Sequence[str] = ()
    items: Sequence[Item] = ()
    shown: int = 10

    def __bool__(self) -> bool:
        return bool(self.table or self.lines or self.items)

    def __str__(self) -> str:
        return "\n".join(filter(None, self._lines()))

    def _lines(self) -> Iterator[str]:
        yield self.title
        yield from _aligned(self.table[: ROWS_SHOWN + 1])
        yield from _rest(self.table[ROWS_SHOWN + 1 :])
        yield from (" ".join(line.splitlines()) for line in self.lines)
        for item in self.items[: self.shown]:
            yield f"  {one_line(item.text, 400)}" + (item.quote and f": {one_line(item.quote, 160)}")
            yield item.detail and f"    -> {one_line(item.detail, 240)}"
        yield from _rest(self.items[self.shown :])


def _rest(hidden: Sized) -> list[str]:
    return [f"  and {len(hidden)} more, in the full report"] if hidden else []


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    from rich.cells import cell_len, set_cell_size

    limits = [_NAME_WIDTH, *[_CELL_WIDTH] * max(map(len, table), default=0)]
    rows = [list(map(printable, map(one_line, row, limits))) for row in table]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
    return [lines[0], "─" * 60, *lines[1:]] if lines else []
