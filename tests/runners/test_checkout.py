"""The copy in which a project's trial works: its code, its dependencies and its set-up commands."""

import os
import sys
import tempfile
import venv
from dataclasses import replace
from pathlib import Path

import pytest

from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.claude.sandbox import case_shell
from eval_regression.runners.folder import trial_folder
from eval_regression.selection.choices import Choices
from eval_regression.selection.setup import set_up_comparison
from eval_regression.tree import File
from eval_regression.trial import Transcript
from eval_regression.versions.version import write_files
from tests.support.repo import Repo

SUITE = ".claude/evals/evals.json"
CONFIG = ".claude/eval-regression.yaml"


def case(word="", **more):
    return {"prompt": "Go.", "assertions": [{"type": "regex", "pattern": word or "."}], **more}


@pytest.fixture
def project(repo):
    ignored = "node_modules/\n.env\nenv/\nbuild/\n"
    repo.commit({"CLAUDE.md": "Be brief.\n", SUITE: [case()], ".gitignore": ignored, "src/app.py": "print('old')\n"})
    repo.write({"CLAUDE.md": "Be kind.\n"})
    return repo


@pytest.fixture
def shown(agent, cli, tmp_path):
    """What a script prints in each of the trials that a run starts."""

    def run(script, *flags, target="project"):
        (log := tmp_path / "shown").mkdir(exist_ok=True)
        script = f"({script}) >$(mktemp -p {log}) 2>&1; echo Done"
        ran = cli("run", target, "--json", "--no-confirm", *flags, *agent.flags(script))
        assert ran.code == 0, ran.err + ran.out
        texts = sorted(file.read_text() for file in log.iterdir())
        for file in log.iterdir():
            file.unlink()
        return texts

    return run


def test_both_versions_get_the_working_trees_code_and_the_cache_notices_it(project, shown):
    project.git("mv", "src/app.py", "src/main.py")
    project.write({"src/app.py/new.txt": "new\n", ".env": "LEAK"})
    (project.path / "link").symlink_to("src/main.py")
    look = "git status --short; ls -A . src | xargs; cat link src/app.py/new.txt"

    assert shown(look) == [".: .git .gitignore CLAUDE.md link src src: app.py main.py\nprint('old')\nnew\n"] * 2
    project.git("add", "src")
    project.git("commit", "--message", "The same code")
    assert shown(look) == []
    project.write({"src/main.py": "changed\n"})
    assert len(shown(look)) == 2
    project.write({"node_modules/ms/index.js": ""})
    assert len(shown(look)) == 2


def test_a_workspace_link_leads_to_the_trials_code_and_the_users_packages_stay_as_they_are(project, shown):
    project.write({"packages/a/index.js": "old\n", "packages/b/node_modules/ms/index.js": "installed\n"})
    (project.path / "node_modules/@kit").mkdir(parents=True)
    (project.path / "node_modules/@kit/a").symlink_to("../../packages/a")
    (project.path / "node_modules/a").symlink_to(project.path / "packages/a")
    script = "echo new >packages/a/index.js; cat node_modules/@kit/a/* node_modules/a/*; git status --short"

    assert shown(script) == ["new\nnew\n M packages/a/index.js\n"] * 2
    assert "installed\n" in shown("cd packages/b/node_modules; cat ms/index.js; echo x >>ms/index.js", "--jobs", 1)
    assert project.read("packages/b/node_modules/ms/index.js") == "installed\n"


@pytest.mark.parametrize("ignored", ["env/", ""])
def test_an_editable_install_runs_the_trials_code_even_from_an_activated_environment(project, shown, ignored):
    project.write({".gitignore": ignored})
    venv.create(project.path / "env", symlinks=True)
    packages = "env/lib/python{}.{}/site-packages".format(*sys.version_info)
    script = f"#!{project.path}/env/bin/python\nimport app, six\n"
    project.write({f"{packages}/app.pth": f"{project.path}/src\n", f"{packages}/six.py": "", "env/bin/app": script})
    (project.path / "env/bin/app").chmod(0o755)
    os.environ["PATH"] = f"{project.path}/env/bin{os.pathsep}{os.environ['PATH']}"

    assert shown("echo 'print(2)' >src/app.py; env/bin/app; app; python -c 'import app'") == ["2\n2\n2\n"] * 2


