"""The part of the user's Claude Code settings that says where prompts go and how to log in.

Trials are isolated from all settings, so this part is handed back to them. A repository's own `.claude/settings.json`
is never read: whoever opens a pull request could point it, and the key, at a host of their choice.
"""

import json
import re
from contextlib import suppress
from typing import Any

from eval_regression.config import claude_folder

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
    block = _settings().get("env")
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in (block.items() if isinstance(block, dict) else ())
        if _VARIABLES.fullmatch(name)
    }


def _settings() -> dict[str, Any]:
    """Claude Code, too, goes on without a file that it cannot read."""
    with suppress(OSError, ValueError, RuntimeError):
        data = (claude_folder() / "settings.json").read_bytes()
        if isinstance(settings := json.loads(data.decode(json.detect_encoding(data), "replace")), dict):
            return settings
    return {}
