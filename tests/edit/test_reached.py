"""An edit runs what it can reach, and nothing else."""

import posixpath
import random

import pytest

from eval_regression.edit.changes import reach_digest
from eval_regression.selection.choices import Choices, resolve_target
from eval_regression.suite.model import Case
from tests.support.agent import RECITE
from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, break_it, reword_it

MANIFEST = {".claude-plugin/plugin.json": {"name": "kit", "version": "1"}}
TONE = "skills/_shared/tone.md"


def selected(cli, *flags):
    return {each["name"]: each["reasons"] for each in cli("changed", "--json", *flags).json["targets"]}


def test_a_file_that_nothing_names_selects_nothing_and_spoils_no_cache(release, agent, cli):
    release.commit({**MANIFEST, "README.md": "See skills/release.", "testing/release/evals/evals.json": CASES})
    reword_it(release)
    cli("run", *agent.flags())
    release.write({"README.md": "New.", ".claude-plugin/plugin.json": {"name": "kit", "version": "2"}})

    assert "0 run" in (again := cli("run", *agent.flags()).out)
    assert "No instructions point at .claude-plugin/plugin.json, README.md." in again
    release.write({SKILL: SKILL_TEXT, "testing/release/evals/evals.json": CASES[1:]})
    assert selected(cli) == {}


def test_a_named_file_outside_the_skill_is_staged_from_each_version(release, agent, cli):
    guide = {"skills/release/references/guide.md": "Read ../../_shared/tone.md."}
    release.commit({**guide, TONE: "Run the tests", SUITE: CASES[1:]})
    release.write({TONE: "Relax."})

    assert selected(cli) == {"release": [f"{TONE}, named by references/guide.md"]}
    assert cli("run", *agent.flags('cat "$EVAL_SKILL_DIR/../_shared/tone.md"')).code == 1


def test_the_config_file_adds_what_we_cannot_see(release, cli):
    release.commit({"data/rates.csv": "1", ".claude/eval-regression.yaml": "reach: [data/]"})
    release.write({"data/rates.csv": "2"})

    assert list(selected(cli)) == ["release"]


def test_a_trace_that_reads_beyond_the_reach_widens_it(release, agent, cli):
    release.commit({**MANIFEST, "data/hidden.txt": "Run the tests", SUITE: CASES[1:]})
    file = "$EVAL_SKILL_DIR/../../data/hidden.txt"
    trace = f"""'{{"tool_calls": [{{"name": "Read", "input": {{"file_path": "'{file}'"}}}}]}}'"""
    flags = ["--json", *agent.flags(f"echo {trace} >$EVAL_TRACE_FILE; cat {file}")]
    reword_it(release)
    cli("run", "release", *flags)
    assert cli("run", "release", *flags).json["runs"]["executed"] == 0

    release.commit()
    release.write({"data/hidden.txt": "Relax."})

    assert list(selected(cli)) == ["release"]
    assert cli("run", "release", *flags).json["verdict"] == "regressed"


def test_a_new_description_selects_the_trigger_cases_of_its_neighbours(release, cli):
    neighbour = {
        "skills/ship/SKILL.md": SKILL_TEXT,
        "skills/ship/evals/evals.json": [{"query": "Ship.", "should_trigger": True}],
    }
    release.commit({**MANIFEST, **neighbour})
    reword_it(release)
    assert list(selected(cli)) == ["release"]

    release.replace(SKILL, "cut a release", "do anything")
    assert list(selected(cli)) == ["release", "ship"]


def test_the_summary_names_a_reference_that_the_edit_left_dangling(release, agent, cli):
    release.commit({SKILL: f"{SKILL_TEXT}See references/tags.md.\n", "skills/release/references/tags.md": "Sign."})
    (release.path / "skills/release/references/tags.md").unlink()

    assert f"{SKILL}:11: it refers to references/tags.md, which does not exist" in cli("run", *agent.flags()).out


def test_three_dots_leave_out_what_main_has_gained(release, agent, cli):
    break_it(release)
    release.commit()
    release.git("branch", "edit")
    release.commit({SKILL: SKILL_TEXT})
    release.git("switch", "--quiet", "edit")
    reword_it(release)

    assert cli("run", "--base", "main...", *agent.flags()).code == 0
    assert "pass --base main..." in cli("run", "--base", "main", *agent.flags()).out


