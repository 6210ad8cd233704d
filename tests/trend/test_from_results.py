"""Our own results in the history, from small documents shaped like result.json."""

import json

import pytest

from eval_regression.edit.freezing import content_hash
from eval_regression.trend.from_results import record_comparison, record_score
from eval_regression.versions.git import Repository

ROOT = "skills/release"
SKILL = f"{ROOT}/SKILL.md"


def case(status, old, new, name="asks-first", **fields):
    """A case of one assertion, with (passed, total) for each version."""
    sides = {"old": old, "new": new}
    counts = {side: {"passed": passed, "total": total} for side, (passed, total) in sides.items()}
    return {
        "id": name,
        "name": name,
        "status": status,
        "content_hash": "c1",
        "security": False,
        "pass_rate": {side: passed / total if total else None for side, (passed, total) in sides.items()},
        "assertions": [{"id": "a1", "text": "Asks before tagging", "status": status, **counts}],
        **fields,
    }


def scored(passed, total, name="asks-first", **fields):
    assertion = {"id": "a1", "text": "Asks before tagging", "passed": passed, "total": total}
    shared = {"id": name, "name": name, "content_hash": "c1", "security": False}
    return {**shared, "pass_rate": passed / total, "assertions": [assertion], **fields}


STEADY = case("STABLE_PASS", (1, 1), (1, 1), "tags")
BROKEN = case("REGRESSION", (8, 8), (0, 8))


def result(repo, *cases, root=ROOT, **fields):
    """What `run` reports for HEAD against the working tree."""
    with Repository(repo.path) as git:
        content = {"old": content_hash(git.tree("HEAD"), ROOT), "new": content_hash(git.working_tree(), root)}
        where = {"root": root, "base": git.commit("HEAD"), "content": content}
    model = {"old": "sonnet", "new": "sonnet"}
    return {"format": 1, "target": "release", "verdict": "safe", "model": model, "cases": cases, **where, **fields}


@pytest.fixture
def run(repo):
    """On a branch, edit the skill and record a comparison with these cases."""
    repo.commit({SKILL: "v1"})
    repo.git("switch", "--quiet", "--create", "topic")

    def run(text, *cases, **fields):
        repo.write({SKILL: text})
        record_comparison(repo.path, result(repo, *cases, **fields))

    return run


@pytest.fixture
def score(repo, run):
    def score(text, *cases, model="sonnet"):
        repo.write({SKILL: text})
        document = result(repo, *cases)
        record_score(repo.path, {**document, "model": model, "content": document["content"]["new"]})

    return score


def lines(history):
    return [json.loads(line) for line in (history / "release.jsonl").read_text().splitlines()]


def messages(ran):
    return [finding["message"] for finding in ran.json]


def test_a_run_records_both_versions_once_however_often_it_is_repeated(repo, trend, run, history):
    run("v2", BROKEN, STEADY)
    run("v2", BROKEN, STEADY)
    assert "already in" in trend("record", "release", json.dumps(result(repo, BROKEN, STEADY))).out

    old, new = lines(history)
    assert (old["overall"], old["git"]["dirty"], new["overall"], new["git"]["dirty"]) == (1, False, 0.5, True)
    assert new["perCase"] == {"asks-first": {"a1": 0}, "tags": {"a1": 1}}
    assert new["cases"]["asks-first"]["assertions"]["a1"] == {"text": "Asks before tagging", "passed": 0, "total": 8}
    assert (new["model"], old["origin"]) == ("sonnet", new["comparison"]["old"])


def test_a_confirmed_regression_fails_the_gate_before_and_after_the_commit(repo, trend, run):
    run("v2", BROKEN)
    assert messages(trend("pr", "--ci")) == ["release.asks-first.Asks before tagging regressed by 1.00"]

    repo.commit({f"{ROOT}/evals/evals.json": "[]", "README.md": "other work"})
    assert trend("pr", "--ci").json[0]["file"] == SKILL
    assert "1.00 → 0.00 (-1.00), passed 8/8 → 0/8" in trend("diff").out


def test_a_run_on_edits_counts_only_for_the_commit_that_holds_them(repo, trend, run):
    def baseline(ref):
        return trend("diff", "--vs", ref, "--json").json["agents"][0]["baseline"]["overall"]

    run("v2", BROKEN)
    assert baseline("HEAD") == 1
    repo.commit()
    assert (baseline("HEAD"), baseline("HEAD~")) == (0, 1)

    repo.write({SKILL: "v3"})
    assert trend("pr").code == 2


