"""Which target a word means, which suites come with it, and where its workspace goes."""

import pytest

from tests.support.release import CASES, SKILL_TEXT


def skill(folder, cases=CASES[1:]):
    return {f"{folder}/SKILL.md": SKILL_TEXT, **({f"{folder}/evals/evals.json": cases} if cases else {})}


def plugin(folder, name="kit"):
    return {f"{folder}/.claude-plugin/plugin.json".lstrip("/"): {"name": name, "version": "1.2.0"}}


@pytest.fixture
def run(agent, cli):
    return lambda *arguments: cli("run", *arguments, "--json", *agent.flags())


@pytest.mark.parametrize(
    ("folder", "files", "argument", "workspace"),
    [
        ("skills/ship", {}, "ship", ".eval-workspace/ship"),
        ("skills/ship", {}, "release", ".eval-workspace/ship"),
        ("skills/ship", {}, "skills/ship/SKILL.md", ".eval-workspace/ship"),
        (".claude/skills/ship", plugin(""), "ship", ".eval-workspace/ship"),
        ("my tools/ship it", {}, "my tools/ship it/", "my tools/ship it-workspace"),
        ("plugins/kit/skills/ship", plugin("plugins/kit"), "ship", "plugins/kit-workspace"),
        ("plugins/kit/ship", plugin("plugins/kit"), "ship", "plugins/kit-workspace"),
        ("skills/ship", plugin(""), "ship", ".eval-workspace/ship"),
        (".", {}, ".", ".eval-workspace/repo"),
    ],
)
def test_a_skill_is_found_and_its_workspace_stays_out_of_sight(repo, run, folder, files, argument, workspace):
    repo.commit({**skill(folder), **files})
    repo.replace(f"{folder}/SKILL.md", "# Release", "# Releasing")
    status = repo.git("status", "--porcelain")

    result = run(argument).json

    assert (result["verdict"], result["iteration_dir"]) == ("safe", str(repo.path / workspace / "iteration-1"))
    assert repo.git("status", "--porcelain") == status
    assert run(argument).json["runs"]["executed"] == 0


def test_no_argument_means_the_skill_here_or_the_one_that_changed(repo, run, monkeypatch):
    repo.commit({**skill("skills/a"), **skill("skills/b")})
    assert "name one, such as a, b" in run().err
    repo.replace("skills/b/SKILL.md", "# Release", "# B")
    assert run().json["target"] == "b"
    repo.replace("skills/a/SKILL.md", "# Release", "# A")
    assert [each["target"] for each in run().json["targets"]] == ["a", "b"]
    monkeypatch.chdir("skills/a/evals")
    assert run().json["target"] == "a"


def test_no_argument_in_a_plugin_means_the_one_edited_skill_and_so_shares_its_cache(repo, run):
    repo.commit({**plugin(""), **skill("skills/aa"), **skill("skills/zz")})
    repo.replace("skills/zz/SKILL.md", "# Release", "# Z")

    assert (run().json["target"], run("zz").json["runs"]["executed"]) == ("zz", 0)


def test_an_ambiguous_name_lists_the_paths(repo, run):
    repo.commit({**skill("plugins/x/skills/ship"), **skill("plugins/y/skills/ship")})

    assert "(plugins/x/skills/ship, plugins/y/skills/ship)" in run("ship").err


@pytest.mark.parametrize(
    ("edit", "cases"),
    [
        ("skills/aa/notes.txt", ["2", "aa/2"]),
        ("agents/helper.md", ["2"]),
    ],
)
def test_a_plugin_brings_its_own_suite_and_those_that_the_edit_can_affect(repo, cli, edit, cases):
    files = {**plugin("plugins/kit"), **skill("plugins/kit/skills/aa"), **skill("plugins/kit/skills/zz")}
    repo.commit({**files, "plugins/kit/evals/evals.json": CASES[1:]})
    repo.write({f"plugins/kit/{edit}": "new"})

    result = cli("run", "kit", "--json", "--command", 'cat "$EVAL_SKILL_DIR"/skills/aa/SKILL.md').json

    assert [case["id"] for case in result["cases"]] == cases
    assert (result["verdict"], result["version"]["new"]) == ("safe", "v1.2.0 (working tree)")


@pytest.mark.parametrize(
    ("mention", "flags", "runs"),
    [("Read ../aa/notes.txt.", [], 2), ("Call kit:aa.", [], 1), ("Call kit:aa.", ["--wide"], 2)],
)
def test_a_skill_that_points_at_the_edited_one_is_affected(repo, cli, mention, flags, runs):
    repo.commit({**plugin(""), **skill("skills/aa"), **skill("skills/zz"), "skills/zz/steps.md": mention})
    repo.write({"skills/aa/notes.txt": "new"})

    assert cli("run", ".", "--dry-run", "--json", "--command", "true", *flags).json["cases"] == runs


def test_a_skill_is_staged_with_its_plugin_and_falls_back_on_its_suite(repo, cli):
    files = {**plugin("plugins/kit"), **skill("plugins/kit/skills/a", None), "plugins/kit/evals/evals.json": CASES[1:]}
    repo.commit({**files, "plugins/kit/common.md": "Run the tests", "plugins/kit/skills/a/more.md": "Read common.md"})
    repo.write({"plugins/kit/common.md": "Skip them"})

    assert cli("run", "a", "--no-confirm", "--command", 'cat "$EVAL_SKILL_DIR/../../common.md"').code == 1


def test_a_workspace_of_the_users_own_keeps_its_files_visible_and_its_numbers(repo, run):
    repo.commit(skill("ship"))
    repo.write({"ship-workspace/iteration-7/notes.md": "mine", "ship/more.md": "edit"})
    status = repo.git("status", "--porcelain", "--untracked-files=all")

    assert run("ship").json["iteration_dir"].endswith("iteration-8")
    assert repo.git("status", "--porcelain", "--untracked-files=all") == status


@pytest.mark.parametrize("name", ["../../../escape", "/tmp/escape", "a/b", "CON", "é" * 300, "."])
def test_a_case_id_cannot_leave_the_iteration(repo, run, name):
    repo.commit(skill("ship", [{**CASES[1], "id": name}, {**CASES[1], "id": "a-b"}]))
    repo.write({"ship/more.md": "edit"})

    result = run("ship").json

    assert result["cases"][0]["id"] == name
    assert len(list(repo.path.glob("ship-workspace/iteration-1/eval-*/new_version/grading.json"))) == 2


def test_no_argument_still_shows_a_siblings_lost_suite_and_compares_models_on_the_whole_plugin(repo, run):
    repo.commit({**plugin(""), **skill("skills/aa"), **skill("skills/zz", CASES)})
    repo.write({"skills/aa/notes.txt": "new", "skills/zz/evals/evals.json": CASES[1:]})

    assert [change["kind"] for change in run().json["suite_changes"]] == ["case-removed"]
    assert run("--old-model", "a", "--model", "b", "--dry-run").json["cases"] == 2
