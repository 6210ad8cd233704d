import pytest

from tests.support.release import CASES, SKILL, SKILL_TEXT, break_it, reword_it

SUITE = {"evals": CASES}


def paths(ran, key="targets"):
    return [target["path"] for target in ran.json[key]]


def test_only_changed_targets_with_evals_enter_the_matrix(release, cli):
    base = release.commit({"skills/idle/SKILL.md": SKILL_TEXT, "skills/idle/evals/evals.json": SUITE})
    break_it(release)
    release.commit({"skills/bare/SKILL.md": SKILL_TEXT})

    assert cli("changed", "--base", base, "--json").json == {
        "format": 1,
        "base": base,
        "targets": [{"name": "release", "path": "skills/release", "reasons": [SKILL]}],
        "without_evals": [{"name": "bare", "path": "skills/bare", "reasons": ["skills/bare/SKILL.md"]}],
        "unreached": [],
    }
    ran = cli("changed", "--base", base)
    assert (ran.code, ran.out, ran.err) == (0, "skills/release\n", "skills/bare is affected too, but has no evals.\n")


def test_what_main_gained_meanwhile_is_no_part_of_the_change(release, cli):
    release.git("branch", "edit")
    reword_it(release)
    release.commit()
    release.git("switch", "--quiet", "edit")

    assert paths(cli("changed", "--base", "main", "--json")) == []


def test_a_plugin_is_split_by_skill_unless_it_has_evals_of_its_own(repo, cli):
    repo.write({".claude-plugin/plugin.json": {"name": "kit"}})
    for name in ("alpha", "omega"):
        repo.commit({f"skills/{name}/SKILL.md": f"Do {name}.", f"skills/{name}/evals/evals.json": SUITE})

    repo.write({"skills/alpha/SKILL.md": "Do more."})
    assert paths(cli("changed", "--json")) == ["skills/alpha"]
    repo.write({"agents/helper.md": "Shared by both."})
    assert paths(cli("changed", "--json")) == ["skills/alpha"]
    assert paths(cli("changed", "--json", "--wide")) == ["skills/alpha", "skills/omega"]
    repo.write({"evals/evals.json": SUITE})
    assert paths(cli("changed", "--json")) == ["."]


def test_in_ci_a_list_that_must_be_empty_is_refused(release, cli, monkeypatch):
    monkeypatch.setenv("CI", "true")

    ran = cli("changed", "--json")

    assert (ran.code, "pass --base origin/main" in ran.err) == (2, True)


def test_a_base_that_is_unknown_or_unrelated_is_named(release, cli):
    release.git("switch", "--quiet", "--orphan", "pages")
    release.commit()

    assert "'mian' is not a commit" in cli("changed", "--base", "mian").err
    assert "share no history" in cli("changed", "--base", "main").err


@pytest.mark.parametrize("plugin", [False, True])
@pytest.mark.parametrize("command", [["rm", SKILL], ["mv", SKILL, "skills/release/skill.md"]])
def test_a_skill_that_is_gone_while_its_evals_remain_fails_every_gate(release, cli, plugin, command):
    if plugin:
        release.commit({".claude-plugin/plugin.json": {"name": "kit"}, "skills/other/SKILL.md": SKILL_TEXT})
    release.git(*command)

    listed, diff = cli("changed", "--json"), cli("corpus", "diff", "--json")

    assert (listed.code, "skills/release, which is no longer a skill" in listed.err) == (2, True)
    assert (diff.code, [each["kind"] for each in diff.json["changes"]]) == (1, ["suite-detached"])
    assert [each["kind"] for each in cli("corpus", "check", "--json").json["problems"]] == ["suite-detached"]


def test_the_evals_of_a_removed_skill_may_stay_once_they_are_retired(release, cli):
    release.git("rm", SKILL)
    cli("corpus", "retire", "skills/release", "--reason", "Dropped", "--replacement", "none")

    assert (cli("changed").code, cli("corpus", "diff").code) == (0, 0)
