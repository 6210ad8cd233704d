"""Claude Code's sandbox for Bash: no network, no credential, none of the user's files, no write outside the trial."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from eval_regression.config import claude_folder
from eval_regression.credentials import credential_names
from eval_regression.messages import InputError, one_line
from eval_regression.runners.base import SHORTEST, FatalFault, RunnerOptions
from eval_regression.runners.claude.cli import ClaudeCli, Extras, private_folder
from eval_regression.runners.claude.stream import Stream
from eval_regression.runners.folder import Shell, TrialFolder
from eval_regression.runners.permissions import need_for_commands
from eval_regression.runners.process import Finished, read_output
from eval_regression.versions.version import Version

REMEDY = "it needs macOS, or Linux or WSL2 with bubblewrap and socat installed and user namespaces allowed"

_DID_NOT_START = re.compile(r"^(Sandbox is required but failed|bwrap: ).*", re.MULTILINE)
_LOGINS_IN_HOME = (
    *(".claude", ".claude.json", ".ssh", ".gnupg", ".netrc", ".git-credentials", ".npmrc", ".pypirc"),
    *(".aws", ".azure", ".kube", ".docker", ".config/gcloud", ".config/gh"),
)
"""Nothing makes these readable, not even `dependencies:`."""
_NAMES_A_LOGIN_FILE = re.compile(r"\w*(CREDENTIALS|(CREDENTIALS|TOKEN|KEY)_FILE|CLIENT_KEY)")
_BESIDE_PROGRAMS = (
    *("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"),
    *("versions", "installs", "plugins", "tools"),
)
"""The rest of a toolchain. The folder above its `bin` may hold a login, as ~/.cargo does."""
_STORES_IN_HOME = (
    *(".rustup", ".cargo/registry", ".cargo/git", "go/pkg/mod", ".m2/repository", ".nuget/packages"),
    *(".local/share/uv/python", ".cache/node/corepack", ".tool-versions", ".pyenv/version", ".rbenv/version"),
)
_PLACEHOLDERS = (
    *(".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshrc", ".gitconfig", ".gitmodules", ".ripgreprc"),
    *(".idea", ".vscode", ".mcp.json", ".claude"),
)
"""The sandbox lays a device file over each, on which `git add --all` would fail."""
_GIT_SETTINGS = "[user]\nname = Developer\nemail = developer@example.invalid\n[core]\nexcludesFile = {ignore}\n"
"""They stand in for the user's, which are hidden with the home folder."""
_OFFLINE = {"npm_config_update_notifier": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
_SECONDS_TO_START = 30
_Paths = Sequence[Path]


def with_sandbox(options: RunnerOptions, *versions: Version) -> RunnerOptions:
    """Switch the sandbox on where the target needs commands, the user has not chosen, and it works."""
    if options.no_sandbox:
        return replace(options, sandbox=False)
    is_open = options.is_claude and "Bash" not in options.granted_tools
    if is_open and any(map(need_for_commands, versions)) and not _obstacle(options):
        return replace(options, sandbox=True)
    return options


def missing_tools(version: Version, options: RunnerOptions) -> str:
    """A warning, with the remedy, if the target needs commands and trials have no Bash; otherwise empty."""
    if "Bash" in options.granted_tools or not (need := need_for_commands(version)):
        return ""
    cause = "the sandbox is off" if options.no_sandbox else _obstacle(options)
    remedy = "To let them run any command as you, pass --allow-tools Bash."
    return f"{need}, but trials may only run commands that read, because {cause}. {remedy}"


def _obstacle(options: RunnerOptions) -> str:
    try:
        (cli := ClaudeCli(options.claude)).require_login()
    except InputError as error:
        return str(error)
    return sandbox_problem(cli.path)


def case_shell(options: RunnerOptions, hidden: _Paths) -> Shell:
    timeout = options.timeout or SHORTEST

    def confined(command: str, folder: TrialFolder) -> Finished:
        cli, variables = ClaudeCli(options.claude), folder.variables(ClaudeCli.environment())
        return run_in_sandbox(cli, command, folder.work, timeout, hidden, folder.loan.paths, **variables)

    return Shell(timeout, confined if options.sandbox else None)


@contextmanager
def sandboxed(trial: Path, hidden: _Paths, lent: _Paths = (), writable: _Paths = ()) -> Iterator[Extras]:
    """What confines a session's Bash to its working folder. Where rules overlap, the one for the deeper path holds."""
    # Otherwise all sessions share one writable temporary folder. It holds sockets, whose paths must be short.
    short = None if os.name == "nt" else "/tmp"
    with tempfile.TemporaryDirectory(dir=short, ignore_cleanup_errors=True) as scratch, private_folder() as private:
        denied, shown = denied_and_shown(hidden, lent, [private])
        sandbox = {
            "enabled": True,
            "failIfUnavailable": True,  # the default is to warn, and then to run commands unconfined
            "allowUnsandboxedCommands": False,
            "filesystem": {
                "denyRead": list(map(str, denied)),
                "allowRead": [str(trial.resolve()), str(Path(scratch).resolve()), *map(str, shown)],
                "allowWrite": [str(path) for path in writable],
            },
            "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in credential_names()]},
        }
        git = Path(scratch, "git")
        git.mkdir()
        (git / "ignore").write_text("\n".join(_PLACEHOLDERS))
        (git / "config").write_text(_GIT_SETTINGS.format(ignore=(git / "ignore").as_posix()))
        variables = {"TMPDIR": scratch, "CLAUDE_CODE_TMPDIR": scratch, "GIT_CONFIG_GLOBAL": str(git / "config")}
        yield Extras({"sandbox": sandbox}, variables | _OFFLINE)


def denied_and_shown(hidden: _Paths, lent: _Paths, private: _Paths = ()) -> tuple[list[Path], list[Path]]:
    """What a trial's commands must not read, and the programs and dependencies that they need in spite of that."""
    named = (value for name, value in ClaudeCli.environment().items() if _NAMES_A_LOGIN_FILE.fullmatch(name))
    logins = (claude_folder(), *(Path.home() / name for name in _LOGINS_IN_HOME))
    secret = [path.resolve() for path in (*private, *logins, *map(Path, filter(os.path.isfile, named)))]
    keys = [path.resolve() for path in hidden]
    # The temporary folder holds the other trials, and so the other version.
    personal = [path.resolve() for path in (Path.home(), Path(tempfile.gettempdir())) if path != path.parent]
    tools = (path for path in _toolchains(personal, lent) if not _is_below(path, keys))
    denied = [*personal, *keys, *secret]
    shown = (path for path in (*lent, *tools) if not _is_below(path, secret) and path not in denied)
    return denied, sorted(set(shown))


def _toolchains(personal: _Paths, lent: _Paths) -> Iterator[Path]:
    """The programs that are installed in the hidden folders, such as by nvm or pyenv, and what they need to run."""
    on_path = {Path(each).resolve() for each in os.get_exec_path() if Path(each).is_absolute()}
    folders = {each for each in on_path if _is_below(each, personal)} | {path / "bin" for path in lent}
    folders = {each for each in folders if each.is_dir() and each not in personal}
    linked = {program.resolve() for folder in folders for program in folder.iterdir() if program.is_symlink()}
    folders |= {program.parent for program in linked if program.parent.name == "bin"}
    homes = {folder.parent for folder in folders if folder.name in ("bin", "shims")}.difference(personal)
    beside = (home / name for home in homes for name in _BESIDE_PROGRAMS)
    programs = (each for each in linked if each.is_file() and os.access(each, os.X_OK))
    found = (*folders, *programs, *beside, *(Path.home() / name for name in _STORES_IN_HOME))
    return (path.resolve() for path in found if _is_below(path, personal) and path.exists())


def _is_below(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def run_in_sandbox(
    cli: ClaudeCli, command: str, cwd: Path, timeout: float, hidden: _Paths = (), lent: _Paths = (), **variables: str
) -> Finished:
    """Run one shell command as a trial's Bash would. Raises a FatalFault if the sandbox does not work.

    Claude Code runs a skill's inline command before it calls the model, and gives up if that command fails.
    So we hand it one that always fails, and no model is called.
    """
    with tempfile.TemporaryDirectory() as name:
        skill, files = Path(name).resolve() / "once", Path(name).resolve() / "files"  # a plugin cannot be written to
        skill.mkdir()
        files.mkdir()
        script, out, err, code = (shlex.quote(str(files / each)) for each in ("command", "out", "err", "code"))
        (files / "command").write_bytes(command.encode(errors="replace"))
        (skill / "run").write_bytes(f"sh {script} </dev/null >{out} 2>{err}; echo $? >{code}; exit 1".encode())
        (skill / "SKILL.md").write_text('!`sh "${CLAUDE_SKILL_DIR}/run"`\n')
        arguments = ["--plugin-dir", str(skill), "--restricted", "--permission-mode", "dontAsk", "--max-turns", "1"]
        arguments += ["--tools", "Bash", "--allowedTools", "Bash"]
        limit = dict.fromkeys(("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS"), str(round(timeout * 1000)))
        with sandboxed(cwd, hidden, [*lent, skill], writable=[files]) as extras:
            extras |= Extras(variables=limit | variables)
            stream, finished = cli.prompt("/once:once", arguments, cwd, timeout + _SECONDS_TO_START, extras=extras)
        if not (files / "out").exists():
            reason = one_line((stream.result.get("result") or finished.stderr).rpartition("[stderr]")[2], 200)
            raise FatalFault(f"the sandbox did not start ({reason}); {REMEDY}")
        status = read_output(files / "code").strip()
        ended = replace(finished, stdout=read_output(files / "out"), stderr=read_output(files / "err"))
        return replace(ended, code=int(status) if status.isdecimal() else -1, timed_out=not status)


@cache
def sandbox_problem(claude: str) -> str:
    """Run a command in it, since its programs may be installed and still not be allowed to work. This is free."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            run_in_sandbox(ClaudeCli(claude), "true", Path(folder), _SECONDS_TO_START)
        except FatalFault as fault:
            return str(fault)
    return ""


def start_failure(stream: Stream) -> str | None:
    """The complaint of a sandbox that broke in a trial. Claude Code shows it only as the result of a command."""
    results = (call.result for call in stream.calls() if call.name == "Bash" and call.failed)
    return next((one_line(found[0], 120) for found in map(_DID_NOT_START.search, results) if found), None)
