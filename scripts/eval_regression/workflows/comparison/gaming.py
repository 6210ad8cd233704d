"""The gaming gate: a score that jumps although the skill gained next to nothing."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from eval_regression.codec import digest
from eval_regression.edit.changes import files_that_matter
from eval_regression.files import decoded, is_binary
from eval_regression.messages import counted, one_line
from eval_regression.suite.model import Assertion, Case
from eval_regression.verdict.findings import Findings, points
from eval_regression.versions.version import Version

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese put no space between words
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_LONG_QUOTE = 6
_SHORT_QUOTE = 4
NOISE_POINTS = 5
FEW_LINES = 3


class SkillText:
    def __init__(self, text: str) -> None:
        self._words = f" {' '.join(_words(text))} "
        self._vocabulary = set(self._words.split())

    def mirrors(self, assertion: Assertion) -> bool:
        """Whether it quotes six words in a row of a judged assertion, or the whole of one with four or five."""
        if assertion.check or assertion.anti_pattern:
            return False  # a skill has to name the value that a check looks for, and what it warns against
        quotes = filter(self._vocabulary.issuperset, _quotes(_words(assertion.text)))
        return any(f" {' '.join(quote)} " in self._words for quote in quotes)


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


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


@dataclass(frozen=True)
class Outline:
    """All that the gate needs of a version. It is small enough to keep, so the version need not be committed."""

    digest: str
    lines: int
    mirrored: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By case, the ids of the assertions that the version quotes."""


def gaming_warnings(old: Version, new: Version, cases: Sequence[Case], found: Findings) -> list[str]:
    """For a comparison. A short edit that mends a case is normal, so only one that copies the evals is suspected."""
    if not old.files or found.old_rate is None or found.new_rate is None or found.new_rate <= found.old_rate:
        return []
    before, after = outline(old, cases), outline(new, cases)
    mirror = mirror_warning(before, after, cases)
    return list(filter(None, [jump_warning(before, after, found.new_rate - found.old_rate), mirror])) if mirror else []


def skill_lines(version: Version) -> list[str]:
    """The lines that can change what the agent does. Padding with blank lines or a README adds none."""
    mattering = files_that_matter(version, version.files)
    contents = (version.files[path].content for path in sorted(mattering))
    lines = (line.strip() for each in contents if not is_binary(each) for line in decoded(each).splitlines())
    return list(filter(None, lines))


def outline(version: Version, cases: Sequence[Case]) -> Outline:
    lines = skill_lines(version)
    text = SkillText("\n".join(lines))
    quoted = {case.id: tuple(each.id for each in case.assertions if text.mirrors(each)) for case in cases}
    return Outline(digest(lines), len(lines), {case: ids for case, ids in quoted.items() if ids})


def jump_warning(before: Outline, after: Outline, gain: float) -> str:
    """Empty unless gaming is suspected. A skill that did not change at all cannot have been gamed."""
    added = after.lines - before.lines
    if points(gain) <= NOISE_POINTS or added > FEW_LINES or before.digest == after.digest:
        return ""
    lines = counted(added, "net new line") if added > 0 else "no net new line"
    remedy = "If the edit only rewords the skill to suit the evals, revert it and add the missing knowledge."
    return f"gaming_suspected: the pass rate rose {round(points(gain), 1):g} points with {lines}. {remedy}"


def mirror_warning(before: Outline, after: Outline, cases: Sequence[Case]) -> str:
    """Empty unless the version quotes assertions that it did not quote before."""
    new = {case: set(ids).difference(before.mirrored.get(case, ())) for case, ids in after.mirrored.items()}
    quoted = ((case, each) for case in cases for each in case.assertions if each.id in new.get(case.id, ()))
    quotes = [f'{one_line(case.name, 40)} / "{one_line(each.text, 80)}"' for case, each in quoted]
    if not quotes:
        return ""
    doubt = "A pass may show recall and not understanding"
    return f"{doubt}, because new wording mirrors the expected behaviour of {', '.join(quotes)}."
