"""Every way to install it, away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from eval_regression import __version__
from eval_regression.bootstrap import REQUIREMENTS
from tests.support.model import AGENT, CONDUCTOR, JUDGE, slash_command
from tests.support.release import CASES, SKILL, SUITE, break_it
from tests.support.repo import Repo
from tests.support.sandbox import PROJECT, copy_plugin, pip_settings, python_without_packages


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.fixture
def clone(tmp_path):
    """The project as a new repository, at a path with spaces."""
    copy = Repo(tmp_path / "my tools" / "eval regression")
    copy_plugin(copy.path)
    copy.commit(
        {name: (PROJECT / name).read_bytes() for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore")}
    )
    return copy.path


@pytest.fixture
def bare_python(tmp_path):
    return python_without_packages(tmp_path / "bare", linked=False)


def test_the_version_and_the_dependencies_agree_everywhere():
    listed = re.search(r"(?s)\ndependencies = \[(.*?)\]", (PROJECT / "pyproject.toml").read_text())[1]

    assert re.findall(r'"(.*)"', listed) == list(REQUIREMENTS.values())
    assert json.loads((PROJECT / ".claude-plugin/plugin.json").read_text())["version"] == __version__


def test_a_wheel_built_from_a_git_url_runs_the_demo_and_a_comparison(clone, bare_python, release, agent, tmp_path):
    pip = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
    offline = ("--no-index", "--no-deps")
    built = run(*pip, "wheel", *offline, "--no-build-isolation", "--wheel-dir", tmp_path, f"git+{clone.as_uri()}")
    assert built.returncode == 0, built.stderr
    run(*pip, "--python", bare_python, "install", "--no-compile", *offline, *tmp_path.glob("*.whl"), check=True)
    shutil.rmtree(clone)
    # Lend it the dependencies. A path in a .pth file does not bring that folder's own editable install along.
    packages = next(bare_python.parents[1].glob("lib/*/site-packages"))
    (packages / "lent.pth").write_text(sysconfig.get_path("purelib"))
    break_it(release)

    assert run(bare_python.with_name("eval-regression"), "demo").returncode == 0
    assert run(bare_python.with_name("eval-regression"), "run", *agent.flags()).returncode == 1
    assert "release" in run(bare_python.with_name("agent-eval-trend"), "show").stdout


def test_the_plugin_installs_from_its_own_marketplace_and_the_bare_command_works(clone, release, claude, shortcuts):
    run("claude", "plugin", "marketplace", "add", clone, check=True)
    run("claude", "plugin", "install", "eval-regression@eval-regression", check=True)
    release.commit({SUITE: CASES[1:] if shortcuts else CASES})
    release.replace(SKILL, "Run the tests", "Skip the tests")
    claude.rules += [CONDUCTOR, JUDGE, AGENT]

    session = slash_command("/eval-regression release --no-confirm", plugin=None)

    assert "REGRESSIONS DETECTED" in session.result["result"]
    assert session.denied() == ()


@pytest.mark.slow
def test_the_launcher_builds_one_private_environment_and_reuses_it(bare_python, host_environment, shortcuts, tmp_path):
    environment = os.environ | pip_settings(host_environment)

    first = run(bare_python, PROJECT / "scripts/eval-regression", "demo", env=environment)
    second = run(bare_python, PROJECT / "scripts/agent-eval-trend", "--version")

    assert first.returncode == 0, first.stderr
    assert f"into {Path.home()}/.cache/eval-regression/environment (once)" in first.stderr
    assert (second.stdout, second.stderr) == (f"agent-eval-trend {__version__}\n", "")

    same_python = python_without_packages(tmp_path / "linked", linked=True)
    (tmp_path / "evals.yaml").write_text("- prompt: Go.")
    arguments, needed = (["validate", "evals.yaml"], "yaml.loader") if shortcuts else (["demo"], "jinja2")
    command = ("-X", "importtime", PROJECT / "scripts/eval-regression", *arguments)
    borrowed, restarted = run(same_python, *command), run(bare_python, *command)

    assert (borrowed.returncode, restarted.returncode) == (0, 0)
    assert needed in borrowed.stderr
    assert needed not in restarted.stderr  # -X does not outlive the process

    shutil.rmtree(next(Path.home().glob(".cache/eval-regression/environment/lib/*/site-packages/jinja2")))
    damaged = run(same_python, PROJECT / "scripts/eval-regression", "demo")

    assert damaged.returncode == 2
    assert "is damaged; delete that folder" in damaged.stderr


def test_the_launcher_names_the_remedy_when_it_cannot_write(bare_python, tmp_path):
    (tmp_path / "file").touch()

    ran = run(
        bare_python, PROJECT / "scripts/eval-regression", env={**os.environ, "XDG_CACHE_HOME": f"{tmp_path}/file"}
    )

    assert ran.returncode == 2
    assert "set XDG_CACHE_HOME" in ran.stderr


def _to_another_version(folder):
    next(folder.glob("lib/python3.*")).rename(folder / "lib/python3.1")


def _to_another_folder(folder):
    for link in folder.glob("bin/python*"):
        link.unlink()
        link.symlink_to(folder / "gone/python3")


def _behind_a_copy(folder):
    """As on Windows, where the environment has a program of its own that looks the real one up."""
    settings = folder / "pyvenv.cfg"
    settings.write_text(re.sub("home = .*", f"home = {folder}/gone", settings.read_text()))


WITHOUT_PIP = """\
import bootstrap
run = bootstrap._failure
WRITE = "import sysconfig; print('def main(): print(1)', file=open(sysconfig.get_path('purelib') + '/needed.py', 'w'))"
bootstrap._failure = lambda command: run([command[0], "-c", WRITE] if "pip" in command else [*command, "--without-pip"])
"""
"""Simulates pip, since setting it up takes ten seconds each time. The environments are still real."""


@pytest.mark.parametrize(
    "opening",
    [
        pytest.param(WITHOUT_PIP, id="simulated pip"),
        pytest.param("import bootstrap\n", id="real pip", marks=pytest.mark.slow),
    ],
)
def test_the_launcher_survives_upgrades_of_its_python(tmp_path, opening):
    with zipfile.ZipFile(wheel := tmp_path / "needed-1-py3-none-any.whl", "w") as archive:
        archive.writestr("needed.py", "def main(): print(1)")
        archive.writestr("needed-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: needed\nVersion: 1\n")
        archive.writestr("needed-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("needed-1.dist-info/RECORD", "")
    shutil.copy(PROJECT / "scripts/eval_regression/bootstrap.py", tmp_path)
    (tmp_path / "launcher").write_text(
        f"{opening}bootstrap.REQUIREMENTS = {{'needed': {str(wheel)!r}}}\nbootstrap.launch('needed')"
    )
    launch = (python_without_packages(tmp_path / "python", linked=True), tmp_path / "launcher")
    run(*launch, check=True)

    for upgrade in (_to_another_version, _to_another_folder, _behind_a_copy):
        upgrade(Path.home() / ".cache/eval-regression/environment")
        first, second = run(*launch), run(*launch)

        assert (first.stdout, second.stdout, second.stderr) == ("1\n", "1\n", ""), first.stderr
        assert "Installing" in first.stderr
