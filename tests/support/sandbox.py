"""An environment built from nothing, so that no test or benchmark can reach a real model or login."""

import os
import re
import shutil
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
PINNED_CLAUDE = Path(find_spec("claude_agent_sdk").origin).parent / "_bundled" / "claude"
AGENTS = ("claude", "codex", "gemini", "opencode")
DUMMY_KEY = "sk-ant-dummy-key-for-tests"


def link_system_tools(folder):
    """Fill a folder with the system's programs, less any agent, to stand in for the system's PATH."""
    for directory in os.defpath.split(os.pathsep):
        for program in Path(directory).iterdir():
            if not program.name.startswith(AGENTS) and not (folder / program.name).is_symlink():
                (folder / program.name).symlink_to(program)
    return folder


def clean_environment(folder, system_tools):
    """No credentials, no `claude` on PATH, and a HOME of its own inside `folder`."""
    for name in ("home", "bin", "tmp"):
        (folder / name).mkdir(parents=True)
    return {
        "PATH": os.pathsep.join(map(str, [folder / "bin", Path(sys.executable).parent, system_tools])),
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder / "tmp"),
        "LC_CTYPE": "C.UTF-8",
        "CLAUDE_CONFIG_DIR": str(folder / "home" / ".claude"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_AUTHOR_NAME": "Test",
        "GIT_AUTHOR_EMAIL": "test@example.com",
        "GIT_COMMITTER_NAME": "Test",
        "GIT_COMMITTER_EMAIL": "test@example.com",
    }


def pip_settings(host_environment):
    """All that may be let in from outside: how to reach the package index."""
    index = {name: value for name, value in host_environment.items() if re.match("(?i)pip_|ssl_|.*_proxy", name)}
    settings = Path(host_environment.get("HOME", "/"), ".config/pip/pip.conf")
    return {"PIP_CONFIG_FILE": str(settings), "PIP_NO_COMPILE": "0", **index}


def copy_plugin(folder):
    """The plugin and its evals, less the results of running those."""
    for name in (".claude-plugin", "agents", "scripts", "skills"):
        shutil.copytree(PROJECT / name, folder / name)
    shutil.copytree(PROJECT / "evals", folder / "evals", ignore=shutil.ignore_patterns("results"))
    return folder


def python_without_packages(folder, *, linked):
    """As a plugin's user has it. Only a linked one is the same binary as the private environment's."""
    venv.create(folder, symlinks=linked)
    return folder / "bin/python"


def enter_sandbox(folder):
    """Replace this process's environment for good. For benchmarks, which have no fixtures."""
    (folder / "tools").mkdir()
    environment = clean_environment(folder, link_system_tools(folder / "tools"))
    os.environ.clear()
    os.environ.update(environment, PYTHONPYCACHEPREFIX=str(folder / "bytecode"))


def connect_claude(environment, api):
    """Put the pinned binary on PATH. This is the only way to get one, and it comes tied to the mock."""
    (Path(environment["PATH"].split(os.pathsep)[0]) / "claude").symlink_to(PINNED_CLAUDE)
    environment["ANTHROPIC_BASE_URL"] = api.url
    environment["ANTHROPIC_API_KEY"] = DUMMY_KEY
    environment["CLAUDE_CODE_CERT_STORE"] = "bundled"  # the mock needs none, and reading the system's slows each start
