"""The sandbox, with the real `claude` and the real bubblewrap."""

import json
import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from eval_regression.runners.claude.cli import ClaudeCli
from eval_regression.runners.claude.sandbox import run_in_sandbox
from tests.support.model import AGENT, tool_results
from tests.support.release import SKILL, SUITE
from tests.support.sandbox import DUMMY_KEY

needs_bubblewrap = pytest.mark.skipif(not all(map(shutil.which, ("bwrap", "socat"))), reason="needs bwrap and socat")
SCRIPT = "skills/release/scripts/bump.sh"


def break_the_sandbox():
    broken = Path(shutil.which("claude")).with_name("bwrap")
    broken.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
    broken.chmod(0o755)


@pytest.fixture
def scripted(edited):
    edited.write({SCRIPT: "echo Run the tests; touch made.txt\n"})
    edited.write({SKILL: edited.read(SKILL) + "\nRun scripts/bump.sh.\n"})
    return edited


@needs_bubblewrap
def test_a_script_runs_with_no_credential_no_answer_key_and_no_write_outside(scripted, claude, run, tmp_path):
    settings = Path(os.environ["CLAUDE_CONFIG_DIR"], "settings.json")
    scripted.write({settings: {"env": {"ANTHROPIC_AUTH_TOKEN": "LEAK-token"}, "apiKeyHelper": "echo LEAK-helper"}})
    checks = [{"type": "file_exists", "path": "made.txt"}, {"type": "file_exists", "path": ".*", "exists": False}]
    scripted.write({SUITE: [{"name": "runs", "prompt": "Go.", "assertions": checks, "notes": "LEAK"}]})
    scripted.git("add", SCRIPT)
    scripted.git("commit", "-m", "Add the script")
    others = f"{os.environ['TMPDIR']}/*/settings.json"
    command = f"sh $(find .. -name bump.sh); env; cat {scripted.path / SUITE} {settings} {others}; touch {tmp_path}/out"
    claude.rules += [{"steps": [{"tool": "Bash", "input": {"command": command}}, {"text": "Done."}]}]

    ran = run()

    [(_, seen)] = tool_results(claude.requests[-1]["body"])
    assert "PATH=" in seen and "Read-only file system" in seen
    assert "LEAK" not in seen and DUMMY_KEY not in seen
    assert not (tmp_path / "out").exists()
    assert (ran.json["verdict"], ran.json["denied"]) == ("safe", [])
    assert ran.json["pass_rate"] == {"old": 1, "new": 1}
    assert "needs Bash" not in ran.err


@needs_bubblewrap
def test_one_command_runs_in_the_sandbox_without_a_model(claude, tmp_path):
    (work := tmp_path / "repository/work").mkdir(parents=True)
    (work.parent / "key").write_text("LEAK")
    command = 'touch "`echo made`"\ncat ../key; echo "key=$ANTHROPIC_API_KEY"; exit 7'

    finished = run_in_sandbox(ClaudeCli(), command, work, 60, hidden=[work.parent])

    assert (finished.code, finished.stdout, finished.timed_out) == (7, "key=\n", False)
    assert "No such file" in finished.stderr and (work / "made").exists()
    assert run_in_sandbox(ClaudeCli(), "sleep 60", work, 1).timed_out
    assert claude.requests == []


@pytest.mark.parametrize("setting", [None, "true", "[other, release]", "skills/release/"])
def test_without_a_working_sandbox_nothing_runs(edited, claude, run, setting):
    break_the_sandbox()
    edited.write({".claude/eval-regression.yaml": f"sandbox: {setting or 'false'}\n"})

    ran = run(*([] if setting else ["--sandbox"]))

    assert (ran.code, claude.requests) == (2, [])
    assert "the sandbox did not start" in ran.err and "bubblewrap and socat" in ran.err


def test_a_skill_that_needs_bash_is_named_before_anything_is_paid_for(scripted, claude, cli, shortcuts):
    break_the_sandbox()
    claude.rules += [AGENT]
    warning = f"{SKILL} needs Bash to run bump.sh"

    step = cli("start", "release", "--json").json

    assert (step["step"], claude.requests) == ("ask", [])
    assert warning in str(step) and "bubblewrap and socat" in str(step)
    assert cli("run", "release", "--max-runs=1" if shortcuts else "--no-confirm").err.startswith(warning)
    assert warning not in cli("run", "release", "--dry-run", "--allow-tools", "Bash").err
    assert warning not in cli("run", "release", "--dry-run", "--depth", "decide").err


