"""Claude Code's own sandbox for Bash: no credential, no read of the answer key, no write outside the trial."""

import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from eval_regression import limits
from eval_regression.config import claude_folder
from eval_regression.credentials import credential_names
from eval_regression.errors import InputError
from eval_regression.runners.base import SHORTEST, FatalFault, Fault, RunnerOptions
from eval_regression.runners.claude.cli import ClaudeCli, Extras, private_folder
from eval_regression.runners.claude.stream import Stream
from eval_regression.runners.folder import Shell
from eval_regression.runners.process import Finished, run_process
from eval_regression.text import one_line


def case_shell(options: RunnerOptions, cli: Callable[[], ClaudeCli], hidden: Sequence[Path]) -> Shell:
    """Only the sandbox needs Claude Code, so `cli` is not called without it."""
    timeout = options.timeout or SHORTEST
    if options.sandbox:
        return lambda command, folder: run_in_sandbox(cli(), command, folder, timeout, hidden)
    return lambda command, folder: run_process(command, cwd=folder, env=os.environ, timeout=timeout)


REMEDY = "it needs macOS, or Linux or WSL2 with bubblewrap and socat installed and user namespaces allowed"

_DID_NOT_START = re.compile(r"^(Sandbox is required but failed|bwrap: ).*", re.MULTILINE)
_LOGINS_IN_HOME = (
    *(".claude", ".claude.json", ".ssh", ".gnupg", ".netrc", ".git-credentials", ".npmrc", ".pypirc"),
    *(".aws", ".azure", ".kube", ".docker", ".config/gcloud", ".config/gh"),
)
_NAMES_A_LOGIN_FILE = re.compile(r"\w*(CREDENTIALS|(CREDENTIALS|TOKEN|KEY)_FILE|CLIENT_KEY)")
_SECONDS_TO_START = 30


@contextmanager
def sandboxed(trial: Path, hidden: Sequence[Path], writable: Sequence[Path] = ()) -> Iterator[Extras]:
    """What confines a session's Bash to its working folder. `trial` stays readable even inside a hidden folder."""
    # Otherwise all sessions share one writable temporary folder. It holds sockets, whose paths must be short.
    short = None if os.name == "nt" else "/tmp"
    with tempfile.TemporaryDirectory(dir=short, ignore_cleanup_errors=True) as scratch, private_folder() as private:
        sandbox = {
            "enabled": True,
            "failIfUnavailable": True,  # the default is to warn, and then to run commands unconfined
            "allowUnsandboxedCommands": False,
            "filesystem": {
                "denyRead": [str(path.resolve()) for path in (*hidden, private, *_logins())],
                "allowRead": [str(trial.resolve())],
                "allowWrite": [str(path) for path in writable],
            },
            "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in credential_names()]},
        }
        yield Extras({"sandbox": sandbox}, {"TMPDIR": scratch, "CLAUDE_CODE_TMPDIR": scratch})


def run_in_sandbox(cli: ClaudeCli, command: str, cwd: Path, timeout: float, hidden: Sequence[Path] = ()) -> Finished:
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
        arguments = [
            *("--plugin-dir", str(skill), "--restricted", "--permission-mode", "dontAsk", "--max-turns", "1"),
            *("--tools", "Bash", "--allowedTools", "Bash"),
        ]
        limit = dict.fromkeys(("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS"), str(round(timeout * 1000)))
        with sandboxed(cwd, hidden, writable=[files]) as extras:
            extras |= Extras(variables=limit)
            stream, finished = cli.prompt("/once:once", arguments, cwd, timeout + _SECONDS_TO_START, extras=extras)
        if not (files / "out").exists():
            reason = one_line((stream.result.get("result") or finished.stderr).rpartition("[stderr]")[2], 200)
            raise FatalFault(f"the sandbox did not start ({reason}); {REMEDY}")
        status = _printed(files / "code").strip()
        ended = replace(finished, stdout=_printed(files / "out"), stderr=_printed(files / "err"))
        return replace(ended, code=int(status) if status.isdecimal() else -1, timed_out=not status)


def require_sandbox(cli: ClaudeCli) -> None:
    """Run a command in it, since its programs may be installed and still not be allowed to work. This is free."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            run_in_sandbox(cli, "true", Path(folder), _SECONDS_TO_START)
        except FatalFault as fault:
            raise InputError(str(fault)) from None


def start_failure(stream: Stream) -> str | None:
    """The complaint of a sandbox that broke in a trial. Claude Code shows it only as the result of a command."""
    results = (call.result for call in stream.calls() if call.name == "Bash" and call.failed)
    return next((one_line(found[0], 120) for found in map(_DID_NOT_START.search, results) if found), None)


def _logins() -> Iterator[Path]:
    yield claude_folder()
    yield from (Path.home() / name for name in _LOGINS_IN_HOME)
    named = (value for name, value in ClaudeCli.environment().items() if _NAMES_A_LOGIN_FILE.fullmatch(name))
    yield from map(Path, filter(os.path.isfile, named))


def _printed(path: Path) -> str:
    """The command could write to this folder, so a link in it is not followed."""
    if path.is_symlink() or not path.is_file():
        return ""
    if path.stat().st_size > limits.OUTPUT_BYTES:
        raise Fault(f"it printed more than {limits.OUTPUT_BYTES // limits.MIB} MiB; make it print less")
    return path.read_bytes().decode(errors="replace")
