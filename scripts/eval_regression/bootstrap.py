"""Give the launchers a Python that has our dependencies. This file must load on Python 3.8, and import little."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import NoReturn

OLDEST_PYTHON = (3, 10)
_BUILT_FOR = "built-for"
REQUIREMENTS = {
    "filelock": "filelock>=3.12",
    "jinja2": "jinja2>=3.1",
    "json5": "json5>=0.9",
    "jsonschema": "jsonschema>=4.18",
    "markdown_it": "markdown-it-py>=3",
    "msgspec": "msgspec>=0.19",
    "yaml": "pyyaml>=6",
    "rapidfuzz": "rapidfuzz>=3.6",
    "regex": "regex>=2023.6",
    "rich": "rich>=13",
    "tomlkit": "tomlkit>=0.12",
}


DOCUMENTS = ["openpyxl>=3.1", "pillow>=10", "pypdf[crypto]>=6", "pypdfium2>=4.30", "python-docx>=1.1", "python-pptx>=1"]
LAUNCHED = "EVAL_REGRESSION_LAUNCHED"
"""Set by a launcher for its own process and the workers. An installed package leaves installing to its user."""


def launch(module: str) -> NoReturn:
    if not _this_python_will_do():
        _enter_private_environment()
    os.environ[LAUNCHED] = "1"
    sys.exit(import_module(module).main())


def add_document_libraries() -> None:
    """Make the `documents` extra importable, if a launcher started us. If that fails, the import will say so."""
    if LAUNCHED not in os.environ:
        return
    from contextlib import suppress
    from importlib import invalidate_caches

    version = f"3.{sys.version_info.minor}"
    folder = _cache() / f"documents-{version}"
    with suppress(SystemExit):
        ensure_environment(folder, DOCUMENTS, stamp=" ".join(DOCUMENTS).encode())
        sys.path.append(str(folder / ("Lib" if os.name == "nt" else f"lib/python{version}") / "site-packages"))
        invalidate_caches()


def _cache() -> Path:
    from pathlib import Path

    cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    return Path(cache) / "eval-regression"


def _this_python_will_do() -> bool:
    return sys.version_info >= OLDEST_PYTHON and all(PathFinder.find_spec(name) for name in REQUIREMENTS)


def _enter_private_environment() -> None:
    """Borrow its packages if they were installed for this very Python, which saves a start. Else run again in it."""
    from pathlib import Path

    folder = _cache() / "environment"
    if Path(sys.prefix) == folder:
        import sysconfig

        if Path(sysconfig.get_path("purelib")).is_dir():
            _give_up(f"the environment in {folder} is damaged; delete that folder and run the command again")
        # Its link now leads to another version of Python, which looks for its packages in another folder.
        (folder / _BUILT_FOR).unlink(missing_ok=True)
        sys.executable = os.path.realpath(sys.executable)
    wanted = list(REQUIREMENTS.values())
    python = ensure_environment(folder, wanted, stamp=" ".join(wanted).encode())
    if Path(python).samefile(sys.executable):
        sys.path.insert(1, str(folder / f"lib/python3.{sys.version_info.minor}/site-packages"))
        if _this_python_will_do():
            return
    command = [python, *sys.argv]
    if os.name == "nt":  # there, exec would return to the shell before the command ends
        import subprocess

        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def ensure_environment(folder: Path, install: list[str], stamp: bytes) -> str:
    """Return the Python of the environment in `folder`, building it first unless it was built for `stamp`."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    built_for = folder / _BUILT_FOR

    def ready() -> bool:
        return python.exists() and built_for.exists() and built_for.read_bytes() == stamp and _has_its_base(folder)

    if ready():
        return str(python)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "building.lock").open("w") as lock:
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(lock, fcntl.LOCK_EX)
            if not ready():
                print(f"Installing the Python packages of eval-regression into {folder} (once).", file=sys.stderr)
                _build(folder, python, install)
                built_for.write_bytes(stamp)
    except OSError as error:
        _give_up(f"cannot write {folder} ({error.strerror}); set XDG_CACHE_HOME to a folder that you can write")
    return str(python)


def _has_its_base(folder: Path) -> bool:
    settings = folder / "pyvenv.cfg"
    lines = os.fsdecode(settings.read_bytes()).splitlines() if settings.exists() else []
    return any(line.startswith("home = ") and (folder / line[len("home = ") :]).is_dir() for line in lines)


def _build(folder: Path, python: Path, install: list[str]) -> None:
    import shutil

    for link in python.parent.glob("python*"):  # `venv` would keep those that lead to a Python that is gone
        if link.is_symlink() and str(link) != sys.executable:
            link.unlink()
    bases = [sys.executable] if sys.version_info >= OLDEST_PYTHON else []
    bases += filter(None, (shutil.which(f"python3.{minor}") for minor in range(20, OLDEST_PYTHON[1] - 1, -1)))
    uv = shutil.which("uv")
    if any(_failure([base, "-m", "venv", str(folder)]) is None for base in bases):
        failure = _failure([str(python), "-m", "pip", "install", "--quiet", *install])
    elif uv:
        failure = _failure([uv, "venv", "--allow-existing", "--no-project", "--python", ">=3.10", str(folder)])
        failure = failure or _failure([uv, "pip", "install", "--quiet", "--python", str(python), *install])
    elif sys.version_info >= OLDEST_PYTHON:
        _give_up("this Python cannot make environments; run `sudo apt install python3-venv`, or install uv")
    else:
        _give_up(f"Python 3.10 or newer is needed, not {sys.version.split()[0]}; run `brew install python`, or get uv")
    if failure:
        _give_up(f"could not install into {folder}; check your network and pip settings, then try again.\n{failure}")


def _failure(command: list[str]) -> str | None:
    import subprocess

    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    return (done.stderr[-600:].strip() or f"exit {done.returncode}") if done.returncode else None


def _give_up(message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)