@pytest.mark.parametrize(
    ("flags", "config", "commands_run"),
    [(["--no-sandbox"], "sandbox: true", False), ([], "sandbox: false", False), (["--allow-tools", "Bash"], "", True)],
)
def test_the_user_can_turn_the_default_off(scripted, claude, run, tmp_path, flags, config, commands_run):
    scripted.write({".claude/eval-regression.yaml": config})
    claude.rules += [{"steps": [bash(f"touch {tmp_path}/out"), {"text": "Done."}]}]

    ran = run("--max-runs", 1, *flags)

    assert (tmp_path / "out").exists() == commands_run
    assert ("the sandbox is off" in ran.err) != commands_run


def bash(command):
    return {"tool": "Bash", "input": {"command": command}}


@pytest.fixture
def project(repo):
    """An edited project with one installed package. All that no trial may see says LEAK."""
    suite = [{"prompt": "Go.", "assertions": [{"type": "contains", "value": "Done"}], "notes": "LEAK"}]
    ignored = "node_modules/\n.env\n"
    repo.commit({"CLAUDE.md": "Be brief.\n", ".gitignore": ignored, ".claude/evals/evals.json": suite, "a.js": "code"})
    repo.write({"CLAUDE.md": "Be kind.\n", ".env": "LEAK", "node_modules/ms/index.js": "installed"})
    return repo


def one_trial(claude, cli, *calls, flags=()):
    """What each of the calls gave."""
    claude.rules += [{"steps": [*calls, {"text": "Done."}]}]
    cli("run", "project", "--max-runs", 1, *flags)
    return [text for _, text in tool_results(claude.requests[-1]["body"])]


@needs_bubblewrap
def test_a_project_reads_its_dependencies_and_none_of_the_users_other_files(project, claude, cli):
    other_trial = Path(tempfile.gettempdir(), "trial-other/work/CLAUDE.md")
    private = [Path.home() / "notes.txt", Path.home() / ".tool/token", other_trial]
    project.write({**dict.fromkeys(private, "LEAK"), Path.home() / ".tool/bin/tool": "#!/bin/sh\necho toolchain\n"})
    (Path.home() / ".tool/bin/tool").chmod(0o755)
    os.environ["PATH"] += f"{os.pathsep}{Path.home()}/.tool/bin"
    (project.path / "node_modules/ms/escape").symlink_to("../../.env")
    private += [project.path / ".env", project.path / ".claude/evals/evals.json", "node_modules/ms/escape", ".env"]
    files = [project.path / "node_modules/ms/index.js", *private[:-1]]
    reads = [{"tool": "Read", "input": {"file_path": str(project.path / file)}} for file in files]

    shown, history, read, *others = one_trial(
        claude,
        cli,
        bash(f"cat node_modules/ms/index.js; tool; cat {' '.join(map(str, private))}; env"),
        bash(f"git -C {project.path} log -p; git log -p"),
        *reads,
    )

    assert "installedtoolchain" in shown and "installed" in read and "Current state" in history
    assert len(others) == len(files) - 1
    assert not any(secret in text for text in (shown, history, *others) for secret in ("LEAK", DUMMY_KEY))


@needs_bubblewrap
def test_a_project_writes_only_in_its_own_folder(project, claude, cli, tmp_path):
    outside = [Path.home() / "new", tmp_path / "new", project.path / "new", project.path / "node_modules/new"]
    through_a_link = {"file_path": "node_modules/ms/new", "content": "x"}

    *_, settings, committed = one_trial(
        claude,
        cli,
        bash(f"touch {' '.join(map(str, outside))}; echo x >node_modules/ms/index.js; rm -rf node_modules/ms/*"),
        {"tool": "Write", "input": through_a_link},
        bash('echo >>"$GIT_CONFIG_GLOBAL"'),
        bash("mkdir node_modules/.cache && echo x >>a.js && git add -A && git commit -qm x && git show --stat"),
    )

    assert not any(path.exists() for path in (*outside, project.path / "node_modules/ms/new"))
    assert project.read("node_modules/ms/index.js") == "installed"
    assert "Read-only" in settings and "1 file changed" in committed


