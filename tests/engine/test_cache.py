"""Nothing is paid for twice. Every claim here counts real starts of the agent."""

import os
import shutil

import pytest

from tests.support.agent import RECITE
from tests.support.release import CASES, SKILL, SUITE, break_it, reword_it, statuses


@pytest.fixture
def run(release, agent, cli):
    """Runs the comparison, and returns its result with the number of times that the agent started."""

    def run(*flags):
        before = len(agent.calls)
        result = cli("run", "release", "--json", *agent.flags(), *flags).json
        return result, len(agent.calls) - before

    return run


def entries(release):
    return sorted(release.path.glob(".eval-workspace/release/trial-cache/v1/trials/*/*.json"))


def test_repeating_a_command_is_free_and_gives_the_same_verdict(release, agent, run):
    break_it(release)
    first, paid = run()
    judged = len(agent.judged)

    second, paid_again = run()

    assert (paid_again, len(agent.judged)) == (0, judged)
    assert second["cases"] == first["cases"]
    assert second["runs"] == {"executed": 0, "reused": paid, "errored": 0}
    assert second["iteration_dir"].endswith("iteration-2")


def test_a_repeat_agrees_even_after_other_comparisons_added_trials(release, run):
    reword_it(release)
    first, _ = run()
    edited = release.read(SKILL)
    break_it(release)
    run()
    release.write({SKILL: edited})

    again, paid = run()

    assert (again["cases"], paid) == (first["cases"], 0)


def test_fresh_pays_again_and_its_trials_are_the_ones_that_a_repeat_replays(release, agent, run):
    mood = agent.folder / "mood"
    moody = agent.flags(f"test -e {mood} && echo no || {RECITE}")
    reword_it(release)
    assert run(*moody)[0]["verdict"] == "safe"
    mood.touch()

    fresh, paid = run(*moody, "--fresh")
    repeat, paid_again = run(*moody)

    assert (fresh["verdict"], repeat["verdict"]) == ("inconclusive", "inconclusive")
    assert paid >= 4
    assert paid_again == 0


def test_a_second_edit_does_not_screen_the_old_version_again(release, run):
    reword_it(release)
    run()
    release.replace(SKILL, "# Releasing", "# How to release")

    assert run()[1] == len(CASES)


def test_after_a_commit_the_last_edit_is_a_free_baseline(release, run):
    reword_it(release)
    run()
    release.commit()
    release.replace(SKILL, "# Releasing", "# How to release")

    assert run()[1] == len(CASES)


def test_another_comparisons_pairs_screen_but_do_not_convict(release, run):
    break_it(release)
    _, first = run()
    reword_it(release)

    result, second = run()

    assert result["verdict"] == "regressed"
    assert second == first - len(CASES), "all but the old version's screening runs are made again"


def test_a_version_that_mostly_crashed_does_not_lend_its_one_lucky_run(release, agent, run):
    release.commit({"skills/release/notes.md": "Makes this another base."})
    reword_it(release)
    on_new, lucky_run = "grep -q Releasing $EVAL_SKILL_DIR/SKILL.md", f"[ $(wc -l < {agent.folder}/calls.log) = 4 ]"
    flags = ["--case", "2", "--jobs", 1, *agent.flags(f"{on_new} && ! {lucky_run} && exit 1; {RECITE}")]
    first, _ = run(*flags)
    assert (first["verdict"], first["cases"][0]["assertions"][0]["new"]["total"]) == ("regressed", 1)

    assert run(*flags, "--base", "HEAD~1")[0]["verdict"] == "regressed"


def test_editing_an_assertion_only_regrades_that_assertion(release, agent, run):
    reword_it(release)
    run()
    judged = len(agent.judged)
    release.replace(SUITE, "says annotated tag", "says Make an")

    result, paid = run()

    assert (paid, result["verdict"]) == (0, "safe")
    assert [("says Make an" in each, "says Ask" in each) for each in agent.judged[judged:]] == [(True, False)] * 2


