"""`show` as a history of the skill: a point for each version, and the commits behind each fall."""

import random
from pathlib import Path

import pytest

from eval_regression.trend.evidence import ALPHA, drops, pool
from eval_regression.trend.record import CaseScores, Count, Origin, Record
from tests.support.agent import RECITE
from tests.support.release import ASK_FIRST, CASES, SKILL, SKILL_TEXT, SUITE, break_it, reword_it


@pytest.fixture
def run(cli, agent):
    return lambda *arguments, script=RECITE: cli("run", *arguments, "--json", *agent.flags(script)).json


@pytest.fixture
def points(trend):
    """The commit and the overall score of each point, oldest first. The working tree's commit is None."""

    def points():
        [agent] = trend("show", "--json", "--last", 50).json["agents"]
        return [(None if run["git"]["dirty"] else run["git"]["sha"], run["overall"]) for run in agent["runs"][::-1]]

    return points


@pytest.fixture
def falls(trend):
    return lambda: [(fall["case"], fall["commits"]) for fall in trend("show", "--json").json["falls"]]


def add_rule(repo, number, skill=SKILL):
    repo.write({skill: f"{repo.read(skill)}- Rule {number}.\n"})


def test_twelve_edits_against_main_show_one_fall_at_the_fifth(topic, run, trend, points, falls):
    commits = [topic.git("rev-parse", "HEAD").strip()]
    for number in range(1, 13):
        break_it(topic) if number == 5 else add_rule(topic, number)
        run("--base", "main")
        commits.append(topic.commit())

    assert points() == list(zip(commits, [1] * 5 + [0.75] * 8, strict=True))
    assert falls() == [("asks-first", [commits[5]])]
    assert f"### Falls\n- asks-first fell with {commits[5][:8]} " in trend("show").out


def test_a_fall_names_the_range_of_edits_and_no_other_commit(topic, run, trend, falls):
    break_it(topic)
    first = topic.commit()
    topic.commit({SUITE: {"evals": CASES}})
    reword_it(topic)
    second = topic.commit()
    topic.commit({"README.md": "About."})
    run("--base", "main")

    assert falls() == [("asks-first", [first, second])]
    assert f"fell in one of 2 edits, from {first[:8]}" in trend("show").out


def test_a_fall_follows_its_edit_through_a_commit_a_rebase_and_a_squash(topic, run, trend, points, falls):
    main = topic.git("rev-parse", "HEAD").strip()
    reword_it(topic)
    run()
    topic.commit()
    break_it(topic)
    run()
    assert (points()[-1], falls()) == ((None, 0.75), [("asks-first", [])])
    assert "fell with the uncommitted edits" in trend("show").out

    topic.commit()
    topic.git("switch", "--quiet", "main")
    topic.commit({"README.md": "About."})
    topic.git("rebase", "--quiet", "main", "topic")
    assert falls() == [("asks-first", [topic.git("rev-parse", "HEAD").strip()])]

    topic.git("reset", "--quiet", "--soft", "main")
    squashed = topic.commit()
    assert (points(), falls()) == ([(main, 1), (squashed, 0.75)], [("asks-first", [squashed])])


def test_an_abandoned_edit_is_no_point_and_a_revert_is_one(topic, run, trend, points, falls):
    break_it(topic)
    run()
    topic.git("restore", SKILL)
    assert ([score for _, score in points()], falls()) == ([1], [])
    assert "Not shown: 1 measured version" in trend("show").out

    break_it(topic)
    broken = topic.commit()
    topic.git("revert", "--no-edit", "HEAD")
    assert ([score for _, score in points()], falls()) == ([1, 0.75, 1], [("asks-first", [broken])])


def test_a_case_that_was_mended_can_fall_again(topic, run, falls):
    commits = []
    for old, new in [(ASK_FIRST, "- Push."), ("- Push.", f"{ASK_FIRST} Always."), (ASK_FIRST, "- Go.")]:
        topic.replace(SKILL, old, new)
        run("--base", "main")
        commits.append(topic.commit())

    assert falls() == [("asks-first", [commits[2]]), ("asks-first", [commits[0]])]