def test_a_blobless_clone_fetches_once(repo, cli, tmp_path, monkeypatch):
    skills = {f"skills/s{n}/SKILL.md": f"{SKILL_TEXT}{n}" for n in range(5)}
    repo.commit({**skills, **{f"skills/s{n}/evals/evals.json": CASES for n in range(5)}})
    repo.commit({path: f"{text}!" for path, text in skills.items()})
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--quiet", "--filter=blob:none", repo.path.as_uri(), str(tmp_path / "clone"))
    monkeypatch.chdir(tmp_path / "clone")
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))

    assert len(cli("changed", "--base", "HEAD~", "--json").json["targets"]) == 5
    assert (tmp_path / "trace").read_text().count("built-in: git fetch") == 1


def test_a_flat_skill_that_became_a_folder_keeps_its_baseline(repo, agent, cli):
    repo.commit({"skills/release.md": SKILL_TEXT})
    (repo.path / "skills/release.md").unlink()
    repo.write({SKILL: SKILL_TEXT, SUITE: CASES})
    break_it(repo)

    assert cli("run", "release", *agent.flags(RECITE)).code == 1


def generated_plugin(rng):
    """The files, and for each those that an agent would go on to read."""
    skills = [f"kit/skills/s{n}/SKILL.md" for n in range(4)]
    folders = ["kit/shared", "kit/data/deep", "notes", *(f"kit/skills/s{n}/references" for n in range(4))]
    paths = [*skills, *(f"{rng.choice(folders)}/file{n}.md" for n in range(10))]
    links = {path: rng.sample(paths, rng.choice([0, 0, 1, 2])) for path in paths}

    def mention(source, path):
        near = posixpath.relpath(path, posixpath.dirname(source))
        forms = [f"Read {near}.", f"See [this]({near}).", f"Run `cat {near}`"]
        forms += [f"Open ${{CLAUDE_PLUGIN_ROOT}}/{path[4:]}"] * (path.startswith("kit/") and source.startswith("kit/"))
        forms += [f"Use the {path.split('/')[-2]} skill."] * (path in skills and source.startswith("kit/"))
        return rng.choice(forms)

    files = {path: "\n".join(["Text.", *(mention(path, each) for each in links[path]), ""]) for path in paths}
    return {**files, "kit/.claude-plugin/plugin.json": {"name": "kit"}}, links


@pytest.mark.parametrize("seed", range(12))
def test_whatever_an_agent_could_read_is_given_to_the_skill_and_misses_its_cache(repo, seed):
    files, links = generated_plugin(rng := random.Random(seed))
    repo.commit(files)
    edited = rng.sample(sorted(links), 3)
    for path in edited:
        repo.write({path: f"{files[path]}More.\n"})
        with Choices(wide=True).open_edit() as edit:
            for name in (f"s{n}" for n in range(4)):
                read = [f"kit/skills/{name}/SKILL.md"]
                for each in read:
                    read += [link for link in links[each] if link not in read]
                target, case = resolve_target(edit.now, repo.path, name), Case("1", "1", "", (), skill=f"skills/{name}")
                old, new = (reach_digest(version, case) for version in edit.versions(target))
                assert path not in read or (target in edit.targets and old != new)
        repo.write({path: files[path]})


@pytest.mark.parametrize(
    ("line", "calls"),
    [
        ("Then run /ship.", True),
        ("Hand over to kit:ship.", True),
        ("See also ship.", False),
        ('"page": "/ship"', False),
        ("Check the site's pages, such as `/ship`.", False),
        ("Fetch `/${account}/ship`.", False),
        ("Tag it channel:ship.", False),
    ],
)
def test_a_call_of_another_skill_is_told_from_a_page_or_a_tag(release, cli, line, calls):
    release.commit({**MANIFEST, SKILL: SKILL_TEXT + line, "skills/ship/SKILL.md": SKILL_TEXT})
    release.write({"skills/ship/SKILL.md": f"{SKILL_TEXT}- Smile."})

    assert ("release" in selected(cli, "--wide")) == calls
