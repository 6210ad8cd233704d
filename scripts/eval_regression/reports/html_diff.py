"""Where two lists or two texts differ."""

from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

_WINDOW = 12_000
"""Items compared at a time, since time and memory grow with the square."""
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = rf"([^\W{_UNSPACED}]+|[{_UNSPACED}]\p{{M}}*|\S|[^\S\n]{{2,}}|[^\S \n]|^ | $)"
"""Scripts without spaces go by the letter. Any blank but a plain space between words counts too."""


def changes(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[int, int, int, int]]:
    """The start and end of each stretch that differs, in `old` and then in `new`."""
    from rapidfuzz.distance import LCSseq

    i = j = 0
    while i < len(old) or j < len(new):
        left, top = i, j
        matches = LCSseq.editops(old[i : i + _WINDOW], new[j : j + _WINDOW]).as_matching_blocks()
        if max(len(old) - i, len(new) - j) > _WINDOW:  # a match near the window's end may be a poor one
            matches = [each for each in matches if max(each.a, each.b) < _WINDOW // 2] or matches[:1]
        for match in matches:
            if (i, j) != (left + match.a, top + match.b):
                yield i, left + match.a, j, top + match.b
            i, j = left + match.a + match.size, top + match.b + match.size


def changed_words(old: str, new: str) -> list[list[tuple[int, int]]]:
    """For each text, the spans of characters that hold the words which the other lacks."""
    if old == new:
        return [[], []]
    (old_words, old_ends), (new_words, new_ends) = _words(old), _words(new)
    found = list(changes(old_words, new_words))
    return [
        [(old_ends[2 * start], old_ends[2 * end - 1]) for start, end, _, _ in found if start < end],
        [(new_ends[2 * start], new_ends[2 * end - 1]) for _, _, start, end in found if start < end],
    ]


@lru_cache(maxsize=64)
def _words(text: str) -> tuple[list[str], list[int]]:
    """The words, and where each gap and each word ends."""
    import regex

    parts = regex.split(_WORD, text, flags=regex.MULTILINE)
    return parts[1::2], list(accumulate(map(len, parts)))
