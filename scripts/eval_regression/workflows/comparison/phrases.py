"""Whether a skill quotes what a case expects. Only words are compared, never their meaning."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from eval_regression.suite.model import Assertion

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese put no space between words
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_LONG_QUOTE = 6
_SHORT_QUOTE = 4


class SkillText:
    def __init__(self, text: str) -> None:
        self._words = f" {' '.join(_words(text))} "
        self._vocabulary = set(self._words.split())

    def mirrors(self, assertion: Assertion) -> bool:
        """Whether it quotes six words in a row of a judged assertion, or the whole of one with four or five."""
        if assertion.check:
            return False  # a skill has to name the command or the value that a check looks for
        return any(
            self._vocabulary.issuperset(quote) and f" {' '.join(quote)} " in self._words
            for quote in _quotes(_words(_expected(assertion)))
        )


def _expected(assertion: Assertion) -> str:
    return "" if assertion.anti_pattern else assertion.text


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _words(text: str) -> list[str]:
    return _WORD.findall(_plain(text))


def _quotes(words: Sequence[str]) -> Iterator[Sequence[str]]:
    """The shortest stretches that are long enough to be a quote. A sign of unspaced text is half a word."""
    sizes = [0.5 if re.match(f"[{_UNSPACED}]", word) else 1.0 for word in words]
    enough = max(_SHORT_QUOTE, min(_LONG_QUOTE, sum(sizes)))
    for start in range(len(words)):
        end, size = start, 0.0
        while end < len(words) and size < enough:
            end, size = end + 1, size + sizes[end]
        if size >= enough:
            yield words[start:end]
