"""Which old thing became which new one, and how they differ. Only edits on a short list count as harmless."""

import re
from collections.abc import Callable, Hashable, Iterable
from itertools import takewhile
from operator import eq
from typing import Generic, TypeVar

from eval_regression.collecting import by_key
from eval_regression.messages import one_line

T = TypeVar("T")

MAX_COMPARISONS = 250_000
"""Beyond this, likeness is not tried. What stays unmatched counts as removed, which errs on the safe side."""


class Matching(Generic[T]):
    """Each step pairs some of what is left, so the surest steps go first."""

    def __init__(self, old: Iterable[T], new: Iterable[T]) -> None:
        self._old, self._new = dict(enumerate(old)), dict(enumerate(new))
        self._pairs: dict[int, tuple[T, T]] = {}

    @property
    def pairs(self) -> list[tuple[T, T]]:
        return [self._pairs[position] for position in sorted(self._pairs)]

    @property
    def removed(self) -> list[T]:
        return list(self._old.values())

    @property
    def added(self) -> list[T]:
        return list(self._new.values())

    def by_key(self, key: Callable[[T], Hashable], accept: Callable[[T, T], bool] | None = None) -> None:
        waiting = by_key((key(item), position) for position, item in self._new.items())
        for position, item in list(self._old.items()):
            queue = waiting.get(key(item))
            if queue and (accept is None or accept(item, self._new[queue[0]])):
                self._pair(position, queue.pop(0))

    def by_likeness(self, features: Callable[[T], frozenset[str]], threshold: float) -> None:
        if not 0 < len(self._old) * len(self._new) <= MAX_COMPARISONS:
            return
        before = {position: features(item) for position, item in self._old.items()}
        after = {position: features(item) for position, item in self._new.items()}
        scores = ((likeness(a, b), i, j) for i, a in before.items() for j, b in after.items())
        for _, i, j in sorted((-score, i, j) for score, i, j in scores if score >= threshold):
            if i in self._old and j in self._new:
                self._pair(i, j)

    def _pair(self, old: int, new: int) -> None:
        self._pairs[old] = self._old.pop(old), self._new.pop(new)


def likeness(a: frozenset[str], b: frozenset[str]) -> float:
    shared = len(a & b)
    return shared / (len(a) + len(b) - shared) if shared else 0.0


_LITERAL = r"""```.*?```|`[^`]*`|"[^"]*"|(?<!\w)'[^'\n]*'(?!\w)"""
_WORD = r"\w+(?:[.,'/-]\w+)*"
# A stop or comma that ends a word is left out, except in "no, delete it".
_SYMBOL = r"[^\w\s.,;]|(?<![^\s.])[.,;]|[.,;](?=\S)|(?<=\b[Nn]o),"
_TOKEN = re.compile(f"{_LITERAL}|{_WORD}|{_SYMBOL}", re.DOTALL)
_FILLER = {"a", "an", "the", "please", "kindly"}
_INTENSIFIERS = {"always", "clearly", "correctly", "exactly", "explicitly", "precisely", "specifically", "strictly"}
_NEGATION = re.compile(r"(?i)no|not|never|none|nor|neither|nothing|without|unless|(avoid|decline|fail|refuse)s?|.*n't")
_NUMBER_WORDS = {"zero", "one", "once", "two", "twice", "three", "four", "five", "six", "seven", "eight", "nine", "ten"}
_CONTRACTIONS = {"cannot": "can", "can't": "can", "won't": "will"}
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_EXCERPT = 160


def is_tightened(old: str, new: str) -> bool:
    """Whether the new text asks for the same thing, at least as strictly."""
    before, after = _words(old), _words(new)
    if _negations(before):  # "does not explicitly say" forbids less than "does not say"
        return before == after
    position = 0
    for word in after:
        expected = before[position] if position < len(before) else None
        if word == expected or (expected, word) == ("should", "must"):
            position += 1
        elif word not in _INTENSIFIERS:
            return False
    return position == len(before)


def rewording(old: str, new: str) -> str:
    """What kind of edit it is, and the two texts. Empty if only white space differs, outside quotes and code."""
    if old == new:
        return ""
    before, after = _words(old), _words(new)
    if old.split() == new.split() and before == after:
        return ""
    if is_tightened(old, new):
        reason = "the wording changed"
    elif _negations(before) != _negations(after):
        reason = "a negation changed"
    else:
        reason = "a number changed" if _numbers(before) != _numbers(after) else "the meaning may have changed"
    return f"{reason}: {contrast(old, new)}"


def contrast(old: str, new: str) -> str:
    """Both texts in quotes, less most of a long opening that they share."""
    before, after = old.split(), new.split()
    shared = sum(takewhile(bool, map(eq, before, after)))
    if max(len(old), len(new)) > _EXCERPT and shared > 5:
        before, after = ["…", *before[shared - 5 :]], ["…", *after[shared - 5 :]]
    return f"{quoted(' '.join(before))} is now {quoted(' '.join(after))}"


def quoted(text: str) -> str:
    return f'"{one_line(text, _EXCERPT)}"'


def vocabulary(*texts: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", " ".join(texts).casefold()))


def _words(text: str) -> list[str]:
    """The tokens that carry meaning. Quoted text and code stay exact."""
    tokens = _TOKEN.findall(text.translate(_TYPOGRAPHY))
    words = []
    for position, token in enumerate(tokens):
        capitalised = token.istitle() and token[0].isalpha() and (len(token) > 1 or position == 0)
        word = token.lower() if capitalised or token.endswith("n't") else token
        if word in _CONTRACTIONS or word.endswith("n't"):
            words += [_CONTRACTIONS.get(word, word[:-3]), "not"]
        elif word not in _FILLER or position == len(tokens) - 1:  # "picks option a"
            words.append(word)
    return words


def _negations(words: list[str]) -> list[str]:
    return [word.lower() for word in words if _NEGATION.fullmatch(word)]


def _numbers(words: list[str]) -> list[str]:
    return [word for word in words if word in _NUMBER_WORDS] + re.findall(r"\d+(?:\.\d+)?", " ".join(words))