@pytest.mark.parametrize(
    ("change", "flags", "runs"),
    [
        (lambda repo: repo.write({"skills/release/notes.txt": "new"}), [], 2),
        (lambda repo: (repo.path / SKILL).chmod(0o755), [], 2),
        (lambda repo: repo.write({"skills/release/evals/in.txt": "other"}), [], 2),
        (lambda repo: repo.replace(SUITE, "Ship 2.0.", "Ship 3.0."), [], 2),
        (lambda repo: None, ["--model", "other"], 4),
        (lambda repo: None, ["--depth", "decide"], 4),
    ],
    ids=["staged file", "file mode", "fixture", "prompt", "model", "depth"],
)
def test_whatever_can_change_the_outcome_is_a_miss(release, run, change, flags, runs):
    release.commit({SUITE: [{**CASES[0], "files": ["evals/in.txt"]}, CASES[1]], "skills/release/evals/in.txt": "one"})
    reword_it(release)
    run()
    change(release)

    assert run(*flags)[1] == runs


@pytest.mark.parametrize("command", ['sh "$EVAL_PROJECT_DIR"/agent.sh; true', "${EVAL_PROJECT_DIR}/agent"])
def test_another_command_or_an_edit_to_its_script_is_a_miss(release, agent, run, command):
    release.write({"agent.sh": RECITE, "agent": RECITE})
    (release.path / "agent").chmod(0o755)
    reword_it(release)
    flags = agent.flags(command)
    run()
    assert (run(*flags)[1], run(*flags)[1]) == (4, 0)

    release.write({"agent.sh": f"{RECITE}; echo", "agent": f"{RECITE}; echo"})

    assert run(*flags)[1] == 4


def test_another_runner_is_a_miss(release, claude, run, cli):
    reword_it(release)
    run()

    assert cli("run", "release", "--dry-run", "--json").json["planned_runs"] == 4


@pytest.mark.parametrize(
    "damage", [b"", b'{"trial": {"ending": "fini', b"[]", b'{"trial": {"ending": 7}}', b"\xff\x00"]
)
def test_a_damaged_entry_is_a_miss(release, run, damage):
    reword_it(release)
    first, _ = run()
    entries(release)[0].write_bytes(damage)

    second, paid = run()

    assert (paid, statuses(second)) == (1, statuses(first))


def test_pruning_keeps_what_was_used_lately(release, run, cli):
    reword_it(release)
    run()
    os.utime(entries(release)[0].parent, (0, 0))

    assert cli("cache", "release", "--prune", "--json").json["removed"] == 1
    assert run()[1] == 1
    assert cli("cache", "release", "--prune", 0, "--json").json["trials"] == 0
    assert run()[1] == 4


def test_a_link_in_the_cache_is_neither_written_through_nor_pruned(release, agent, cli, tmp_path):
    release.write({tmp_path / "outside/project/thesis.txt": "mine", ".eval-workspace/release/trial-cache/v1/x": ""})
    (release.path / ".eval-workspace/release/trial-cache/v1/trials").symlink_to(tmp_path / "outside")
    reword_it(release)

    assert cli("cache", "release", "--prune", 0).code == cli("run", "release", *agent.flags()).code == 2
    assert [path.name for path in (tmp_path / "outside").rglob("*")] == ["project", "thesis.txt"]


def test_iteration_numbers_are_never_reused(release, run):
    reword_it(release)
    shutil.rmtree(run()[0]["iteration_dir"])

    assert run()[0]["iteration_dir"].endswith("iteration-2")


def test_a_trial_that_saw_nothing_is_not_read_like_one_of_an_earlier_release(release, agent, cli):
    reword_it(release)
    claims_nothing = agent.flags(""": >"$EVAL_TRACE_FILE"; echo Run the tests""")

    for _ in range(2):  # the second time from the cache
        assert [each["seen_by"] for each in cli("run", "--json", *claims_nothing).json["parts"]] == [0]
