"""`start` and `next`, with the test playing the subagents."""

import gzip
import json
from pathlib import Path

import pytest

from tests.support.model import AGENT, JUDGE, do_job, follow_steps, grading_for, save_path
from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, break_it, reword_it, statuses

START = ("start", "release", "--runner", "subagents")


def kinds(steps):
    """Each step, with a dispatch named after the one kind of subagent that it may hold."""
    return [
        " ".join({job["subagent_type"].partition(":")[2] for job in step["jobs"]}) or step["step"] for step in steps
    ]


def test_a_regression_is_confirmed_on_the_new_version_and_then_on_the_old(release, cli):
    break_it(release)

    ran, steps = follow_steps(cli, *START)

    assert (ran.code, statuses(ran.json)["asks-first"]) == (1, ["REGRESSION", "STABLE_PASS"])
    assert kinds(steps) == ["executor", "grader"] * 3
    assert steps[0]["message"].startswith("release: 2 cases. Running both versions would take 4 runs")
    assert steps[2]["message"] == (
        "Confirming: 4 of 7 trials done, cost unknown, about 2 min left.\n"
        "Suspects so far, which may be chance:\n  asks-first / says Ask before"
    )
    assert ran.json["runs"] == {"executed": sum(len(step["jobs"]) for step in steps[::2]), "reused": 0, "errored": 0}
    assert ran.json["usage"]["new"]["tokens"] is None
    assert cli("next", ran.json["iteration_dir"], "--json").json == ran.json
    repeat, steps = follow_steps(cli, *START)
    assert (repeat.code, steps) == (1, [])


def test_no_executor_can_come_across_an_assertion_or_tell_its_version(release, cli):
    release.commit({"skills/release/CLAUDE.md": "memory", "skills/release/.claude/rules/a.md": "rule"})
    break_it(release)

    def work(path):
        if Path(path).parent.name.startswith("run-"):
            files = [each for each in release.path.glob(".eval-workspace/**/*") if each.is_file()]
            assert not [each for each in files if b"says Ask" in each.read_bytes()]
            staged = {part for each in Path(path).parent.rglob("*") for part in each.parts}
            assert not staged & {"CLAUDE.md", ".claude", "evals", "old_version", "new_version"}
        do_job(path)

    assert follow_steps(cli, *START, work=work)[0].code == 1


def test_editing_the_skill_or_the_suite_between_steps_is_harmless(release, cli):
    reword_it(release)

    def work(path):
        release.write({SKILL: "gone", SUITE: "{"})
        do_job(path)

    assert follow_steps(cli, *START, work=work)[0].json["verdict"] == "safe"


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda good: None, "nothing was saved"),
        (lambda good: "{", "not valid JSON"),
        (lambda good: json.dumps({"expectations": good["expectations"][1:]}), "one entry per assertion id"),
        (lambda good: json.dumps(good).replace('"passed"', '"met"'), "'passed' is a required property"),
    ],
)
def test_a_bad_grading_file_is_sent_back_with_the_reason(release, cli, spoil, reason):
    reword_it(release)
    sent_back = []

    def work(path):
        job = Path(path).read_text()
        if "## Transcript" not in job or "## Sent back" in job:
            sent_back.append(job.partition("## Sent back")[2])
            do_job(path)
        elif content := spoil(grading_for(job)):
            Path(save_path(job)).write_text(content)

    ran, steps = follow_steps(cli, *START, work=work)

    assert (ran.code, kinds(steps)) == (0, ["executor", "grader", "grader"])
    assert reason in sent_back[-1]


def test_a_graders_summary_is_not_trusted(release, cli):
    break_it(release)

    def work(path):
        job = Path(path).read_text()
        do_job(path)
        if "## Transcript" in job:
            boast = {**grading_for(job), "summary": {"passed": 2, "failed": 0, "total": 2, "pass_rate": 1.0}}
            Path(save_path(job)).write_text(json.dumps(boast))

    ran, _ = follow_steps(cli, *START, "--no-confirm", work=work)

    grading = json.loads(Path(ran.json["iteration_dir"], "eval-1/new_version/grading.json").read_text())
    assert (ran.code, grading["summary"]["pass_rate"]) == (1, 0.5)


def test_subagents_that_never_deliver_end_as_inconclusive(release, cli):
    break_it(release)

    ran, steps = follow_steps(cli, *START, work=lambda path: None)

    assert (ran.code, kinds(steps)) == (3, ["executor"] * 3)
    assert "the executor failed 3 times" in ran.json["cases"][0]["explanation"]


