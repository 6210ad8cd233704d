"""`report` on workspaces that skill-creator or a person laid out."""

import pytest

from tests.support.records import contents, grading
from tests.support.release import statuses

OLD, NEW = "eval-1/old_skill/grading.json", "eval-1/with_skill/grading.json"


@pytest.fixture
def report(repo, cli):
    def report(files, *flags):
        repo.write({f"release-workspace/iteration-1/{name}": content for name, content in files.items()})
        return cli("report", "release-workspace", "--json", *flags)

    return report


@pytest.mark.parametrize(
    "layout",
    [
        "eval-7/{}/grading.json",
        "eval-7-asks/{}/run-1/grading.json",
        "runs/eval-7/{}/run-1/grading.json",
        "asks-first/{}/outputs/grading.json",
        "asks-first/{}-grading.json",
        "{}/eval-7-grading.json",
        "{}/asks-first/run-2/grading.json",
    ],
)
def test_every_layout_shows_the_same_drop(layout, report):
    ran = report({layout.format("old_skill"): grading("PP"), layout.format("with_skill"): grading("PF")})
    assert (ran.code, ran.json["target"], ran.json["pass_rate"]) == (1, "release", {"old": 1, "new": 0.5})
    assert list(statuses(ran.json).values()) == [["STABLE_PASS", "REGRESSION"]]
    assert ran.json["cases"][0]["id"] == ("7" if "7" in layout else "asks-first")
    assert "plain flip" in ran.json["notes"][0]


@pytest.mark.parametrize(
    "names",
    [
        ("old_version", "new_version"),
        ("without_skill", "with_skill"),
        ("old_skill", "new_skill"),
        ("no-skill", "With-Skill"),
        ("before", "after"),
        ("old_skill", "with_skill", "without_skill"),
    ],
)
def test_versions_go_by_role_and_not_by_the_alphabet(names, report):
    ran = report({f"eval-1/{name}/grading.json": grading("P" if name == names[1] else "F") for name in names})
    assert ran.json["version"] == {"old": names[0], "new": names[1]}
    assert ran.json["pass_rate"] == {"old": 0, "new": 1}


def test_unclear_names_are_asked_for(report):
    files = {"asks/v1/grading.json": grading("P"), "asks/v2/grading.json": grading("F")}
    assert "among v1, v2; pass --old NAME --new NAME" in report(files).err
    assert report(files, "--old", "v1").json["verdict"] == "regressed"
    assert report(files, "--new", "v1").json["verdict"] == "safe"
    assert "give --old one of v1, v2" in report(files, "--old", "v3").err
    assert report(files, "--old", "v1", "--new", "v1").code == 2


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"benchmark.json": {}, "eval-1/with_skill/outputs/a": ""}, "no graded run"),
        ({NEW: grading("P")}, "only with_skill"),
    ],
)
def test_nothing_to_compare_is_an_error(files, message, report):
    ran = report(files)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err


def test_runs_count_by_majority_and_neither_summary_nor_roll_up_counts(report):
    files = {f"eval-1/with_skill/run-{number}/grading.json": grading(mark) for number, mark in enumerate("FPF", 1)}
    ran = report({**files, NEW: grading("P"), OLD: {**grading("P"), "summary": {"passed": 0, "pass_rate": 0}}})
    [found] = ran.json["cases"][0]["assertions"]
    assert (found["status"], found["old"], found["new"]) == (
        "REGRESSION",
        {"passed": 1, "total": 1},
        {"passed": 1, "total": 3},
    )
    assert "summary contradicts" in ran.json["notes"][1]


@pytest.mark.parametrize(
    "new",
    [
        {NEW: '{"expectations": ['},
        {NEW: {"summary": {"pass_rate": 1}}},
        {NEW: grading("??")},
        {"eval-1/with_skill/outputs/a": ""},
        {},
    ],
)
def test_a_grading_that_is_unreadable_or_absent_is_no_score(new, report):
    sound = {"eval-2/old_skill/grading.json": grading("P"), "eval-2/with_skill/grading.json": grading("P")}
    ran = report({OLD: grading("PP"), **new, **sound})
    assert (ran.code, ran.json["pass_rate"]) == (3, {"old": 1, "new": 1})
    assert ran.json["cases"][0]["status"] == "INCONCLUSIVE"
    assert "with_skill" in ran.json["cases"][0]["explanation"]


