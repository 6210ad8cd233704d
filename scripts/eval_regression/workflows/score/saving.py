"""Finding the last score, and keeping the new one: in history.jsonl, in the suite itself and in the trend."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

from eval_regression.codec import digest
from eval_regression.edit.freezing import committed_version, without
from eval_regression.engine.identity import case_hash, full_case_hash
from eval_regression.errors import InputError
from eval_regression.files import update_file
from eval_regression.results.record import CaseRecord
from eval_regression.selection.lookup import repository_path
from eval_regression.selection.setup import Setup
from eval_regression.tree import is_within, tree_path
from eval_regression.trend.from_results import record_score, with_full_hashes
from eval_regression.verdict.findings import points
from eval_regression.versions.git import Repository, find_root
from eval_regression.workflows.comparison.gaming import Outline, outline
from eval_regression.workflows.score.progress import (
    HISTORY_FILE,
    PastScore,
    ScoreResult,
    append_history,
    progress,
    read_history,
)
from eval_regression.workflows.score.report import trend_json

_NUMBER = re.compile(r"([0-9]*\.?[0-9]+) ?(%?)")
_NULLS = ("", "~", "null", "Null", "NULL")
_NOT_PLAIN = ("&", "!", "|", ">")
"""An anchor or a tag, which other text may depend on, or a block scalar."""


class StoredScore:
    """A YAML suite's own `last_eval` and `pass_rate`. They are replaced where they stand, to keep its comments."""

    def __init__(self, content: bytes, name: str) -> None:
        import yaml

        self._name = name
        try:
            self._text = content.decode()
            # The Python parser, because libyaml's offsets count bytes or characters depending on its release.
            top = yaml.compose(self._text, yaml.SafeLoader)
        except (UnicodeDecodeError, yaml.YAMLError):
            raise InputError(f"{name}: its stored score cannot be found; save it as UTF-8, with no tabs") from None
        pairs = top.value if isinstance(top, yaml.MappingNode) else ()
        self._values = {key.value: value for key, value in pairs if isinstance(key.value, str)}

    def value(self, key: str) -> str | None:
        text = self._values[key].value if key in self._values else None
        return text.strip() if isinstance(text, str) and text.strip() not in _NULLS else None

    @property
    def pass_rate(self) -> float | None:
        """From 0 to 1, whichever scale the file uses."""
        text = self.value("pass_rate")
        if text is None:
            return None
        match = _NUMBER.fullmatch(text)
        if not match or float(match[1]) > 100:
            raise InputError(f"{self._name}: pass_rate is {text!r}; write a percentage, a fraction of 1 or null")
        return float(match[1]) if _is_fraction(text) else float(match[1]) / 100

    def updated(self, date: str, rate: float) -> bytes:
        """The file with those two values changed. A key that it lacks is not added."""
        former = self.value("pass_rate") if self.pass_rate is not None else None
        wanted = {"last_eval": date, "pass_rate": _spelled(rate, former or "100")}
        text = self._text
        for key in sorted(wanted.keys() & self._values, key=lambda key: -self._values[key].start_mark.index):
            node = self._values[key]
            start, end = node.start_mark.index, node.end_mark.index
            if not isinstance(node.value, str) or text[start:end].startswith(_NOT_PLAIN):
                raise InputError(f"{self._name}: {key} is not a plain value on its own; write `{key}: null`")
            quote = node.style or ('"' if key == "last_eval" and not self.value(key) else "")
            text = f"{text[:start]}{' ' if start == end else ''}{quote}{wanted[key]}{quote}{text[end:]}"
        return text.encode()


def _is_fraction(text: str) -> bool:
    """`1` is a full score, and `0` is a percentage so that a file in percent stays that way."""
    return not text.endswith("%") and text != "0" and float(text) <= 1


def _spelled(rate: float, like: str) -> str:
    if _is_fraction(like):
        return str(round(float(rate), 3))
    percent = round(points(rate), 1)
    return f"{percent:g}%" if like.endswith("%") or 0 < percent <= 1 else f"{percent:g}"


_YAML = (".yaml", ".yml")
_LAST_SCORING_COMMIT = ("log", "-1", "--no-patch", "--no-show-signature", "--format=%H", "-G(pass_rate|last_eval):")


@dataclass(frozen=True)
class Keeping:
    suites: tuple[str, ...]
    """On disk."""
    write: bool = True
    record_trend: bool = True
    accept: bool = False
    """The person vouches for a jump that the gaming gate would suspect."""


def suites_on_disk(setup: Setup) -> tuple[str, ...]:
    """Call this at the start, because --evals counts from the working directory."""
    if not setup.choices.evals:
        return tuple(str(Path(setup.top, suite)) for suite in setup.suites)
    given = Path(setup.choices.evals).resolve()
    return (str(given / "evals.json" if (given / "evals.json").is_file() else given),)


def stated_version(suites: Sequence[str]) -> str | None:
    """A scenario file gives the version of a skill that has none of its own."""
    with suppress(InputError, OSError):
        if suites[0].endswith(_YAML):
            return StoredScore(Path(suites[0]).read_bytes(), suites[0]).value("version")
    return None


