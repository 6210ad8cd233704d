"""Where settings live: our optional file of defaults, `.claude/eval-regression.yaml`, and Claude Code's folder."""

import os
from pathlib import Path
from typing import Any

from eval_regression.errors import InputError
from eval_regression.files import parse_yaml

CONFIG_FILE = ".claude/eval-regression.yaml"
SECTIONS = ("trend", "corpus", "reach")
_TREND_SETTINGS = ("project", "threshold", "epsilon", "history-dir")
"""These may also stand at the top level."""


def claude_folder() -> Path:
    """Where Claude Code keeps the user's settings and plugins."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def read_config(root: Path, section: str | None = None) -> dict[str, Any]:
    """The top-level settings or those of one section, with each key spelled like its flag: `history-dir`."""
    path = root / CONFIG_FILE
    return parse_config(path.read_bytes(), section) if path.is_file() else {}


def parse_config(data: bytes, section: str | None = None) -> dict[str, Any]:
    settings = _top_level(data)
    trend = {key: settings.pop(key) for key in _TREND_SETTINGS if key in settings}
    if section:
        return (trend if section == "trend" else {}) | _settings(settings.get(section), f'"{section}"')
    return {key: value for key, value in settings.items() if key not in SECTIONS}


def reach_setting(data: bytes) -> object:
    return _top_level(data).get("reach")


def _top_level(data: bytes) -> dict[str, Any]:
    return _settings(parse_yaml(data, CONFIG_FILE, unique_keys=True, texts=("base", "project")), "the file")


def _settings(value: object, place: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise InputError(f"{CONFIG_FILE}: {place} is not a mapping; write one `name: value` per line")
    return {str(key).replace("_", "-"): item for key, item in value.items()}