@pytest.mark.parametrize(
    ("new", "code", "first"), [("F?", 1, "REGRESSION"), ("P?", 3, "STABLE_PASS"), ("P", 3, "STABLE_PASS")]
)
def test_a_gap_on_one_version_hides_no_regression_and_passes_for_nothing(new, code, first, report):
    ran = report({OLD: grading("PP"), NEW: grading(new)})
    assert (ran.code, statuses(ran.json)) == (code, {"eval-1": [first], "eval-1 (partly graded)": ["INCONCLUSIVE"]})


def test_an_assertion_that_nobody_graded_is_left_out_with_a_note(report):
    ran = report({OLD: grading("P?"), NEW: grading("P?")})
    assert (ran.code, statuses(ran.json)) == (0, {"eval-1": ["STABLE_PASS"]})
    assert "left out" in ran.json["notes"][1]


def test_reworded_and_repeated_assertions_are_paired(report):
    ran = report({OLD: grading("PFP", ["Asks", "Asks", "It tags"]), NEW: grading("PFF", ["Asks", "Asks", "Tags"])})
    assert statuses(ran.json) == {"eval-1": ["STABLE_PASS", "STABLE_FAIL", "REGRESSION"]}
    assert "worded differently" in ran.json["notes"][1]


def test_metadata_and_timing_are_used_where_they_can_be_read(report):
    ran = report(
        {
            **dict.fromkeys([OLD, NEW, "z/old_skill/grading.json", "z/with_skill/grading.json"], grading("P")),
            "eval-1/eval_metadata.json": {"eval_id": 0, "eval_name": "asks-first"},
            "z/eval_metadata.json": "{",
            "eval-1/old_skill/timing.json": {"total_tokens": 0, "duration_ms": 1500},
            "eval-1/with_skill/timing.json": {
                "total_tokens": 90,
                "elapsed_seconds": 2,
                "cost_usd": "n/a",
                "model": "m",
            },
        }
    )
    assert [(case["id"], case["name"]) for case in ran.json["cases"]] == [("0", "asks-first"), ("z", "z")]
    assert ran.json["usage"]["old"] == {"tokens": None, "cost_usd": None, "seconds": 1.5}
    assert ran.json["usage"]["new"] == {"tokens": 90, "cost_usd": None, "seconds": 2}
    assert (ran.json["model"]["new"], ran.code) == ("m", 0)
    assert "z/eval_metadata.json" in ran.json["notes"][1]


def test_their_files_are_never_written_to(report, repo):
    files = {OLD: grading("P"), NEW: grading("F"), "benchmark.json": "theirs"}
    workspace = repo.path / "release-workspace"
    assert report(files).json["iteration_dir"] is None
    before = contents(workspace)

    assert "holds other files" in report({}, "--out", workspace / "iteration-1").err
    assert [report({}, "--out", "out").code for _ in range(2)] == [1, 1]

    assert contents(workspace) == before
    assert len(before) == len(files)
    assert "REGRESSION" in repo.read("out/regression-report.md")


@pytest.mark.parametrize(("baseline", "code"), [("release-workspace/baseline", 1), ("elsewhere", 2)])
def test_a_link_is_followed_only_inside_the_workspace(baseline, code, report, repo):
    repo.write({f"{baseline}/grading.json": grading("P"), f"release-workspace/iteration-1/{NEW}": grading("F")})
    folder = repo.path / "release-workspace/iteration-1/eval-1"
    (folder / "old_skill").symlink_to(repo.path / baseline)
    (folder / "loop").symlink_to("loop")
    assert report({}).code == code
