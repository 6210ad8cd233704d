"""Which lines of a file a text quotes. Indentation, blank lines and line numbers do not count on either side."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from eval_regression.collecting import by_key
from eval_regression.files import decoded, is_binary, split_frontmatter

TELLING = 20  # fewer characters than this may be the same by chance

_NUMBER = re.compile(r"^ *\d+(\t|$)")
_COMMENT = r"<!--.*?-->"
_FILLED_IN = re.compile(rf"{_COMMENT}|```!.*?```|!`[^`]+`|\\?\$(?:\{{[^}}\n]*\}}|\w+(?:\[\d+\])?)", re.DOTALL)
"""What an agent may drop or replace when it loads a file: comments, commands and variables."""


def plain(text: str) -> str:
    """The form in which texts are compared. It starts and ends with a line break."""
    return "\n".join(["", *filter(None, map(plain_line, text.split("\n"))), ""])


def plain_line(line: str) -> str:
    return " ".join(_NUMBER.sub("", line).split())


class Quotable:
    """A file. Its lines are numbered from 1, and a binary one has no text."""

    def __init__(self, content: bytes) -> None:
        self.text = "" if is_binary(content) else decoded(content)
        self.lines = self.text.removesuffix("\n").split("\n")
        self.numbers = range(1, len(self.lines) + 1)
        self.body = split_frontmatter(self.text)[1]
        self.first = self.text.count("\n", 0, len(self.text) - len(self.body)) + 1

    @cached_property
    def plain(self) -> str:
        return plain(self.text)

    @cached_property
    def pieces(self) -> list[str]:
        """What stays of the body however it is filled in. A short body has to fill whole lines."""
        pieces = [plain(piece).strip() for piece in _FILLED_IN.split(self.body)]
        if max(map(len, pieces)) < TELLING:
            pieces[0] = pieces[0] and f"\n{pieces[0]}"
            pieces[-1] = pieces[-1] and f"{pieces[-1]}\n"
        return list(filter(None, pieces))

    @cached_property
    def places(self) -> dict[str, list[int]]:
        return by_key((line, number) for number, line in enumerate(map(plain_line, self.lines), 1) if line)

    def is_in(self, text: str) -> bool:
        at = 0
        for piece in self.pieces:
            if (at := text.find(piece, at)) < 0:
                return False
            at += len(piece)
        return at > 0

    def whole(self, text: str) -> set[int]:
        """The lines in a plain text that holds the body. It may lack the frontmatter and the comments."""
        if self.plain.strip() in text:
            return set(self.numbers)
        lines = set(self.numbers[self.first - 1 :])
        for comment in re.finditer(_COMMENT, self.body, re.DOTALL):
            if plain(comment[0]).strip() not in text:
                start = self.first + self.body.count("\n", 0, comment.start())
                lines -= set(range(start, start + comment[0].count("\n") + 1))
        return lines

    def has(self, number: int, line: str) -> bool:
        return number in self.numbers and self.lines[number - 1].split() == line.split()

    def after(self, number: int, line: str) -> int:
        """The next line that is not blank, if it reads like this one."""
        found = next((each for each in self.numbers[number:] if self.lines[each - 1].strip()), 0)
        return found if found and plain_line(self.lines[found - 1]) == line else 0


@lru_cache(maxsize=8192)  # the versions of a job share most of their files
def quotable(content: bytes) -> Quotable:
    return Quotable(content)


def excerpts(text: str, files: Sequence[Quotable]) -> Iterator[tuple[int, range, str]]:
    """Each longest run of a plain text's lines that has just one place in the files: which file, where, and the run."""
    lines = text.split("\n")[1:-1]
    starts: dict[str, list[tuple[int, int]]] = {line: [] for line in lines}
    for index, file in enumerate(files):
        for line in file.places.keys() & starts.keys():
            starts[line] += ((index, number) for number in file.places[line])
    at = 0
    while at < len(lines):
        runs, end = [(index, number, number) for index, number in starts[lines[at]]], at + 1
        while end < len(lines):
            longer = [(index, first, to) for index, first, last in runs if (to := files[index].after(last, lines[end]))]
            if not longer:
                break
            runs, end = longer, end + 1
        if len(runs) == 1:
            index, first, last = runs[0]
            yield index, range(first, last + 1), "\n".join(lines[at:end])
        at = end
