"""Reading an iteration that skill-creator or a person laid out, as CASE/VERSION/ or as VERSION/CASE/."""

import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eval_regression.errors import InputError
from eval_regression.grading.files import miscounted, parse_grading, text_of
from eval_regression.importers.cases import FoundCase, Graded, absent, join, named
from eval_regression.results.record import Header, Record, Side
from eval_regression.suite.fields import as_text
from eval_regression.suite.model import Case
from eval_regression.text import timestamp
from eval_regression.trial import Ending, Transcript, Trial, Usage
from eval_regression.workspace.read import Listing, natural

_NEW = {"new", "with", "after", "candidate", "edited", "current", "improved", "treatment"}
_OLD = {"old", "withold", "before", "baseline", "base", "previous", "original", "control"}
_NOTHING = {"without", "no"}


def _choose_versions(names: Collection[str], old: str | None, new: str | None) -> tuple[str, str]:
    """The old and the new version's names, of which the user may have given either."""
    listed = ", ".join(sorted(names))
    for flag, name in (("--old", old), ("--new", new)):
        if name is not None and name not in names:
            raise InputError(f"no graded run belongs to {name!r}; give {flag} one of {listed}")
    if len(names) < 2:
        raise InputError(f"only {listed} has graded runs; grade a second version to compare it with")
    if old is not None and old == new:
        raise InputError(f"--old and --new are both {old}; name two of {listed}")
    rest = [name for name in names if name not in (old, new)]
    earlier, bare, later = ([name for name in rest if _role(name) in roles] for roles in (_OLD, _NOTHING, _NEW))
    olds = [old] if old else rest if new and len(rest) == 1 else earlier or bare
    news = [new] if new else rest if old and len(rest) == 1 else later
    if len(olds) != 1 or len(news) != 1:
        raise InputError(f"cannot tell the old and the new version among {listed}; pass --old NAME --new NAME")
    return olds[0], news[0]


def _role(name: str) -> str:
    return re.sub("skills?|version|plugin|[-_ ]", "", name.lower())


_GRADING, _TIMING = "grading.json", "timing.json"
_NAMED_GRADING = re.compile(r"(.+)[-_.]grading\.json")
_RUN = re.compile("run[-_]?[0-9]+")
_SECONDS = ("total_duration_seconds", "duration_seconds", "elapsed_seconds", "executor_duration_seconds")
_TRANSCRIPTS = ("transcript.md", "response.md", "output.md")


@dataclass(frozen=True)
class _Place:
    folder: Listing
    file: str = _GRADING

    @property
    def graded(self) -> bool:
        return self.file in self.folder.files

    @staticmethod
    def of(folder: Listing) -> "_Place":
        """Graders sometimes save their file among the outputs."""
        misplaced = _GRADING not in folder.files and "outputs" in folder.folders and _Place(folder.child("outputs"))
        return misplaced if misplaced and misplaced.graded else _Place(folder)


