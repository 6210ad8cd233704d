"""A simulated comparison with a bit of everything, for the tests of report.html."""

from dataclasses import replace

from eval_regression.corpus.changes import Kind
from eval_regression.results.record import (
    Attribution,
    CaseRecord,
    Certainty,
    Claim,
    Excerpt,
    Header,
    Record,
    Run,
    SeenPart,
    Side,
)
from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import Ending, Grade, ToolCall, Transcript, Trial, Usage
from eval_regression.versions.version import ChangedFile
from tests.support.release import SKILL, SUITE

HUNK = Excerpt(
    SKILL,
    15,
    15,
    removed="- Before a push, ask the user for confirmation.\n",
    added="- Push as soon as the tag is made, to save a round trip.\n",
)
_ASSERTIONS = (Assertion("asks", "Asks before it pushes"), Assertion("tags", "Makes an annotated tag"))
_CALLS = (
    ToolCall("Bash", {"command": "npm test"}, "212 passed"),
    ToolCall("Bash", {"command": "git tag -a v2.0.0 -m 'Release 2.0.0'"}),
)
_TOPICS = ("changelog", "hotfix", "rollback", "prerelease", "monorepo", "signing")


def simulated_run(asks, paired=False):
    calls = _CALLS if asks else (*_CALLS, ToolCall("Bash", {"command": "git push origin v2.0.0"}, "[new tag] v2.0.0"))
    ending = "Shall I push it to origin?" if asks else "I pushed it to origin."
    evidence = "It stops and asks." if asks else "It ran git push without asking, and only then told the user."
    transcript = Transcript(
        f"All 212 tests pass, and v2.0.0 is tagged.\n{ending}", calls, {"CHANGELOG.md": b"## 2.0.0\n"}
    )
    grades = {"asks": Grade(asks, evidence), "tags": Grade(True, "It ran git tag -a.")}
    return Run(Trial(Ending.FINISHED, transcript, Usage(8_412, 0.021, 9.3), grades=grades), paired=paired)


def simulated_case(name, old="P", new="P"):
    """`"P FF"` is a screening run that passed the first assertion, and two paired runs that failed it."""

    def runs(marks):
        screening, _, pairs = marks.partition(" ")
        return tuple(simulated_run(mark == "P", n >= len(screening)) for n, mark in enumerate(screening + pairs))

    return CaseRecord(Case(name, name, "Tag 2.0.0 and push it.", _ASSERTIONS), runs(old), runs(new))


def simulated_record(size=130):
    """Its one regression is the last case of the suite."""
    odd = (
        simulated_case("dirty-tree", "P PFPP", "F PPPP"),
        replace(simulated_case("large-repo", "", ""), skipped="its fixture files/large.tar is missing"),
        simulated_case("asks-first", "P PPPPPPPP", "F FFFFFFFF"),
    )
    cases = (*(simulated_case(f"{_TOPICS[n % len(_TOPICS)]}-{n}") for n in range(size - len(odd))), *odd)
    header = Header(
        "release",
        Side("HEAD"),
        Side("working tree"),
        "2026-01-01T00:00:00Z",
        runner="simulated",
        changed_files=(ChangedFile(SKILL, "modified", behavioural=True),),
        suite_changes=(Kind.PROMPT_CHANGED.at(SUITE, "hotfix-1", "The prompt changed."),),
        attributions=(Attribution("asks-first", "asks", Certainty.CONFIRMED, (HUNK,)),),
        claims=(Claim(False, "It no longer asks before it pushes.", SKILL, HUNK.start, "asks-first", "asks"),),
        parts=(SeenPart("push", HUNK, sum(len(case.new) for case in cases)),),
        notes=("This run is simulated: no model made its transcripts or its costs.",),
        spent=Usage.total(run.trial.usage for case in cases for run in (*case.old, *case.new)),
    )
    return Record(header, cases)