class ScoreKeeper:
    """A score that was paid for is never withheld: whatever cannot be read or written becomes a note."""

    def __init__(self, setup: Setup, keeping: Keeping) -> None:
        self._setup = setup
        self._keeping = keeping
        self._top = Path(setup.top)
        self._suites = [Path(suite) for suite in keeping.suites]
        self._history = self._history_folder() / HISTORY_FILE
        self._notes: list[str] = []
        self._written: list[Path] = []

    def keep(self, result: ScoreResult, records: Sequence[CaseRecord], trials: str) -> ScoreResult:
        """Compare a score of the whole suite with the last one, and save it."""
        entry, past, stored = self._entry(result, trials), [], []
        with self._noting("The history was not read"):
            past = [each for each in read_history(self._history) if _same_series(each, entry)]
        counted = [each for each in past if not each.gaming_suspected]
        with self._noting("The suite's own pass_rate was not read"):
            stored = [] if counted else self._stored_entry()
        if earlier := counted or stored:
            result = replace(result, progress=progress(earlier, entry, self._setup.runnable, self._keeping.accept))
        entry = replace(entry, gaming_suspected=result.gaming_suspected)
        if past and replace(past[-1], date=entry.date) == entry:
            entry = past[-1]
        elif self._keeping.write:
            with self._noting("The history was not written"):
                append_history(self._history, entry)
                self._written.append(self._history)
        if self._keeping.write and not entry.gaming_suspected:
            self._write_back(result, entry.date)
        if self._keeping.record_trend and find_root(self._top) and not entry.gaming_suspected:
            with self._noting("The trend was not recorded"):
                hashed = [replace(record, content_hash=case_hash(record.case)) for record in records]
                content = self._setup.sides[1].content_hash
                document = trend_json(result, hashed, self._setup.target, content)
                hashes = {case.id: full_case_hash(case) for case in self._setup.cases}
                record_score(self._top, with_full_hashes(document, hashes))
        return replace(
            result, end=replace(result.end, notes=(*result.end.notes, *self._notes), written=tuple(self._written))
        )

    def _history_folder(self) -> Path:
        """Beside the suite, unless it would be staged with the skill there, and so count as an edit."""
        suite, target = self._suites[0], self._setup.target
        folder = suite if suite.is_dir() else suite.parent
        own = posixpath.join(target.path, "evals")
        if not folder.is_relative_to(self._top):
            return folder
        path = tree_path(folder, self._top)
        hidden = is_within(path, own) or is_within(path, posixpath.join(target.root, "evals"))
        return folder if hidden or not is_within(path, target.root) else self._top / own

    def _entry(self, result: ScoreResult, trials: str) -> PastScore:
        setup, card = self._setup, result.card
        return PastScore(
            skill=result.end.target,
            date=result.date,
            pass_rate=card.pass_rate,
            suites=tuple(suite.name for suite in self._suites),
            id=trials,
            version=result.version,
            model=result.model,
            repeats=result.repeats,
            discrimination=card.discrimination,
            suite_hash=digest(sorted(map(case_hash, setup.runnable))),
            outline=outline(setup.new, setup.runnable),
            assertions={
                score.case.id: {
                    each.id: round(fmean(trial.grades[each.id].passed for trial in score.trials), 4)
                    for each in score.case.assertions
                }
                for score in card.cases
            },
        )

    def _stored_entry(self) -> list[PastScore]:
        """The score that the suites state. Where several do, each weighs as much as it has cases."""
        stated, rates = [], []
        for suite, path in zip(self._suites, self._setup.suites, strict=True):
            stored = StoredScore(suite.read_bytes(), suite.name) if suite.suffix in _YAML else None
            if stored and stored.pass_rate is not None:
                stated.append((suite, stored))
                rates += [stored.pass_rate for case in self._setup.runnable if case.file == path]
        if not rates:
            return []
        suite, stored = stated[0]
        date, names = stored.value("last_eval") or "", tuple(each.name for each, _ in stated)
        rate = round(fmean(rates), 12)
        return [PastScore(self._setup.target.name, date, rate, names, outline=self._outline_behind(suite, stored))]

    def _outline_behind(self, suite: Path, stored: StoredScore) -> Outline | None:
        """The skill as it was in the commit that brought the stored score; None if no commit did."""
        with Repository(self._top, plain=self._top) as repository:
            if not suite.resolve().is_relative_to(self._top) or not repository.find_commit("HEAD"):
                return None
            path = repository_path(self._top, suite)
            commit = repository.git(*_LAST_SCORING_COMMIT, "--", f":(literal){path}").strip()
            if not commit or not (then := repository.tree(commit)).is_file(path):
                return None
            if StoredScore(then.read(path), path).value("pass_rate") != stored.value("pass_rate"):
                return None
            version = committed_version(then, repository.working_tree(), self._setup.target)
        return outline(without(version, self._setup.suites), self._setup.runnable) if version.files else None

    def _write_back(self, result: ScoreResult, date: str) -> None:
        """Each suite gets the rate of its own cases."""
        for suite, path in zip(self._suites, self._setup.suites, strict=True):
            rates = [score.rate for score in result.card.cases if score.case.file == path]
            if rates and suite.suffix in _YAML:
                with self._noting("The score was not written back"):
                    if update_file(suite.resolve(), partial(_with_score, path, date, fmean(rates))):
                        self._written.append(suite)

    @contextmanager
    def _noting(self, failure: str) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self._notes.append(f"{failure}: {error}")


def _with_score(path: str, date: str, rate: float, content: bytes) -> bytes:
    return StoredScore(content, path).updated(date.partition("T")[0], rate)


def _same_series(one: PastScore, other: PastScore) -> bool:
    """Several skills and suites may share one history. A suite that comes or goes does not start a new series."""
    return one.skill == other.skill and not set(one.suites).isdisjoint(other.suites)
