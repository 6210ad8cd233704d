"""The optional file of defaults, `.claude/eval-regression.yaml`."""

from pathlib import Path
from typing import Any

from eval_regression.errors import InputError
from eval_regression.files import parse_yaml

CONFIG_FILE = ".claude/eval-regression.yaml"
SECTIONS = ("trend", "corpus")


def read_config(root: Path, section: str | None = None) -> dict[str, Any]:
    """The top-level settings or those of one section, with each key spelled like its flag: `history-dir`."""
    path = root / CONFIG_FILE
    settings = _settings(parse_yaml(path.read_bytes(), CONFIG_FILE) if path.is_file() else None, "the file")
    if section:
        return _settings(settings.get(section), f'"{section}"')
    return {key: value for key, value in settings.items() if key not in SECTIONS}


def _settings(value: object, place: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise InputError(f"{CONFIG_FILE}: {place} is not a mapping; write one `name: value` per line")
    return {str(key).replace("_", "-"): item for key, item in value.items()}
