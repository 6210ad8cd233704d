"""Hunks as people read them, and a guess at the guilty ones that costs no run."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from eval_regression.edit.hunks import Hunk, Kind, split_edit, split_lines
from eval_regression.files import decoded, is_binary
from eval_regression.results.record import Attribution, Certainty, Excerpt, Run
from eval_regression.results.result import AssertionResult, Result
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.tree import File
from eval_regression.trial import Ending, Transcript
from eval_regression.verdict.findings import Status
from eval_regression.versions.version import Version

_NOTE = "Ranked by shared wording and by the files that the failing trials read. No run tested it."
_GUESSES = 3
_LONGEST_TEXT = 2000
_STEM = 5
"""Words count as the same when they share this many first letters."""
_FOR_A_FILE_READ = 2.0


def excerpts(old: Version, new: Version, hunks: Sequence[Hunk]) -> list[Excerpt]:
    lines = {
        path: [split_lines(version.files.get(path, File(b"")).content) for version in (old, new)]
        for path in {hunk.path for hunk in hunks}
    }

    def excerpt(hunk: Hunk) -> Excerpt:
        file = new.repository_path(hunk.path)
        if hunk.kind is not Kind.LINES:
            return Excerpt(file, 1, 1, *(_whole(version.files.get(hunk.path), hunk.kind) for version in (old, new)))
        was, now = lines[hunk.path]
        written = [number + 1 for number in hunk.new if now[number].strip()] or [min(hunk.new.start + 1, len(now)) or 1]
        removed, added = b"".join(was[at] for at in hunk.old), b"".join(now[at] for at in hunk.new)
        return Excerpt(file, written[0], written[-1], _text(removed), _text(added))

    return list(map(excerpt, hunks))


def guesses(result: Result, old: Version, new: Version) -> tuple[Attribution, ...]:
    """The likeliest hunks for each regressed assertion, the best first."""
    regressions = result.having(Status.REGRESSION)
    hunks = split_edit(old, new) if regressions else ()
    shown = excerpts(old, new, hunks)
    changed = [_words(each.removed) ^ _words(each.added) for each in shown]
    around = [_words(each.removed, each.added) for each in shown]
    spread = Counter(word for words in around for word in words)
    behavioural = {file.path for file in result.header.changed_files if file.behavioural}

    def weight(words: set[str]) -> float:
        return sum(math.log(1 + len(hunks) / spread[word]) for word in sorted(words))

    def guess(each: AssertionResult) -> Attribution:
        passing, failing = _transcripts(each.record.old, each, True), _transcripts(each.record.new, each, False)
        symptom = _words(each.assertion.text, each.assertion.criteria, each.evidence)
        symptom |= _words(*(one.answer for one in passing)) ^ _words(*(one.answer for one in failing))
        topic = symptom | _words(each.case.prompt)
        read = _files_read(failing, each, new, {hunk.path for hunk in hunks})

        def rank(at: int) -> tuple[bool, float]:
            wording = (weight(changed[at] & symptom) + weight(around[at] & topic)) / math.log(3 + len(around[at]))
            return shown[at].file in behavioural, wording + _FOR_A_FILE_READ * (hunks[at].path in read)

        best = sorted(range(len(hunks)), key=rank, reverse=True)[:_GUESSES]
        return Attribution(each.case.id, each.assertion.id, Certainty.GUESS, tuple(shown[at] for at in best), _NOTE)

    return tuple(map(guess, regressions)) if hunks else ()


def _transcripts(runs: Iterable[Run], each: AssertionResult, passed: bool) -> list[Transcript]:
    finished = (run.trial for run in runs if run.trial.ending is Ending.FINISHED)
    return [trial.transcript for trial in finished if trial.grades[each.assertion.id].passed == passed]


def _files_read(transcripts: Iterable[Transcript], each: AssertionResult, new: Version, paths: set[str]) -> set[str]:
    """The case's own skill is loaded without a tool call."""
    arguments = "\n".join(
        str(value) for one in transcripts for call in one.calls or () for value in call.input.values()
    )
    skill = f"{new.target or each.case.skill or ''}/{SKILL_FILE}".lstrip("/")
    return {path for path in paths if path == skill or path in arguments.replace("\\", "/")}


def _words(*texts: str) -> set[str]:
    return {word[:_STEM] for text in texts for word in re.findall(r"[^\W_]{3,}", text.lower())}


def _whole(file: File | None, kind: Kind) -> str:
    if file is None:
        return ""
    if kind is Kind.MODE:
        return "(executable)" if file.executable else "(not executable)"
    return "(binary file)" if is_binary(file.content) else _text(file.content) or "(empty file)"


def _text(content: bytes) -> str:
    text = decoded(content).strip("\n")
    # Whole words only: a credential that is cut in two would escape the mask.
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT].rpartition(" ")[0] + " …"