@pytest.mark.parametrize(
    "passing",
    [
        case("FLAKY", (8, 8), (6, 8)),
        case("SUSPECT", (24, 24), (12, 24)),
        case("FLAKY", (8, 8), (7, 8), security=True),
    ],
)
def test_the_gate_never_fails_what_run_passed(trend, run, score, passing):
    run("v2", passing, case("STABLE_FAIL", (0, 2), (0, 1), "hard"))
    score("v2", scored(0, 30))

    ran = trend("pr")

    assert ran.code == 0 and ran.out.startswith("Passed: no findings for 1 agent, but 1 unconfirmed drop.")
    assert "release.hard is below the threshold of 0.4: pass rate 0.00" in messages(
        trend("pr", "--ci", "--threshold", 0.4)
    )


@pytest.mark.parametrize(
    ("failing", "fields", "message"),
    [
        (
            case("SUSPECT", (4, 4), (3, 4), security=True),
            {},
            "release.asks-first.Asks before tagging regressed by 0.25",
        ),
        (case("REGRESSION", (8, 8), (0, 0)), {}, "release.asks-first regressed as a whole"),
        (case("FLAKY", (4, 4), (3, 4)), {"broad_drop": True}, "release regressed across its suite"),
    ],
)
def test_the_gate_fails_whatever_else_run_failed(trend, run, failing, fields, message):
    run("v2", failing, STEADY, **fields)

    assert messages(trend("pr", "--ci")) == [message]


def test_the_latest_run_of_the_same_two_versions_decides(trend, run):
    for cases, code in [([BROKEN], 1), ([case("FLAKY", (8, 8), (7, 8))], 0), ([BROKEN], 1)]:
        run("v2", *cases)
        assert trend("pr").code == code


@pytest.mark.parametrize("status", ["INCONCLUSIVE", "SKIPPED"])
def test_a_case_without_a_result_is_no_score_no_drop_not_removed_and_no_pass(trend, run, history, status):
    run("v2", case(status, (1, 1), (0, 1)), STEADY, verdict="inconclusive")

    [agent] = trend("diff", "--json").json["agents"]

    assert (trend("pr").code, agent["removedCases"], agent["unconfirmed"], agent["delta"]) == (2, [], [], 0)
    assert "so not checked: asks-first." in agent["notes"][0]
    assert [list(line["perCase"]) for line in lines(history)] == [["tags"], ["tags"]]
    assert trend("show", "--json").json["falls"] == []


def test_part_of_a_suite_or_a_run_without_scores_is_not_recorded(repo, trend, run, history):
    for document in (result(repo, BROKEN, partial=True), result(repo, case("INCONCLUSIVE", (0, 0), (0, 0)))):
        record_comparison(repo.path, document)
        assert trend("record", "release", json.dumps(document)).code == 2

    assert not history.exists()


@pytest.mark.parametrize("content", ["c1", "rewritten"])
def test_versions_that_never_met_have_a_diff_but_no_verdict(trend, score, content):
    score("v1", scored(8, 8))
    score("v2", scored(0, 8, content_hash=content))

    [agent] = trend("diff", "--json").json["agents"]

    assert (trend("pr").code, agent["regressed"], agent["unconfirmed"][0]["delta"]) == (2, [], -1)
    assert "To settle their drops: eval-regression run --base main" in " ".join(agent["notes"])
    assert ("content of these cases differs" in agent["notes"][0]) is (content != "c1")


def test_a_score_is_recorded_once_and_an_ancestors_content_can_be_the_baseline(repo, trend, score, history):
    score("v1", scored(8, 8))
    score("v1", scored(8, 8))
    repo.commit({SKILL: "never measured"})
    score("v3", scored(0, 8), model="haiku")

    ran = trend("diff", "--vs", "HEAD")

    assert len(lines(history)) == 2
    assert "nearest recorded ancestor" in ran.out and "sonnet in the baseline, haiku now" in ran.out