@pytest.fixture
def installed_outside(tmp_path):
    """Writes to an environment on PATH that lies outside the repository, as Poetry's does."""
    venv.create(tmp_path / "outside", symlinks=True)
    os.environ["PATH"] = f"{tmp_path}/outside/bin{os.pathsep}{os.environ['PATH']}"
    packages = tmp_path / "outside/lib/python{}.{}/site-packages".format(*sys.version_info)
    return lambda name, text: (packages / name).write_text(text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("app.pth", "ROOT/src\n"),
        ("__editable___app_1_finder.py", "MAPPING: dict[str, str] = {'app': 'ROOT/src/app'}\n"),
        ("_editable_impl_app.py", "F.map_module('app', 'ROOT/src/app.py')\n"),
    ],
)
def test_so_does_one_in_an_environment_outside_the_repository(project, shown, installed_outside, name, text):
    installed_outside(name, text.replace("ROOT", str(project.path)))

    assert shown("echo 'print(2)' >src/app.py; python -c 'import app'") == ["2\n"] * 2


def test_a_case_is_not_tested_if_such_an_install_cannot_be_led_to_the_trials_code(
    project, agent, cli, installed_outside
):
    installed_outside("__editable___kit_1_finder.py", f"MAPPING = {{'kit': '{project.path}/src'}}\n")

    ran = cli("run", "project", "--json", "--no-confirm", *agent.flags("echo Done"))

    assert any("lacked its own copy of src" in each["reason"] for each in ran.json["untested"])


def test_the_config_file_lists_further_dependencies(project, shown):
    project.write({CONFIG: "dependencies: [build/gen*, absent]", "build/generated/a": "made\n", "build/other": ""})

    assert shown("cat build/*/*; ls build") == ["made\ngenerated\n"] * 2


@pytest.mark.parametrize("listed", ["[.]", "[.claude]", "[.git]", "src", "{a: b}"])
def test_the_repositorys_own_files_are_no_dependencies(project, agent, cli, listed):
    project.write({CONFIG: f"dependencies: {listed}"})

    ran = cli("run", "project", *agent.flags("true"))

    assert ran.code == 2 and f"{CONFIG}: dependencies: " in ran.err


def test_what_a_build_leaves_behind_is_no_output_unless_a_check_names_it(project, agent, cli):
    project.write({SUITE: [{"prompt": "Go.", "assertions": [{"type": "file_exists", "path": "build/app"}]}]})
    script = "mkdir build; touch build/app new.txt; head -c 40000000 /dev/zero >build/big"

    ran = cli("run", "project", "--json", *agent.flags(script))

    outputs = {path.name for path in Path(ran.json["iteration_dir"]).glob("*/*/run-1/outputs/**/*") if path.is_file()}
    assert (ran.json["pass_rate"]["new"], outputs) == (1, {"app", "new.txt", "transcript.md"})


def test_set_up_runs_once_and_each_trial_starts_from_its_result(project, shown, tmp_path):
    project.write({"node_modules/mine/index.js": "mine"})
    (project.path / "link").symlink_to("src/app.py")
    setup = [f"echo >>{tmp_path}/runs; rm -r node_modules/*; mkdir -p node_modules/ms build; pwd >build/place"]
    project.write({SUITE: [case(setup=setup), case(setup=setup, prompt="Go on.")]})
    script = 'ls node_modules; test "$(cat build/place)" = "$PWD" && echo here; echo x >>build/place'

    texts = shown(f"{script}; git status --short; git log --all --reflog -p | grep +Be", "--scaffold", "--runs", 2)

    assert texts == ["ms\nhere\n+Be brief.\n"] * 4 + ["ms\nhere\n+Be kind.\n"] * 4
    assert ((tmp_path / "runs").read_text(), project.read("node_modules/mine/index.js")) == ("\n", "mine")


def test_a_history_that_set_up_makes_holds_the_trials_own_version(project, shown):
    setup = [
        "git commit -q --allow-empty -m second; git init -q --bare ../origin; git remote add origin $PWD/../origin"
    ]
    project.write({SUITE: [case(setup=setup)]})

    texts = shown("git ls-remote origin; git push -q origin main; git log --all -p | grep +Be", "--scaffold")

    assert texts == ["+Be brief.\n", "+Be kind.\n"]


