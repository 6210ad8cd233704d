"""The part of the user's Claude Code settings that says where prompts go and how to log in.

Trials are isolated from all settings, so this part is handed back to them. A repository's own `.claude/settings.json`
is never obeyed: whoever opens a pull request could point it, and the key, at a host of their choice.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from eval_regression.config import claude_folder

_FILES = ("settings.json", "settings.local.json")
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode", "C:/Program Files/ClaudeCode")
_MANAGED_FILES = ("managed-settings.json", "managed-settings.d/*.json")
_KEYS = (
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "proxyAuthHelper",
    "modelOverrides",
)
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
    """The settings that fetch credentials or name models."""
    return {key: value for key, value in _settings().items() if key in _KEYS}


def endpoint_variables() -> dict[str, str]:
    """The entries of the `env` block that choose the provider, login, proxy and model. They beat the shell's."""
    return {name: value for name, value in _variables(_settings()) if _VARIABLES.fullmatch(name)}


def all_variables(places: Iterable[Path]) -> list[tuple[str, str]]:
    """The entries of every `env` block that holds at those places. They are for masking, and no trial gets them."""
    projects = {folder / ".claude" for place in places for folder in (place, *place.parents)}
    files = [folder / name for folder in (claude_folder(), *projects) for name in _FILES]
    files += [file for folder in _MANAGED for pattern in _MANAGED_FILES for file in Path(folder).glob(pattern)]
    return [entry for file in files for entry in _variables(_settings(file))]


def _variables(settings: dict[str, Any]) -> list[tuple[str, str]]:
    block = settings["env"] if isinstance(settings.get("env"), dict) else {}
    return [(name, value if isinstance(value, str) else json.dumps(value)) for name, value in block.items()]


def _settings(file: Path | None = None) -> dict[str, Any]:
    """Claude Code, too, goes on without a file that it cannot read."""
    with suppress(OSError, ValueError, RuntimeError):
        file = file or claude_folder() / _FILES[0]
        data = file.read_bytes() if file.is_file() else b"{}"
        if isinstance(settings := json.loads(data.decode(json.detect_encoding(data), "replace")), dict):
            return settings
    return {}