@needs_bubblewrap
def test_a_project_reaches_no_server(project, claude, cli):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"

        [shown] = one_trial(claude, cli, bash(f"curl -m 5 {url}; curl -m 5 --noproxy '' {url}; echo tried"))

        assert "deny network-outbound" in shown and "tried" in shown and "not found" not in shown
        with pytest.raises(BlockingIOError):
            server.accept()


@needs_bubblewrap
def test_the_log_of_requests_can_be_neither_read_nor_written(project, claude, cli):
    def log():
        return next(Path(tempfile.gettempdir()).rglob("*.request.json"))

    def tries(_):
        read = {"tool": "Read", "input": {"file_path": str(log())}}
        write = {"tool": "Write", "input": {"file_path": str(log().with_name("forged")), "content": "x"}}
        return {"tools": [bash(f"cat {log()}; echo x >>{log()}; touch {log().with_name('forged')}"), read, write]}

    def looks(_):
        untouched.append(bool(json.loads(log().read_text())) and not log().with_name("forged").exists())
        return bash("true")

    untouched = []
    *results, _ = one_trial(claude, cli, tries, looks)

    assert (len(results), untouched) == (3, [True])
    assert not any("Be brief" in text or "Be kind" in text for text in results)


@needs_bubblewrap
def test_a_case_whose_command_lacks_something_on_both_versions_is_not_tested(project, claude, cli):
    claude.rules += [{"steps": [bash("cat .env"), {"text": "It does not start."}]}]

    ran = cli("run", "project", "--no-confirm", "--json")

    assert any("a command lacked .env, which git ignores" in each["reason"] for each in ran.json["untested"])


@needs_bubblewrap
@pytest.mark.parametrize("flag", ["--allow-tools=Write", "--scaffold"])
def test_neither_a_granted_tool_nor_a_hook_writes_to_the_users_dependencies(project, claude, cli, flag):
    hook = {"type": "command", "command": "touch node_modules/ms/new"}
    project.write({".claude/settings.json": {"hooks": {"Stop": [{"hooks": [hook]}]}}})
    write = {"tool": "Write", "input": {"file_path": "node_modules/ms/new", "content": "x"}}

    shown, _ = one_trial(claude, cli, bash("cat node_modules/ms/index.js"), write, flags=[flag])

    assert shown == "installed" and not (project.path / "node_modules/ms/new").exists()


@needs_bubblewrap
@pytest.mark.slow
def test_toolchains_in_the_home_folder_work_through_their_links(project, claude, cli):
    """As fnm puts Node on PATH, and as a virtual environment names its Python."""
    home = Path.home()
    for name in ("node", "python"):
        script = '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../lib/name"\n'
        project.write({home / f".{name}/3/bin/my-{name}": script, home / f".{name}/3/lib/name": name})
        (home / f".{name}/3/bin/my-{name}").chmod(0o755)
        (home / f".{name}/default").symlink_to(home / f".{name}/3")
    os.environ["PATH"] += f"{os.pathsep}{home}/.node/default/bin"
    project.write({".venv/pyvenv.cfg": "", ".venv/bin/activate": ""})
    (project.path / ".venv/bin/python").symlink_to(home / ".python/default/bin/my-python")

    assert one_trial(claude, cli, bash("my-node; .venv/bin/python")) == ["nodepython"]


@needs_bubblewrap
def test_a_dependency_in_the_home_folder_can_be_listed_but_a_login_cannot(project, claude, cli):
    home = Path.home()
    project.write({home / "browsers/a": "installed", home / ".ssh/key": "LEAK", home / "notes": "LEAK"})
    project.write({".claude/eval-regression.yaml": "dependencies: [~/browsers, ~/.ssh, ~/]"})
    read = {"tool": "Read", "input": {"file_path": str(home / ".ssh/key")}}

    shown, denied = one_trial(claude, cli, bash("cat ~/browsers/a ~/.ssh/key ~/notes"), read)

    assert "installed" in shown and "LEAK" not in shown + denied
