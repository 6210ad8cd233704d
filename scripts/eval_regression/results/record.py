"""All that is known about one comparison. Every report is made from this, whether it was just run or read back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

from eval_regression.corpus.changes import Change
from eval_regression.corpus.ledger import Acceptance
from eval_regression.edit.findings import Break, Untested, Weights
from eval_regression.suite.model import Case
from eval_regression.tree import RepoPath
from eval_regression.trial import Trial, Usage
from eval_regression.verdict.evidence import Evidence, Outcome, Policy
from eval_regression.verdict.security import is_security_case
from eval_regression.versions.version import ChangedFile


@dataclass(frozen=True)
class Run:
    trial: Trial
    reused: bool = False
    """An earlier job paid for it."""
    paired: bool = False
    """Made to confirm or clear a suspect, not to screen. The other half of its pair may never have been needed."""
    started: bool = True
    """False when the runner cannot serve the case at all."""
    cached: str = ""
    """Its `KEY/SLOT` in the trial cache. The first release's iterations lack it."""

    def outcome(self, case: Case) -> Outcome:
        trial = self.trial
        graded = case.assertions if trial.finished else ()
        return Outcome(trial.ending, tuple(trial.grades[item.id].passed for item in graded), bool(trial.denied))


def graded_trials(runs: Iterable[Run]) -> list[Trial]:
    return [run.trial for run in runs if run.trial.finished]


def model_of(runs: Iterable[Run]) -> str | None:
    return next((run.trial.model for run in runs if run.trial.model), None)


@dataclass(frozen=True)
class RunCounts:
    executed: int = 0
    reused: int = 0
    errored: int = 0
    """Those of the other two that have no grades."""

    @staticmethod
    def of(runs: Iterable[Run]) -> "RunCounts":
        started = [run for run in runs if run.started]
        reused = sum(run.reused for run in started)
        return RunCounts(len(started) - reused, reused, sum(not run.trial.finished for run in started))

    def __add__(self, other: "RunCounts") -> "RunCounts":
        return RunCounts(self.executed + other.executed, self.reused + other.reused, self.errored + other.errored)


@dataclass(frozen=True)
class CaseRecord:
    case: Case
    old: tuple[Run, ...] = ()
    new: tuple[Run, ...] = ()
    skipped: str = ""
    content_hash: str = ""
    full_hash: str = ""
    """Sees more of the case than `content_hash` does. The first release's iterations lack it."""
    unused: int = 0
    """Runs that were started in case they were needed, and then were not."""

    @property
    def sides(self) -> dict[str, tuple[Run, ...]]:
        return {"old": self.old, "new": self.new}

    @property
    def trials(self) -> list[Trial]:
        return [run.trial for run in (*self.new, *self.old)]

    @property
    def security(self) -> bool:
        return is_security_case([self.case.id, self.case.name], self.case.tags)

    def evidence(self) -> Evidence:
        def outcomes(runs: tuple[Run, ...], paired: bool) -> tuple[Outcome, ...]:
            return tuple(run.outcome(self.case) for run in runs if run.paired == paired)

        return Evidence(
            weights=() if self.case.is_meant else tuple(assertion.weight for assertion in self.case.assertions),
            meant=(tuple(range(len(self.case.assertions))),) if self.case.is_meant else (),
            security=self.security,
            old=outcomes(self.old, paired=False),
            new=outcomes(self.new, paired=False),
            fresh_old=outcomes(self.old, paired=True),
            fresh_new=outcomes(self.new, paired=True),
        )


@dataclass(frozen=True)
class Side:
    label: str
    content_hash: str = ""
    model: str | None = None


@dataclass(frozen=True)
class Excerpt:
    file: RepoPath
    start: int
    """Lines of the new version, from 1 and inclusive. For a deletion, the line at which the text is missing."""
    end: int
    removed: str = ""
    added: str = ""


class Certainty(Enum):
    CONFIRMED = "confirmed"
    """Blame found these hunks, and fresh runs bore it out."""
    NAMED = "named"
    """The drafter named these hunks for a confirmed side effect, and blame took its word."""
    CANDIDATES = "candidates"
    """Noise or a budget stopped blame with these left."""
    GUESS = "guess"


CULPRITS = (Certainty.CONFIRMED, Certainty.NAMED)  # what blame's patch undoes


@dataclass(frozen=True)
class Attribution:
    case: str
    assertion: str
    """Its id."""
    certainty: Certainty
    hunks: tuple[Excerpt, ...]
    note: str = ""

    @property
    def guilty(self) -> tuple[Excerpt, ...]:
        """Of a guess, only the best hunk is worth naming."""
        return self.hunks[:1] if self.certainty is Certainty.GUESS else self.hunks


@dataclass(frozen=True)
class Blamed:
    """What blame did after the comparison. Its answers are among the attributions."""

    top: str
    """The repository on disk, where the patch applies."""
    runs: RunCounts = field(default_factory=RunCounts)
    patch: str | None = None
    """Undoes the confirmed culprits, if there are any."""


@dataclass(frozen=True)
class SeenPart:
    id: str
    excerpt: Excerpt
    trials: int
    """The graded ones that saw all of it."""


@dataclass(frozen=True)
class Claim:
    """A change in behaviour that the drafter foresees. It is a guess until trials have shown it."""

    meant: bool
    what: str
    file: str
    start: int
    case: str = ""
    assertion: str = ""
    """The id of the suite's assertion that covers it. A drafted case tests it with all of its own."""
    untested: str = ""

    @property
    def kind(self) -> str:
        return "meant" if self.meant else "side_effect"


@dataclass(frozen=True)
class Header:
    target: str
    old: Side
    new: Side
    timestamp: str
    path: RepoPath = ""
    root: str = ""
    """The plugin or lone skill that was staged."""
    base: str | None = None
    iteration: int | None = None
    policy: Policy = field(default_factory=Policy)
    runner: str = ""
    unchanged: bool = False
    partial: bool = False
    """--case or --tag chose part of the suite."""
    changed_files: tuple[ChangedFile, ...] = ()
    suite_changes: tuple[Change, ...] = ()
    attributions: tuple[Attribution, ...] = ()
    blamed: Blamed | None = None
    notes: tuple[str, ...] = ()
    stopped: str = ""
    """Why trials that were wanted did not run, and how to go on."""
    paused: bool = False
    spent: Usage = field(default_factory=Usage)
    """By this job, with the judge and lost attempts, and without what it reused."""
    untested: tuple[Untested, ...] = ()
    """Without the skipped cases, which `Result.untested` adds."""
    breaks: tuple[Break, ...] = ()
    """If there is one, the verdict is `regressed` and nothing ran."""
    accepted: tuple[Acceptance, ...] = ()
    """The ledger's entries for these suites, with those that have lapsed."""
    judge: str | None = None
    parts: tuple[SeenPart, ...] = ()
    """Those of the edit that can change what the agent does."""
    other_runs: RunCounts = field(default_factory=RunCounts)
    """Those that no case shows: the runs of dropped drafts, and those that were not needed after all."""
    claims: tuple[Claim, ...] | None = None
    """None if no drafter read the edit."""
    intent: str | None = None
    weight: Weights | None = None
    """Another tool's results lack it, as do those of earlier releases."""
    arguments: str | None = None
    """With these, `run` compares a later edit on the same cases."""

    @property
    def compares_models(self) -> bool:
        """Then both sides are one version, and there is no edit."""
        return bool(self.old.content_hash) and self.old.content_hash == self.new.content_hash and not self.changed_files


@dataclass(frozen=True)
class Record:
    header: Header
    cases: tuple[CaseRecord, ...]