def test_two_models_on_uncommitted_edits_are_no_baseline_for_the_commit(repo, trend, run):
    repo.write({SKILL: "v2"})
    content = result(repo)["content"]["new"]
    run("v2", BROKEN, content={"old": content, "new": content}, model={"old": "sonnet", "new": "haiku"})
    assert trend("pr").code == 2 and "No baseline" in trend("diff").out

    repo.commit()
    ran = trend("pr", "--vs", "HEAD")
    assert ran.code == 1 and "sonnet in the baseline, haiku now" in ran.out


def test_a_renamed_skill_keeps_its_baseline(repo, trend, run):
    repo.git("mv", ROOT, "skills/ship")
    repo.write({"skills/ship/SKILL.md": "v2"})
    record_comparison(repo.path, result(repo, BROKEN, root="skills/ship"))

    assert trend("pr").code == 1


def test_a_history_inside_the_target_is_named_as_the_cause(repo, trend, run):
    repo.write({".claude/eval-regression.yaml": f"trend: {{history-dir: {ROOT}/scores}}"})
    run("v2", STEADY)

    ran = trend("pr")

    assert ran.code == 2 and "each record changes what it measured" in ran.err


def test_cases_that_share_a_name_stay_apart_and_any_target_gets_a_file(repo, run, history):
    run("v2", {**STEADY, "id": "1"}, {**STEADY, "id": "2"}, target="../kit/release")

    [file] = history.glob("*.jsonl")
    assert json.loads(file.read_text().splitlines()[0])["names"] == {"1": "tags (1)", "2": "tags (2)"}


def counts(trend):
    """The passes and trials of the first case on each version, newest first."""
    runs = trend("show", "--json").json["agents"][0]["runs"]
    return [
        (each["passed"], each["total"]) for run in runs for each in run["cases"]["asks-first"]["assertions"].values()
    ]


def test_a_version_pools_its_results_and_counts_shared_trials_once(repo, trend, run, score):
    run("v2", case("FLAKY", (1, 1), (5, 8)))
    repo.commit()
    run("v3", case("STABLE_PASS", (1, 1), (1, 1)))
    score("v2", scored(6, 6))

    assert counts(trend) == [(11, 14), (1, 1)]


def test_results_that_disagree_all_count(trend, score):
    for number, passed in enumerate([1, 1, 0, 1]):
        score("v1", scored(passed, 1), scored(number, 3, "other"))

    assert counts(trend) == [(3, 4)]


def test_a_version_that_was_scored_every_night_does_not_hide_those_before_it(repo, trend, score, history):
    score("v1", scored(1, 1))
    score("v2", scored(0, 1))
    first, second = (history / "release.jsonl").read_text().splitlines(keepends=True)
    (history / "release.jsonl").write_text(first + second * 150)

    assert counts(trend) == [(0, 1), (1, 1)]


@pytest.mark.parametrize("other", [{"model": "haiku"}, {"content_hash": "rewritten"}])
def test_another_model_or_an_edited_case_is_neither_pooled_nor_a_fall(repo, trend, score, other):
    model, fields = other.get("model", "sonnet"), {"content_hash": other.get("content_hash", "c1")}
    score("v1", scored(8, 8))
    score("v2", scored(8, 8))
    score("v2", scored(0, 8, **fields), model=model)

    assert (counts(trend), trend("show", "--json").json["falls"]) == ([(0, 8), (8, 8)], [])


def test_a_lucky_pass_neither_clears_a_commit_nor_makes_a_second_fall(repo, trend, run):
    main, commits = result(repo), []
    lucky, caught = case("STABLE_PASS", (1, 1), (1, 1)), case("REGRESSION", (8, 8), (2, 8))
    for number, outcome in enumerate([lucky, caught, lucky, caught]):
        repo.write({SKILL: f"edit {number}"})
        run(
            f"edit {number}",
            outcome,
            base=main["base"],
            content=result(repo)["content"] | {"old": main["content"]["old"]},
        )
        commits.append(repo.commit())

    assert [fall["commits"] for fall in trend("show", "--json").json["falls"]] == [commits[:2]]


@pytest.mark.parametrize(("trials", "confirmed"), [(1, False), (8, True)])
def test_scores_confirm_a_fall_only_with_enough_trials(repo, trend, score, trials, confirmed):
    score("v1", scored(trials, trials))
    score("v2", scored(0, trials))
    commit = repo.commit()

    [fall] = trend("show", "--json").json["falls"]

    assert (fall["commits"], fall["confirmed"]) == ([commit], confirmed)
    assert ("too few trials" in trend("show").out) is not confirmed
