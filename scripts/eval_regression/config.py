"""Settings: our optional `.claude/eval-regression.yaml`, and the user's own for Claude Code.

Trials are isolated from all of Claude Code's settings, so the part that says where prompts go and how to log in is
handed back to them. A repository's own `.claude/settings.json` is never obeyed: whoever opens a pull request could
point it, and the key, at a host of their choice.
"""

import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from eval_regression.files import parse_yaml
from eval_regression.messages import InputError

CONFIG_FILES = (".claude/eval-regression.yaml", ".claude/eval-regression.yml")
SECTIONS = ("trend", "corpus", "reach", "dependencies")
_TREND_SETTINGS = ("project", "threshold", "epsilon", "history-dir")  # these may also stand at the top level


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
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def read_config(root: Path) -> Config:
    return load_config(lambda name: (root / name).is_file(), lambda name: (root / name).read_bytes())


def load_config(is_file: Callable[[str], bool], read: Callable[[str], bytes]) -> Config:
    match list(filter(is_file, CONFIG_FILES)):
        case [file]:
            values = parse_yaml(read(file), file, unique_keys=True, texts=("base", "project"))
            return Config(file, _settings(values, f"{file}: the file"))
        case [file, other]:
            raise InputError(f"{other}: {file} exists too; move its settings there, and delete it")
    for file in CONFIG_FILES:
        if is_file(typed := re.sub(r"\w+$", lambda suffix: suffix[0].upper(), file)):  # macOS would have read it
            raise InputError(f"{typed}: is not read under this name; rename it to {file}")
    return Config(CONFIG_FILES[0], {})


def _settings(value: object, place: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise InputError(f"{place} is not a mapping; write one `name: value` per line")
    return {str(key).replace("_", "-"): item for key, item in value.items()}


_SETTINGS_FILES = ("settings.json", "settings.local.json")
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode", "C:/Program Files/ClaudeCode")
_MANAGED_FILES = ("managed-settings.json", "managed-settings.d/*.json")
_LOGIN_KEYS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "proxyAuthHelper")
_VARIABLES = re.compile(
    r"""(ANTHROPIC|AWS|AZURE|CLOUDSDK|GCLOUD|GOOGLE|VERTEX)_\w+ | CLOUD_ML_REGION
    | CLAUDE_CODE_(USE_(ANTHROPIC_\w+|BEDROCK|FOUNDRY|GATEWAY\w*|MANTLE|VERTEX) | SKIP_\w+_AUTH)
    | CLAUDE_CODE_(OAUTH_\w+ | API_KEY_HELPER_\w+ | CLIENT_(CERT|KEY)\w* | CERT_STORE | \w*PROXY\w* | SUBAGENT_MODEL)
    | (?i:(HTTPS?|ALL|NO)_PROXY) | NODE_EXTRA_CA_CERTS | NODE_TLS_REJECT_UNAUTHORIZED | SSL_CERT_(FILE|DIR)
    # Gateways need these to accept a request at all.
    | API_TIMEOUT_MS | DISABLE_PROMPT_CACHING\w* | CLAUDE_CODE_(EXTRA_BODY|MAX_OUTPUT_TOKENS|DISABLE_EXPERIMENTAL_BETAS)
    # These keep Claude Code from calling other hosts.
    | CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC | DISABLE_(TELEMETRY|ERROR_REPORTING)""",
    re.VERBOSE,
)


def endpoint_settings() -> dict[str, Any]:
    return {key: value for key, value in _claude_settings().items() if key in (*_LOGIN_KEYS, "modelOverrides")}


def endpoint_variables() -> dict[str, str]:
    """The entries of the `env` block that choose the provider, login, proxy and model. They beat the shell's."""
    return {name: value for name, value in _variables(_claude_settings()) if _VARIABLES.fullmatch(name)}


def all_variables(places: Iterable[Path]) -> list[tuple[str, str]]:
    """The entries of every `env` block that holds at those places. They are for masking, and no trial gets them."""
    projects = {folder / ".claude" for place in places for folder in (place, *place.parents)}
    files = [folder / name for folder in (claude_folder(), *projects) for name in _SETTINGS_FILES]
    files += [file for folder in _MANAGED for pattern in _MANAGED_FILES for file in Path(folder).glob(pattern)]
    return [entry for file in files for entry in _variables(_claude_settings(file))]


def _variables(settings: dict[str, Any]) -> list[tuple[str, str]]:
    block = settings["env"] if isinstance(settings.get("env"), dict) else {}
    return [(name, value if isinstance(value, str) else json.dumps(value)) for name, value in block.items()]


def _claude_settings(file: Path | None = None) -> dict[str, Any]:
    """Claude Code, too, goes on without a file that it cannot read."""
    with suppress(OSError, ValueError, RuntimeError):
        file = file or claude_folder() / _SETTINGS_FILES[0]
        data = file.read_bytes() if file.is_file() else b"{}"
        if isinstance(settings := json.loads(data.decode(json.detect_encoding(data), "replace")), dict):
            return settings
    return {}
