"""Where settings live: our optional file of defaults, `.claude/eval-regression.yaml`, and Claude Code's folder."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from eval_regression.errors import InputError
from eval_regression.files import parse_yaml

CONFIG_FILES = (".claude/eval-regression.yaml", ".claude/eval-regression.yml")
SECTIONS = ("trend", "corpus", "reach", "dependencies")
_TREND_SETTINGS = ("project", "threshold", "epsilon", "history-dir")
"""These may also stand at the top level."""


class Config(NamedTuple):
    file: str
    values: dict[str, Any]
    """Each key is spelled like its flag: `history-dir`."""

    @property
    def flags(self) -> dict[str, Any]:
        return {key: value for key, value in self.values.items() if key not in (*SECTIONS, *_TREND_SETTINGS)}

    def section(self, name: str) -> dict[str, Any]:
        above = {key: value for key, value in self.values.items() if name == "trend" and key in _TREND_SETTINGS}
        return above | _settings(self.values.get(name), f'{self.file}: "{name}"')


def claude_folder() -> Path:
    """Where Claude Code keeps the user's settings and plugins."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def read_config(root: Path) -> Config:
    return load_config(lambda name: (root / name).is_file(), lambda name: (root / name).read_bytes())


def load_config(is_file: Callable[[str], bool], read: Callable[[str], bytes]) -> Config:
    """The config of any tree, given two of its methods."""
    match list(filter(is_file, CONFIG_FILES)):
        case [file]:
            values = parse_yaml(read(file), file, unique_keys=True, texts=("base", "project"))
            return Config(file, _settings(values, f"{file}: the file"))
        case [file, other]:
            raise InputError(f"{other}: {file} exists too; move its settings there, and delete it")
    return Config(CONFIG_FILES[0], {})


def _settings(value: object, place: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise InputError(f"{place} is not a mapping; write one `name: value` per line")
    return {str(key).replace("_", "-"): item for key, item in value.items()}
