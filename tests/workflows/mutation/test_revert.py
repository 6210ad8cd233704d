import pytest

from tests.support.model import follow_steps
from tests.support.release import ASK_FIRST, CASES, SKILL, SKILL_TEXT, SUITE

BEFORE_THE_FIX = SKILL_TEXT.replace(ASK_FIRST + "\n", "")


@pytest.fixture
def fix(repo):
    """The commit that taught the skill to ask, and added the case for it."""
    repo.commit({SKILL: BEFORE_THE_FIX, SUITE: {"evals": CASES[1:]}})
    return repo.commit({SKILL: SKILL_TEXT, SUITE: {"evals": CASES}}, "Ask <b>first</b> | always")


def test_a_caught_revert_prints_the_proof_for_a_pull_request(repo, fix, agent, cli):
    repo.replace(SKILL, ASK_FIRST, f"{ASK_FIRST}\n- Sign the tag.")  # `git revert` would call this a conflict
    status = repo.git("status", "--porcelain")

    ran = cli("mutate", "--revert", fix, *agent.flags())

    assert ran.code == 0
    assert ran.out.startswith(f"### Caught: the evals of release fail without {fix[:7]}\n")
    assert r'"Ask \<b\>first\</b\> \| always"' in ran.out
    assert "| asks-first | says Ask before | PASS " in ran.out
    assert f"\n-{ASK_FIRST}\n - Sign the tag.\n" in ran.out
    assert repo.read(".eval-workspace/release/iteration-1/mutation-report.md") == ran.out
    assert repo.git("status", "--porcelain") == status


def test_a_case_that_does_not_notice_exits_1(fix, agent, cli):
    ran = cli("mutate", "--revert", fix, "--case", "tests", "--json", *agent.flags())

    assert (ran.code, ran.json["revert"]["caught"], set(agent.calls)) == (1, False, {"2"})
    assert ran.json["mutants"] == [{"file": SKILL, "start": 9, "end": 9, "status": "survived", "killed_by": None}]


@pytest.mark.parametrize("script", ["exit 1", "echo annotated tag"], ids=["errors", "fails with the fix"])
def test_a_case_that_could_not_have_noticed_is_inconclusive(fix, agent, cli, script):
    ran = cli("mutate", "--revert", fix, "--case", 1, *agent.flags(script))

    assert ran.code == 3
    assert ran.out.startswith("### Inconclusive")


def test_it_runs_in_steps(fix, cli):
    ran, _ = follow_steps(cli, "mutate", "--revert", fix, "--case", 1, "--steps", "--runner", "subagents")

    assert (ran.code, ran.json["revert"]["caught_by"]) == (0, ["1"])


def test_a_merge_is_undone_whole_even_after_the_skill_has_moved(repo, agent, cli):
    repo.commit({SKILL: BEFORE_THE_FIX, SUITE: {"evals": CASES}})
    repo.git("switch", "--create", "fix")
    repo.commit({SKILL: SKILL_TEXT, "skills/release/notes.md": "Why we ask."})
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "--no-edit", "fix")
    repo.git("mv", "skills", "tools")
    repo.commit()

    ran = cli("mutate", "tools/release", "--revert", "HEAD~", "--case", 1, *agent.flags())

    assert ran.code == 0
    assert "a merge, with all that it brought in" in ran.out
    assert "-Why we ask." in ran.out


def test_a_fix_from_before_the_skill_joined_a_plugin_is_undone(repo, fix, agent, cli):
    repo.commit({".claude-plugin/plugin.json": {"name": "kit"}})

    assert cli("mutate", "release", "--revert", fix, "--case", 1, *agent.flags()).code == 0


def test_the_bookkeeping_that_came_with_a_fix_is_no_conflict(repo, agent, cli):
    def release(number, text):
        return {
            SKILL: text.replace("name: release\n", f"name: release\nversion: 1.{number}\n"),
            ".claude-plugin/plugin.json": {"name": "kit", "version": f"1.{number}"},
            "skills/notes/SKILL.md": f"Take {number} notes.",
            "CHANGELOG.md": f"Now at 1.{number}",
            "hooks/index.txt": f"release 1.{number}",
        }

    repo.commit({**release(0, BEFORE_THE_FIX), SUITE: {"evals": CASES}})
    fix = repo.commit(release(1, SKILL_TEXT))
    repo.commit(release(2, SKILL_TEXT))

    ran = cli("mutate", "release", "--revert", fix, "--case", 1, "--json", *agent.flags())

    assert (ran.code, [each["file"] for each in ran.json["mutants"]]) == (0, [SKILL])
    assert ran.json["notes"] == ["hooks/index.txt was left as it is, because it has changed since."]


def test_a_fix_that_deleted_a_line_gets_it_back_in_its_place(repo, agent, cli):
    repo.commit({SKILL: SKILL_TEXT.replace(ASK_FIRST, f"{ASK_FIRST}\n- Force it."), SUITE: {"evals": CASES}})
    fix = repo.commit({SKILL: SKILL_TEXT})
    repo.replace(SKILL, "Make an annotated tag", "Then make an annotated tag")

    ran = cli("mutate", "--revert", fix, *agent.flags())

    assert ran.code == 1
    assert f"\n {ASK_FIRST}\n+- Force it.\n - Then make" in ran.out


@pytest.mark.parametrize(
    ("later", "ref", "message"),
    [
        ({SKILL: SKILL_TEXT.replace("you push", "any push")}, "HEAD~", "its change at line 9 has been edited again"),
        ({SKILL: BEFORE_THE_FIX}, "HEAD~", "the working tree does not have the changes"),
        ({"README.md": "Hello."}, "HEAD", "changes nothing that the agent gets from release"),
        ({SUITE: {"evals": CASES[:1]}}, "HEAD", "changes only the evals of release"),
        ({}, "HEAD~2", "is the first commit"),
        ({}, "nonsense", "is not a commit"),
    ],
)
def test_a_commit_that_cannot_be_undone_says_why(repo, fix, agent, cli, later, ref, message):
    repo.commit(later)

    ran = cli("mutate", "release", "--revert", ref, *agent.flags())

    assert (ran.code, agent.calls) == (2, [])
    assert message in ran.err


def test_in_a_plugin_neither_another_skills_fix_nor_the_skills_birth_will_do(repo, agent, cli):
    repo.commit({".claude-plugin/plugin.json": {"name": "kit"}, "skills/notes/SKILL.md": "Take notes."})
    repo.commit({SKILL: SKILL_TEXT, SUITE: {"evals": CASES}})
    repo.commit({"skills/notes/SKILL.md": "Take short notes."})

    assert (
        "changes nothing that the agent gets from release"
        in cli("mutate", "release", "--revert", "HEAD", *agent.flags()).err
    )
    assert "added release" in cli("mutate", "release", "--revert", "HEAD~", *agent.flags()).err