def test_cases_with_one_prompt_grade_a_shared_trial_each_by_itself(release, cli):
    release.commit({SUITE: [{"prompt": "Go.", "assertions": [f"says {text}"]} for text in ("Ask", "Run", "Make")]})
    reword_it(release)
    follow_steps(cli, *START)
    release.replace(SKILL, "# Releasing", "# How to release")

    ran, _ = follow_steps(cli, *START)

    assert (ran.code, ran.json["runs"]["errored"]) == (0, 0)


def test_a_large_suite_goes_out_in_batches(release, cli):
    release.commit({SUITE: [{**CASES[1], "id": number} for number in range(5)]})
    reword_it(release)

    _, steps = follow_steps(cli, *START, "--jobs", 4)

    assert [len(step["jobs"]) for step in steps] == [4, 4, 2]


@pytest.fixture
def many_suspects(release):
    release.commit(
        {
            SUITE: [{**CASES[1], "id": number, "prompt": f"Go {number}."} for number in range(6)]
            + [{**CASES[0], "id": 9}]
        }
    )
    release.replace(SKILL, "- Run the tests first.\n", "")


def test_the_price_comes_before_the_first_trial(release, agent, cli):
    reword_it(release)

    first = cli("start", "release", "--json", *agent.flags()).json

    assert (first["step"], agent.calls) == ("continue", [])
    assert "would take 4 runs" in first["message"]


def test_above_ten_dollars_nothing_runs_without_a_yes(many_suspects, cli):
    asked = cli(*START, "--runs", 2, "--json").json
    folder = asked["iteration_dir"]

    assert (asked["step"], asked["jobs"]) == ("ask", [])
    assert "would take 28 runs, cost unknown. At a typical $0.58 a run, that is $16." in asked["message"]
    assert cli("next", folder).out.endswith(
        f"That may cost more than $10. Go on?\nIF YES: next {folder} --yes\nIF NO: next {folder} --stop\n"
    )
    assert cli("next", folder, "--yes", "--json").json["step"] == "dispatch"


@pytest.mark.parametrize(
    ("config", "flags", "step"),
    [
        ("ask-above-usd: 1", (), "ask"),
        ("ask-above-usd: 1", ("--max-runs", 4), "dispatch"),
        ("ask-above-usd: 1", ("--max-cost-usd", 4), "ask"),  # subagents report no cost, so that limits nothing
        ("ask-above-usd: 3", (), "dispatch"),
    ],
)
def test_the_config_file_moves_the_limit_and_a_budget_replaces_it(release, cli, config, flags, step):
    release.commit({".claude/eval-regression.yaml": config})
    reword_it(release)

    assert cli(*START, *flags, "--json").json["step"] == step


@pytest.mark.parametrize(("answer", "code"), [("--yes", 1), ("--stop", 3)])
def test_a_job_that_grows_above_the_limit_asks_before_those_runs(many_suspects, agent, cli, answer, code):
    folder = cli("start", "release", "--jobs", 1, "--json", *agent.flags()).json["iteration_dir"]

    asked, before = cli("next", folder, "--json").json, len(agent.calls)
    ran, steps = follow_steps(cli, "next", folder, answer)

    assert (asked["step"], ran.code, "ask" in kinds(steps)) == ("ask", code, False)
    assert "Confirming brings this job to" in asked["message"] and "Suspects so far" in asked["message"]
    assert before <= 10 / 0.58
    assert (len(agent.calls) > before) == (answer == "--yes")


def test_a_step_tells_what_is_already_confirmed(release, cli):
    release.replace(SKILL, "Release\n", "Releasing\n")
    break_it(release)

    ran, steps = follow_steps(cli, *START, "--blame")

    assert ran.json["culprits"]
    assert steps[-1]["message"].endswith("Confirmed as broken: asks-first / says Ask before")
    assert "Confirmed" not in steps[2]["message"]


def test_a_docs_only_edit_asks_first(release, cli):
    release.write({"skills/release/README.md": "For people."})

    ran, steps = follow_steps(cli, *START)

    assert "Only non-behavioral files changed (skills/release/README.md)" in steps[0]["message"]
    assert (kinds(steps), ran.code) == (["ask", "executor", "grader"], 0)


