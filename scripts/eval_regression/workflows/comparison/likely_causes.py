"""Hunks as people read them, and a guess at the guilty ones that costs no run."""

import math
import re
from collections import Counter

from eval_regression.edit.parts import Edit, Part
from eval_regression.results.record import Attribution, Certainty, Excerpt, finished_trials
from eval_regression.results.result import AssertionResult, Result
from eval_regression.verdict.findings import Status

_NOTE = "Ranked by shared wording and by the files that the failing trials read. No run tested it."
_FORESEEN = "The drafter foresaw this side effect from these lines."
_GUESSES = 3
_LONGEST_TEXT = 2000
_STEM = 5
"""Words count as the same when they share this many first letters."""
_FOR_A_FILE_READ = 2.0


def excerpt(part: Part) -> Excerpt:
    return Excerpt(part.file, part.start, part.end, _cut(part.removed), _cut(part.added))


def guesses(result: Result, edit: Edit) -> tuple[Attribution, ...]:
    """The likeliest parts for each regressed assertion, the best first."""
    regressions = result.having(Status.REGRESSION)
    parts = edit.parts if regressions else ()
    shown = list(map(excerpt, parts))
    changed = [_words(each.removed) ^ _words(each.added) for each in shown]
    around = [_words(each.removed, each.added) for each in shown]
    spread = Counter(word for words in around for word in words)
    behavioural = {file.path for file in result.header.changed_files if file.behavioural}

    def weight(words: set[str]) -> float:
        return sum(math.log(1 + len(parts) / spread[word]) for word in sorted(words))

    def guess(each: AssertionResult) -> Attribution:
        if read_from := [excerpt(part) for part in parts if each.case.aim and part.id == each.case.aim.part]:
            return Attribution(each.case.id, each.assertion.id, Certainty.GUESS, tuple(read_from), _FORESEEN)
        passing = [one for one in finished_trials(each.record.old) if one.grades[each.assertion.id].passed]
        failing = [one for one in finished_trials(each.record.new) if not one.grades[each.assertion.id].passed]
        before, after = (_words(*(one.transcript.answer for one in trials)) for trials in (passing, failing))
        symptom = _words(each.assertion.text, each.assertion.criteria, each.evidence) | (before ^ after)
        topic = symptom | _words(each.case.prompt)
        read = {path for trial in failing for path in trial.seen.lines}

        def rank(at: int) -> tuple[bool, float]:
            wording = (weight(changed[at] & symptom) + weight(around[at] & topic)) / math.log(3 + len(around[at]))
            return shown[at].file in behavioural, wording + _FOR_A_FILE_READ * (parts[at].hunk.path in read)

        best = sorted(range(len(parts)), key=rank, reverse=True)[:_GUESSES]
        return Attribution(each.case.id, each.assertion.id, Certainty.GUESS, tuple(shown[at] for at in best), _NOTE)

    return tuple(map(guess, regressions)) if parts else ()


def _words(*texts: str) -> set[str]:
    return {word[:_STEM] for text in texts for word in re.findall(r"[^\W_]{3,}", text.lower())}


def _cut(text: str) -> str:
    # Whole words only: a credential that is cut in two would escape the mask.
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT].rpartition(" ")[0] + " …"
