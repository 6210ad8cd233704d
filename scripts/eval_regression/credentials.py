"""Keeping the user's credentials out of what we save, since workspaces become CI artifacts."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any, TypeVar, cast

from eval_regression.user_settings import endpoint_variables

T = TypeVar("T")

_NAME = re.compile(r"(KEYS?|TOKEN|SECRETS?|PASS(WORD|WD|PHRASE)|CREDENTIALS?)(_|$)|_(PAT|PWD|AUTH|HEADERS)$", re.I)
_ABOUT_A_CREDENTIAL = re.compile(r"GIT_CONFIG_KEY.*|.*_(FILE|PATH|DIR)")
_IN_A_URL = re.compile(r"://[^/@:\s]*:([^/@\s]+)@")
_IN_A_HEADER = re.compile(r"(?:key|token|secret|auth)[\w-]*:(?: *Bearer| *Basic)? *(\S+)", re.IGNORECASE)
_ORDINARY = re.compile(r".{0,7}|[a-z]{1,11}")  # masking `true` or `postgres` would garble ordinary text
_TOKEN = re.compile(r"[\w+=.-]{32,}")  # not a path or a sentence, whose start may well stand elsewhere
_SHORTEST_PIECE = 20


class Mask:
    """Replaces each credential with `[masked NAME]`."""

    def __init__(self) -> None:
        found = {
            spelling: f"[masked {name}]"
            for name, value in _variables()
            for secret in _secrets(name, value)
            if not _ORDINARY.fullmatch(secret)
            for spelling in (secret, json.dumps(secret, ensure_ascii=False)[1:-1])  # as a trace has it
        }
        self._secrets = sorted(found.items(), key=lambda item: -len(item[0]))

    def __call__(self, value: T) -> T:
        """Mask text or bytes, or all of them inside a dataclass, mapping or sequence."""
        return cast(T, self._mask(value)) if self._secrets else value

    def _mask(self, value: Any) -> Any:
        if isinstance(value, bytes):
            return self._mask(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if isinstance(value, str):
            for secret, label in self._secrets:
                value = _without_pieces(value.replace(secret, label), secret, label)
            return value
        if hasattr(value, "__dataclass_fields__"):
            import dataclasses  # loading it takes as long as starting Python, and `show` has no other use for it

            fields = {field.name: self._mask(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return dataclasses.replace(value, **fields)
        if isinstance(value, Mapping):
            return {self._mask(key): self._mask(item) for key, item in value.items()}
        return type(value)(map(self._mask, value)) if isinstance(value, tuple | list) else value


def credential_names() -> list[str]:
    """The variables that hold one."""
    return sorted({name for name, value in _variables() if _secrets(name, value)})


def _variables() -> list[tuple[str, str]]:
    return [*os.environ.items(), *endpoint_variables().items()]


def _secrets(name: str, value: str) -> list[str]:
    if not _NAME.search(name) or _ABOUT_A_CREDENTIAL.fullmatch(name):
        return _IN_A_URL.findall(value)
    return [value.strip(), *(_IN_A_HEADER.findall(value) if name.upper().endswith("HEADERS") else ())]


def _without_pieces(text: str, secret: str, label: str) -> str:
    """An error message is cut to length before it gets here, which can leave the start or the end of a token."""
    if (secret[:_SHORTEST_PIECE] in text or secret[-_SHORTEST_PIECE:] in text) and _TOKEN.fullmatch(secret):
        for length in range(len(secret) - 1, _SHORTEST_PIECE - 1, -1):
            text = text.replace(secret[:length], label).replace(secret[-length:], label)
    return text