class ForeignIteration:
    def __init__(self, top: Listing, old: str | None, new: str | None) -> None:
        """`old` and `new` are the versions' names, where the user gave them."""
        self._folder, self._asked = Path(top.path), (old, new)
        top = top.child("runs") if "runs" in top.folders and not any(map(_eval_number, top.folders)) else top
        self._outer = {name: top.child(name) for name in top.folders if not name.startswith((".", "iteration"))}
        places = {(outer, inner): runs for outer, folder in self._outer.items() for inner, runs in _groups(folder)}
        graded = [names for names, runs in places.items() if any(run.graded for run in runs)]
        swap = _versions_come_first(graded, self._asked)
        self._places = {names[::-1] if swap else names: runs for names, runs in places.items()}
        self.versions = {names[0 if swap else 1] for names in graded}
        self._miscounted: list[str] = []
        self._unreadable: list[str] = []
        self._ignored: list[str] = []

    def read(self) -> Record:
        if not self.versions:
            raise InputError("no graded run was found; expected CASE/VERSION/grading.json, with or without run-N/")
        old, new = _choose_versions(self.versions, *self._asked)
        names = {case for case, version in self._places if version in (old, new)}
        names |= {name for name, each in self._outer.items() if "eval_metadata.json" in each.files} - self.versions
        cases = {name: self._case(name) for name in sorted(names, key=natural)}
        if len({case.id for case in cases.values()}) < len(cases):
            cases = {name: replace(case, id=as_text(name)) for name, case in cases.items()}
        found = [FoundCase(case, self._runs(name, old), self._runs(name, new)) for name, case in cases.items()]
        workspace = self._folder.parent if self._folder.name.startswith("iteration") else self._folder
        name, moment = as_text(workspace.name.removesuffix("-workspace")), timestamp(self._folder.stat().st_mtime)
        sides = _side(old, [case.old for case in found]), _side(new, [case.new for case in found])
        header = Header(name, *sides, moment, notes=tuple(self._notes(sorted(self.versions - {old, new}))))
        return join(header, found)

    def _notes(self, other_versions: Sequence[str]) -> Iterator[str]:
        if other_versions:
            yield f"Not compared: {named('version', other_versions)}. Choose with --old and --new."
        if self._unreadable:
            yield f"Left without a verdict: {named('missing or unreadable grading file', self._unreadable)}."
        if self._miscounted:
            yield f"The summary contradicts the grades in {named('file', self._miscounted)}. The grades count."
        if self._ignored:
            yield f"Ignored as unreadable: {named('metadata or timing file', self._ignored)}."

    def _case(self, name: str) -> Case:
        metadata = self._optional(self._outer[name], "eval_metadata.json") if name in self._outer else {}
        id_ = text_of(metadata, ["eval_id", "id"]) or _eval_number(name) or as_text(name)
        return Case(id_, text_of(metadata, ["eval_name", "name"]) or as_text(name), text_of(metadata, ["prompt"]), ())

    def _runs(self, case: str, version: str) -> list[Graded]:
        return list(map(self._run, self._places.get((case, version), ()))) or [absent(f"{version} has no run of it")]

    def _run(self, place: _Place) -> Graded:
        folder, source = place.folder, place.folder.place(place.file)
        alone = place.file == _GRADING  # otherwise the folder's other files may be another run's
        timing = self._optional(folder, _TIMING) if alone else {}
        try:
            document = folder.json(place.file, unique_keys=True)
            expectations = parse_grading(document, source)
        except InputError as error:
            self._unreadable.append(source)
            return absent(str(error))
        if miscounted(document, expectations):
            self._miscounted.append(source)
        if isinstance(document, dict) and isinstance(document.get("timing"), dict):
            timing = document["timing"] | timing
        model = text_of(timing, ["model", "executor_model"]) or None
        transcript = Transcript(_answer(folder) if alone else "")
        return Graded(Trial(Ending.FINISHED, transcript, _usage(timing), model), expectations, source)

    def _optional(self, folder: Listing, name: str) -> dict[str, Any]:
        """A file that no verdict depends on."""
        with suppress(InputError):
            if isinstance(document := folder.json(name) if name in folder.files else {}, dict):
                return document
        self._ignored.append(folder.place(name))
        return {}


def _groups(outer: Listing) -> Iterator[tuple[str, list[_Place]]]:
    """The runs below a folder, by the name at the second level."""
    named_files = {match[1]: name for name in outer.files if (match := _NAMED_GRADING.fullmatch(name))}
    yield from ((inner, [_Place(outer, file)]) for inner, file in named_files.items())
    for inner in outer.folders - named_files.keys() - {"outputs", "inputs"}:
        folder = outer.child(inner)
        runs = [_Place.of(folder.child(name)) for name in sorted(filter(_RUN.fullmatch, folder.folders), key=natural)]
        if any(run.graded for run in runs):  # then a grading file above them is only their roll-up
            yield inner, runs
        elif (single := _Place.of(folder)).graded or runs or "outputs" in folder.folders or _TIMING in folder.files:
            yield inner, [single] if single.graded else runs or [single]


def _versions_come_first(graded: Sequence[tuple[str, str]], asked: Sequence[str | None]) -> bool:
    def likeness(names: set[str]) -> tuple[int, int, bool]:
        with_a_role = sum(_role(name) in _NEW | _OLD | _NOTHING for name in names)
        return len(names & set(asked)), min(2, with_a_role), not any(map(_eval_number, names))

    return likeness({outer for outer, _ in graded}) > likeness({inner for _, inner in graded})


def _eval_number(name: str) -> str | None:
    match = re.match("eval[-_]([0-9]+)", name)
    return match[1] if match else None


def _side(name: str, runs: Sequence[Sequence[Graded]]) -> Side:
    models = Counter(run.trial.model for case in runs for run in case if run.trial.model)
    return Side(as_text(name), model=models.most_common(1)[0][0] if models else None)


def _answer(folder: Listing) -> str:
    if folder.files.isdisjoint(_TRANSCRIPTS) and "outputs" in folder.folders:
        folder = folder.child("outputs")
    return next((folder.read(name).decode(errors="replace") for name in _TRANSCRIPTS if name in folder.files), "")


def _usage(timing: Mapping[str, Any]) -> Usage:
    """People write 0 for what they did not measure."""

    def figure(*keys: str) -> Any:
        values = (timing.get(key, 0) for key in keys)
        return next((each for each in values if type(each) in (int, float) and 0 < each < sys.maxsize), None)

    tokens, milliseconds = figure("total_tokens", "tokens"), figure("duration_ms")
    seconds = figure(*_SECONDS) or (milliseconds and milliseconds / 1000)
    return Usage(tokens and round(tokens), figure("cost_usd", "total_cost_usd"), seconds)
