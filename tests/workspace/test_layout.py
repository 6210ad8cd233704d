"""What skill-creator's aggregator and viewer need of an iteration, and names that could do harm."""

import json
import re

import pytest

from eval_regression.results.record import Run
from eval_regression.tree import File
from eval_regression.trial import Ending, Transcript, Trial, Usage
from eval_regression.versions.version import Version
from eval_regression.workspace.layout import write_snapshot
from eval_regression.workspace.read import Listing, read_own
from tests.support.records import case, contents, record, run, write_iteration

LOST = Run(Trial(Ending.LOST, problem="401"))
SCRIPT = '</SCRIPT><!--<script> <\\/script> "quoted"'
ODD_NAMES = [
    *("transcript.md", "Transcript.MD/x", "transcript-run-1.md", "a", "a/b", "A", "c/d", "c", "é", "e\u0301"),
    *("../up", "/etc/x", "a\\..\\b", "nul", "dot.", "<!--<script>.md", "\udcff", ".git/config", "deep/" * 900 + "x"),
]


@pytest.fixture
def iteration(tmp_path):
    return tmp_path / "workspace/iteration-1"


def load(path):
    return json.loads(path.read_bytes())


def test_the_aggregator_meets_new_before_old_and_counts_only_graded_runs(iteration):
    cases = [
        case("0", skipped="a fixture is missing"),
        case("1", [run("PP")]),
        case("2", [run("PP")], [LOST, run("PF")]),
    ]
    write_iteration(iteration, record(*cases))

    assert all(path.is_dir() for path in [*iteration.glob("eval-*"), *iteration.glob("eval-*/*/run-*")])
    assert min(iteration.glob("eval-*/*/run-*")).parent.name == "new_version"
    gradings = {path.parts[-4:-1]: load(path) for path in iteration.glob("eval-*/*/run-*/grading.json")}
    assert {place: each["summary"]["pass_rate"] for place, each in gradings.items()} == {
        ("eval-1", "old_version", "run-1"): 1,
        ("eval-2", "old_version", "run-1"): 1,
        ("eval-2", "new_version", "run-2"): 0.5,
    }
    assert not any("timing" in each for each in gradings.values())


@pytest.mark.parametrize(("ids", "written"), [(["0", "10"], [0, 10]), (["1", "b"], ["1", "b"]), (["01"], ["01"])])
def test_ids_are_all_numbers_or_all_strings(ids, written, iteration):
    write_iteration(iteration, record(*map(case, ids)))
    assert [load(path)["eval_id"] for path in sorted(iteration.glob("eval-*/eval_metadata.json"))] == written


def test_unknown_tokens_and_time_are_left_out_because_null_crashes_the_aggregator(iteration):
    write_iteration(iteration, record(case("1", [run("PP")], [run("PP", usage=Usage(seconds=1.5))])))
    assert load(iteration / "eval-1/old_version/run-1/timing.json") == {}
    assert load(iteration / "eval-1/new_version/run-1/timing.json") == {
        "duration_ms": 1500,
        "total_duration_seconds": 1.5,
    }


def test_the_viewer_gets_each_transcript_the_majority_and_pictures(iteration):
    first = run("PF", transcript=Transcript(files={"logo.png": b"\x89\0<!--", "deep/x.md": b""}))
    write_iteration(iteration, record(case("1", [run("PP")], [first, run("FF"), run("PP")])))

    shown = contents(iteration / "eval-1/new_version/outputs")
    assert shown.keys() == {"logo.png", "transcript.md", *(f"transcript-run-{number}.md" for number in (1, 2, 3))}
    assert shown["logo.png"] == b"\x89\0<!--"
    assert shown["transcript-run-2.md"].startswith(b"# new_version, run 2")
    assert [each["passed"] for each in load(iteration / "eval-1/new_version/grading.json")["expectations"]] == [
        True,
        False,
    ]


def test_nothing_that_the_viewer_embeds_can_end_its_script_and_all_reads_back(iteration, cli):
    runs = [run("P", SCRIPT, transcript=Transcript(SCRIPT, files={"page.html": SCRIPT.encode()}))]
    written = record(case(SCRIPT, runs, runs, texts=[SCRIPT], prompt=SCRIPT))
    cli("report", write_iteration(iteration, written))

    [folder] = iteration.glob("eval-*")
    benchmark, metadata = load(iteration / "benchmark.json"), load(folder / "eval_metadata.json")
    embedded = [str(benchmark), metadata["prompt"], metadata["eval_id"]]
    embedded += [path.read_text() for path in [*folder.glob("*/outputs/*"), *folder.rglob("grading.json")]]
    assert not re.search("</script|<!--", "".join(embedded), re.IGNORECASE)
    assert "<" not in benchmark["metadata"]["evals_run"][0]
    assert '"' not in benchmark["runs"][0]["expectations"][0]["evidence"]
    assert read_own(Listing.of(iteration)) == written


def test_our_benchmark_is_new_minus_old_over_the_cases_that_both_ran(iteration, cli):
    cases = [
        case("1", [run("PP")], [run("PF")] * 3),
        case("2", [run("PP")], [run("PP")]),
        case("3", [run("FF")], [LOST]),
    ]
    cli("report", write_iteration(iteration, record(*cases)))

    benchmark = load(iteration / "benchmark.json")
    assert list(benchmark["run_summary"]) == ["new_version", "old_version", "delta"]
    assert benchmark["run_summary"]["delta"] == {"pass_rate": "-0.25"}
    assert (len(benchmark["runs"]), benchmark["metadata"]["evals_run"]) == (7, [1, 2])
    assert "| Pass Rate | 75% ± 35% | 100% ± 0% | -0.25 |" in (iteration / "benchmark.md").read_text(encoding="utf-8")


def test_an_agents_files_are_all_kept_whatever_their_names(iteration, tmp_path):
    files = {name: f"file {number}".encode() for number, name in enumerate(ODD_NAMES)}
    runs = [run("PP", transcript=Transcript("Done.", files=files))]
    written = record(case("../../x", runs, runs))
    write_iteration(iteration, written)

    assert read_own(Listing.of(iteration)) == written
    assert all(name.startswith("workspace/iteration-1/") for name in contents(tmp_path) if "sandbox" not in name)
    [outputs] = iteration.glob("eval-*/new_version/run-1/outputs")
    assert len({name.casefold() for name in contents(outputs)}) == len(files) + 1
    assert (outputs / "transcript.md").read_text().startswith("## Eval Prompt\n\n")
    assert (outputs / "c/d").is_file()


def test_the_snapshot_keeps_every_file_and_has_no_folder_that_the_viewer_takes_for_a_run(iteration):
    names = ["SKILL.md", "outputs/a", "outputs_/a", "x/Outputs/outputs/b", "y/outputs_", "y/outputs/c", *ODD_NAMES]
    files = {name: File(f"file {number}".encode()) for number, name in enumerate(names)}
    write_snapshot(iteration, Version("release", "skills/release", files))

    saved = contents(iteration / "skill-snapshot")
    assert sorted(saved.values()) == sorted(file.content for file in files.values())
    assert saved["skills/release/SKILL.md"] == b"file 0"
    assert not any("outputs" in name.lower().split("/")[:-1] for name in saved)