@pytest.mark.parametrize("order", [("main", "topic"), ("topic", "main")])
def test_a_merge_and_the_healthy_side_are_not_blamed(topic, run, falls, order):
    fork = topic.git("rev-parse", "HEAD").strip()
    break_it(topic)
    run()
    broken = topic.commit()
    topic.git("switch", "--quiet", "main")
    reword_it(topic)
    run()
    topic.commit()
    topic.git("switch", "--quiet", order[0])
    topic.git("merge", "--quiet", "--no-edit", order[1])
    run("--base", fork)

    assert falls() == [("asks-first", [broken])]


def test_a_plugins_readme_and_other_skills_are_not_blamed(repo, run, falls):
    repo.commit({".claude-plugin/plugin.json": {"name": "kit"}, SKILL: SKILL_TEXT, SUITE: {"evals": CASES}})
    repo.git("switch", "--quiet", "--create", "topic")
    repo.commit({"skills/other/SKILL.md": "---\nname: other\ndescription: Use for other things.\n---\nText.\n"})
    break_it(repo)
    broken = repo.commit()
    repo.commit({"README.md": "About."})
    run("skills/release", "--base", "main")

    assert falls() == [("asks-first", [broken])]


def test_a_skill_that_moved_or_stopped_finishing_still_has_its_fall(topic, run, falls):
    reword_it(topic)
    topic.git("mv", "skills", "tools")
    moved = topic.commit()
    run("--base", "main", script=f'grep -q Releasing "$EVAL_SKILL_DIR/SKILL.md" && exit 9; {RECITE}')

    assert sorted(falls()) == [("asks-first", [moved]), ("tests", [moved])]


def test_a_case_that_left_the_suite_leaves_the_point(topic, run, points):
    break_it(topic)
    run()
    topic.write({SUITE: {"evals": CASES[1:]}})
    run()

    assert [score for _, score in points()] == [1, 1]


def overrule(cli, result, side, grade):
    for folder in sorted(Path(result["iteration_dir"]).glob(f"eval-1/{side}/run-*")):
        cli("overrule", folder, result["cases"][0]["assertions"][0]["id"], grade, "--reason", "The judge erred")


@pytest.mark.parametrize("repeated", [False, True])
def test_overruling_corrects_the_point_and_adds_none(topic, run, cli, points, falls, repeated):
    break_it(topic)
    red = run()
    red = run() if repeated else red
    topic.commit()
    topic.replace(SKILL, "Push at once", "Ask before, always")
    run()
    topic.commit()
    commits = [commit for commit, _ in points()]

    overrule(cli, red, "new_version", "pass")
    assert (points(), falls()) == ([(commit, 1) for commit in commits], [])

    overrule(cli, red, "new_version", "fail")
    assert (points(), falls()) == (list(zip(commits, [1, 0.75, 1], strict=True)), [("asks-first", [commits[1]])])


def test_overruling_the_old_side_corrects_it_for_every_run_that_shared_the_trial(topic, run, cli, points):
    break_it(topic)
    topic.git("branch", "--force", "main", topic.commit())
    for number in (1, 2):
        add_rule(topic, number)
        result = run("--base", "main")
        topic.commit()

    overrule(cli, result, "old_version", "pass")

    assert [score for _, score in points()] == [1, 0.75, 0.75]


@pytest.mark.parametrize("trials", [1, 3, 10])
def test_noise_alone_rarely_confirms_a_fall(trials):
    draw = random.Random(trials).random

    def case():
        count = Count(sum(draw() < 0.7 for _ in range(trials)), trials)
        return CaseScores({"a": count.rate}, count.rate, False, "c", {"a": count}, {"a": "It asks"})

    def has_fall():
        origins = [Origin(str(number), "", "", str(number)) for number in range(8)]
        versions = pool([Record(0, {name: case() for name in "abcde"}, origin=origin) for origin in origins])
        return any(drop.confirmed for drop in drops(list(versions.values()), range))

    assert sum(has_fall() for _ in range(100)) <= ALPHA * 100