def test_a_failed_set_up_is_tried_once_and_gives_no_score(project, agent, cli, tmp_path):
    project.write({SUITE: [case(setup=[f"echo >>{tmp_path}/runs; echo no registry >&2; false"])]})

    ran = cli("run", "project", "--scaffold", *agent.flags("echo Done"))

    assert (ran.code, (tmp_path / "runs").read_text()) == (3, "\n")
    assert "no registry" in ran.out + ran.err


def test_files_are_staged_as_a_checkout_would_write_them(repo, shown):
    repo.git("config", "filter.code.clean", "base64")
    repo.git("config", "filter.code.smudge", "base64 -d")
    skill = "skills/ship/SKILL.md"
    texts = {"CLAUDE.md": "old\n", skill: "old\n", "a.txt": "a\n", "b.txt": "b\n"}
    suites = {SUITE: [case()], "skills/ship/evals/evals.json": [case()]}
    repo.commit({".gitattributes": "*.md filter=code\n*.txt filter=code\n", **texts, **suites})
    repo.write({"CLAUDE.md": "new\n", skill: "new\n", "b.txt": "edited\n"})

    assert shown("cat CLAUDE.md *.txt; git status --short") == ["new\na\nedited\n", "old\na\nedited\n"]
    assert shown("cat $EVAL_SKILL_DIR/SKILL.md", target="ship") == ["new\n", "old\n"]
    with_the_filter = set_up_comparison(Choices("ship")).sides[0]
    repo.git("config", "--remove-section", "filter.code")
    assert set_up_comparison(Choices("ship")).sides[0] == with_the_filter  # histories store this hash


def test_a_sparse_blobless_clone_gives_the_files_that_it_has(project, shown, tmp_path, monkeypatch):
    project.commit({"far/away.txt": "Never fetched.", "far/CLAUDE.md": "Far."})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "--quiet", "--filter=blob:none", "--sparse", project.path.as_uri(), tmp_path / "clone")
    (clone := Repo(tmp_path / "clone")).git("sparse-checkout", "add", ".claude", "src")
    clone.write({"CLAUDE.md": "Be bold.\n"})
    monkeypatch.chdir(clone.path)

    assert shown("git status --short; git fsck; ls far src | xargs") == ["far: CLAUDE.md src: app.py\n"] * 2


def test_a_projects_skill_finds_its_files_by_their_path_in_the_repository(repo, shown):
    home = ".claude/skills/ship"
    text = f"Read {home}/a.md and docs/b.md.\n"
    repo.commit({f"{home}/SKILL.md": text, f"{home}/a.md": "old\n", "docs/b.md": "b\n", f"{home}/evals.json": [case()]})
    repo.write({f"{home}/a.md": "new\n"})

    texts = shown(f"cat {home}/a.md docs/b.md; ls {home} | xargs", target="ship")

    assert texts == ["new\nb\nSKILL.md a.md\n", "old\nb\nSKILL.md a.md\n"]
    assert not list(Path(tempfile.gettempdir()).glob("trial-*"))


def test_the_drafter_is_told_of_the_projects_files_and_manifests(project, agent, drafter, cli):
    project.write({"package.json": {"scripts": {"test": "mocha"}}, ".env": "", "node_modules/ms/package.json": {}})

    cli("run", "project", "--draft", "--no-confirm", *agent.flags("cat CLAUDE.md"), *drafter.flags())

    told = drafter.requests[0]["project"]
    assert told["files"] == [".gitignore", "CLAUDE.md", "package.json", "src/app.py"]
    assert told["manifests"] == {"package.json": project.read("package.json")}


@pytest.mark.parametrize(("setup", "original"), [((), b"print('old')\n"), (("echo made >src/app.py",), b"made\n")])
def test_a_trial_keeps_what_a_changed_file_held(project, setup, original):
    job, options = set_up_comparison(Choices("project")), RunnerOptions()

    with trial_folder(job.old, replace(job.cases[0], setup=setup), case_shell(options, ()), options) as folder:
        write_files(folder.work, dict.fromkeys(("src/app.py", "CLAUDE.md", "new.txt"), File(b"changed")))
        transcript = folder.inspected(Transcript(), finished=True)

    assert transcript.originals == {"src/app.py": original, "CLAUDE.md": b"Be brief.\n"}
