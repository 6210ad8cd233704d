"""A project's settings: from flags, then our config file, then `.claude/sf-project.json`, then the repository."""

import json
import mmap
import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from eval_regression.config import read_config
from eval_regression.files import append_line, parse_json
from eval_regression.messages import InputError
from eval_regression.trend.record import Record, from_line, read_score, to_line

_SUFFIX = ".jsonl"
_NAME_BYTES = 200
_UNSAFE = re.compile(r"^\.|[/\\\x00-\x1f\ud800-\udfff" + ('<>:"|?*]' if os.name == "nt" else "]"))
SETTINGS = ("project", "threshold", "epsilon", "history-dir", "env")
THRESHOLD = 0.85
EPSILON = 0.02
_Warn = Callable[[str], None]
_SF_PROJECT = ".claude/sf-project.json"
_SF_KEYS = {"project": ("project", "name"), "threshold": ("quality", "agentEvalThreshold")}


def agent_name(target: str) -> str:
    """A target's name, with whatever a file's name cannot hold replaced."""
    return _UNSAFE.sub("-", target)


class History:
    def __init__(self, folder: Path, warn: _Warn = lambda _: None, owner: Path | None = None) -> None:
        """With an `owner`, the lines of unrelated repositories that have the same name are left out."""
        self.folder, self._warn, self._owner = folder, warn, owner

    def agents(self, only: str | None = None) -> list[str]:
        names = sorted(path.stem for path in self.folder.glob(f"*{_SUFFIX}") if not _UNSAFE.search(path.name))
        if only is not None and not self.path(only).is_file():
            remedy = f"choose from {', '.join(names)}" if names else "add one with `agent-eval-trend record`"
            raise InputError(f"{self.folder}: {only!r} has no history; {remedy}")
        return names if only is None else [only]

    def path(self, agent: str) -> Path:
        if not agent.strip() or _UNSAFE.search(agent) or len(agent.encode()) > _NAME_BYTES:
            raise InputError(f"{agent!r} cannot be an agent's name; use a short name with no slash or leading dot")
        path = self.folder / f"{agent}{_SUFFIX}"
        if path.is_symlink():
            raise InputError(f"{path} is a symbolic link; replace it with the file itself")
        return path

    def read(self, agent: str, last: int | None = None) -> list[Record]:
        """The records, newest first. With `last`, only the end of the file is read."""
        records = islice(self._backwards(self.path(agent)), last)
        return sorted(records, key=lambda record: record.ran_at, reverse=True)  # a merge can leave lines out of order

    def append(self, agent: str, record: Record) -> None:
        """Call it with the folder locked."""
        first = _git(self._owner, "rev-list", "--max-parents=0", "HEAD").split() if self._owner else ()
        stamp = {"repository": {"path": str(self._owner), "first": first[-1]}} if first else {}
        line = json.dumps(to_line(agent, record) | stamp, separators=(",", ":")).encode()
        self._parse(line)  # the history cannot be corrected, so never write what we would not read
        append_line(self.path(agent), line)

    def _backwards(self, path: Path) -> Iterator[Record]:
        if not path.is_file() or not path.stat().st_size:
            return
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = len(data)
            number = 0  # unknown until a warning needs it: counting lines reads the whole file
            while end > 0:
                start = data.rfind(b"\n", 0, end) + 1
                try:
                    if (line := data[start:end].strip()) and (record := self._parse(line)):
                        yield record
                except InputError as error:
                    number = number or data[:start].count(b"\n") + 1
                    self._warn(f"{path}: skipped line {number}: {error}")
                end, number = start - 1, max(number - 1, 0)

    def _parse(self, line: bytes) -> Record | None:
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            marker = line.startswith((b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>"))
            raise InputError("it is a merge-conflict marker" if marker else "it is cut short or not JSON") from None
        match fields:
            case {"repository": {"path": path, "first": str(first)}} if self._owner and path != str(self._owner):
                # A clone has the same first commit, unless it is shallow.
                is_shallow = _git(self._owner, "rev-parse", "--is-shallow-repository") == "true"
                if not (is_shallow or _git(self._owner, "cat-file", "-t", "--end-of-options", first)):
                    return None
        return from_line(fields)


class Project(NamedTuple):
    root: Path
    name: str
    history: History
    epsilon: float
    threshold: float
    threshold_is_set: bool


def project_root(start: Path) -> Path:
    """The top of the working tree, or else `start`. It does not ask git, which keeps `show` quick."""
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def open_project(root: Path, flags: Mapping[str, Any] | None = None, warn: _Warn = lambda _: None) -> Project:
    """The project whose working tree is `root`. Flags are named as in SETTINGS."""
    found = read_config(root)
    config = found.section("trend")
    if unknown := sorted(config.keys() - SETTINGS):
        raise InputError(f"{found.file}: trend has no setting {unknown[0]!r}; choose from {', '.join(SETTINGS)}")
    chosen = _checked(config, f"{found.file}: trend: ") | _checked(flags or {}, "--")
    settings = _sf_project(root, chosen.get("env"), warn) | chosen
    name = settings.get("project") or _repository_name(root)
    folder = root / Path(settings["history-dir"]).expanduser() if "history-dir" in settings else _default_folder(name)
    if folder.is_relative_to(root) and ".." not in folder.parts and not folder.resolve().is_relative_to(root.resolve()):
        raise InputError(f"{folder} is a link out of the repository; remove it, or give history-dir the real path")
    epsilon, threshold = settings.get("epsilon", EPSILON), settings.get("threshold", THRESHOLD)
    history = History(folder, warn, None if settings.keys() & {"project", "history-dir"} else root)
    return Project(root, name, history, epsilon, threshold, "threshold" in settings)


def _checked(settings: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {key: _setting(key, value, prefix + key) for key, value in settings.items() if value is not None}


def _setting(key: str, value: object, place: str) -> str | float:
    if key in ("threshold", "epsilon"):
        return read_score(value, place)
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise InputError(f"{place} is {value!r}; give it as text")
    return value


def _sf_project(root: Path, env: str | None, warn: _Warn) -> dict[str, Any]:
    # ENV also names a POSIX shell's start-up file, so it counts only when there is an override of that name.
    override = f".claude/sf-project.{env or os.environ.get('ENV', '')}.json"
    if not (root / _SF_PROJECT).is_file():
        if env:
            raise InputError(f"{_SF_PROJECT} is missing, so there is no {env!r} to override it; add it or drop --env")
        return {}
    settings = _read_sf_project(root, _SF_PROJECT)
    if (root / override).is_file():
        return settings | _read_sf_project(root, override)
    if env:
        warn(f"{override} is missing, so {_SF_PROJECT} alone applies")
    return settings


def _read_sf_project(root: Path, file: str) -> dict[str, Any]:
    document = parse_json((root / file).read_bytes(), file)
    settings = {}
    for key, (section, name) in _SF_KEYS.items():
        fields = document.get(section) or {} if isinstance(document, dict) else None
        if not isinstance(fields, dict):
            raise InputError(f'{file}: cannot read {section}.{name}; write {{"{section}": {{"{name}": ...}}}}')
        if fields.get(name) is not None:
            settings[key] = _setting(key, fields[name], f"{file}: {section}.{name}")
    return settings


def _repository_name(root: Path) -> str:
    """The name of the main working tree, which all of a repository's worktrees can agree on."""
    if not (root / ".git").is_file():
        return root.name
    if not (found := _git(root, "rev-parse", "--git-common-dir")):
        raise InputError(f"{root / '.git'}: git cannot open the repository that it names; `git status` there says why")
    shared = (root / found).resolve()
    return shared.parent.name if shared.name.startswith(".") else shared.name.removesuffix(".git")


@cache
def _git(root: Path, *arguments: str) -> str:
    from eval_regression.versions.git import run_git  # `show` rarely needs it

    done = run_git(root, *arguments)
    return "" if done.returncode else os.fsdecode(done.stdout).rstrip("\n")


def _default_folder(name: str) -> Path:
    data = os.environ.get("CLAUDE_PLUGIN_DATA") or Path.home() / ".claude" / "plugin-data"
    letters = os.fsencode(name).lower().replace(b" ", b"_").replace(b"/", b"-")
    slug = re.sub(rb"[^a-z0-9_-]", b"", letters).decode()
    return Path(data, "argo", "agent-evals", slug or letters.hex()[:64])  # a name may have no ASCII at all