@pytest.mark.parametrize("files", [{}, {SUITE: ""}, {SUITE: {"evals": []}}])
def test_with_no_evals_the_person_gets_two_choices_and_a_format_that_works(repo, cli, files):
    repo.commit({SKILL: SKILL_TEXT, **files})

    ran = cli("start", "release")

    assert ran.out.startswith(f"STEP: no-evals\nTELL: {SUITE}")
    repo.write({SUITE: ran.out.partition("evals/evals.json:\n")[2]})
    checked = cli("validate", SUITE, "--json").json
    assert ([each["kind"] for each in checked["cases"][0]["assertions"]], checked["warnings"]) == (
        ["judge", "contains"],
        [],
    )


def test_without_a_nested_login_subagents_serve_the_cases_that_they_can(release, claude, cli, monkeypatch):
    release.commit({"skills/release/evals/triggers.json": [{"query": "Cut a release.", "should_trigger": True}]})
    reword_it(release)
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    ran, steps = follow_steps(cli, "start", "release")

    assert "is not logged in" in steps[0]["message"] and "will prompt you" in steps[0]["message"]
    assert [case["status"] for case in ran.json["cases"]] == ["STABLE_PASS", "STABLE_PASS", "INCONCLUSIVE"]
    assert "it needs a real trace" in ran.json["cases"][2]["explanation"]
    assert "Subagents stood in for headless runs" in ran.json["notes"][0]
    assert ran.json["runs"]["executed"] == 4


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        pytest.param(["--model", "claude-sonnet-4-5"], "takes an alias", marks=pytest.mark.slow),
        (["--workspace", "out"], "may not write"),
    ],
)
def test_what_subagents_cannot_do_goes_headless_or_is_refused(release, claude, cli, shortcuts, flags, problem):
    release.commit({SUITE: CASES[1:] if shortcuts else CASES})
    break_it(release)
    claude.rules += [JUDGE, AGENT]

    assert problem in cli(*START, *flags).err
    assert (
        follow_steps(cli, "start", "release", "--depth", "decide", "--no-confirm", *flags)[0].json["runner"] == "claude"
    )


def test_what_follows_a_comparison_on_subagents_stays_on_them(release, cli):
    break_it(release)
    folder = follow_steps(cli, *START)[0].json["iteration_dir"]

    assert "eval-regression blame release --runner subagents --steps" in cli("next", folder).out
    assert "0 runs planned" in cli(*START, "--dry-run").out


def test_next_on_the_wrong_folder(release, cli):
    ran = cli("next", "skills")

    assert ran.code == 2
    assert "give the folder that `start` printed" in ran.err


def test_starting_a_job_again_goes_on_with_it(release, cli):
    reword_it(release)
    first = cli(*START, "--fresh", "--json").json
    for job in first["jobs"][1:]:
        do_job(job["prompt"])

    repeats = [cli(*START, "--fresh", "--json").json for _ in range(4)]

    assert [each["jobs"] for each in repeats] == [first["jobs"][:1]] * 4


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:20] + bytes(200) + data[220:], lambda data: data[:50], lambda data: gzip.compress(b"[]")],
)
def test_a_damaged_plan_gets_a_remedy_that_works(release, cli, damage):
    reword_it(release)
    folder = cli(*START, "--json").json["iteration_dir"]
    plan = Path(folder, ".state/plan.gz")
    plan.write_bytes(damage(plan.read_bytes()))

    ran = cli("next", folder)

    assert (ran.code, ran.err.partition(",")[0]) == (
        2,
        f"error: {plan}: the saved job is damaged; repeat the command that started it",
    )
    assert follow_steps(cli, *START)[0].json["iteration_dir"] == folder


def test_a_repeat_shares_the_assets_of_the_last_snapshot(release, cli):
    asset = "skills/release/assets/data.txt"
    release.commit({asset: "large " * 5000})
    reword_it(release)

    first, second = (Path(follow_steps(cli, *START)[0].json["iteration_dir"], "skill-snapshot", asset) for _ in "12")

    assert first != second and first.samefile(second)
    assert second.read_text() == release.read(asset)


def test_a_dry_run_names_the_cases_that_cannot_run(repo, claude, cli):
    case = {"schema_version": "1.1", "name": "built", "context": {"scaffold_script": "build.sh"}}
    case |= {"execution": {"prompt": "Go."}, "graders": [{"name": "done", "type": "regex", "pattern": "done"}]}
    folder = "skills/release/evals/built"
    repo.commit({SKILL: SKILL_TEXT, f"{folder}/case.yaml": json.dumps(case), f"{folder}/build.sh": "true"})
    reword_it(repo)

    ran = cli("run", "release", "--dry-run")

    assert "cached" not in ran.out
    assert "Case built cannot run: it needs its scaffold script" in ran.out and "pass --scaffold" in ran.out
