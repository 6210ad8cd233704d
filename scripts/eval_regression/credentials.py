"""Keeping the user's credentials out of what we save, since workspaces become CI artifacts."""

import json
import os
import re
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from eval_regression.credential_shapes import without_credentials
from eval_regression.user_settings import all_variables, endpoint_variables

T = TypeVar("T")

_NAME = re.compile(r"(KEYS?|TOKEN|SECRETS?|PASS(WORD|WD|PHRASE)|CREDENTIALS?)(_|$)|_(PAT|PWD|AUTH|HEADERS)$", re.I)
_ABOUT_A_CREDENTIAL = re.compile(r"GIT_CONFIG_KEY.*|.*_(FILE|PATH|DIR)")
_IN_A_URL = re.compile(r"://[^/@:\s]*:([^/@\s]+)@")
_IN_A_HEADER = re.compile(r"(?:key|token|secret|auth)[\w-]*:(?: *Bearer| *Basic)? *(\S+)", re.IGNORECASE)
_ORDINARY = re.compile(r".{0,7}|[a-z]{1,11}")  # masking `true` or `postgres` would garble ordinary text
_TOKEN = re.compile(r"[\w+=.-]{32,}")  # not a path or a sentence, whose start may well stand elsewhere
_RANDOM = re.compile(r"(?=.*[0-9])(?=.*[a-z])(?=.*[A-Z])(?=.*[A-Za-z0-9]{16})[\w+=-]+")  # whatever its name
_SHORTEST_PIECE = 20


class Mask:
    """Replaces each known credential with `[masked NAME]`, and whatever has the shape of one with `[masked]`."""

    def __init__(self, *projects: Path) -> None:
        """It knows the settings of the `projects`, of the working directory and of each path on the command line."""
        named = map(Path, filter(os.path.exists, sys.argv[1:]))
        settings = all_variables(place.resolve() for place in (Path(), *named, *projects))
        secrets = [(name, each) for name, value in (*os.environ.items(), *settings) for each in _secrets(name, value)]
        secrets += [(name, value) for name, value in settings if _RANDOM.fullmatch(value)]
        found = {
            spelling: f"[masked {name}]"
            for name, secret in secrets
            if not _ORDINARY.fullmatch(secret)
            for spelling in (secret, json.dumps(secret, ensure_ascii=False)[1:-1])  # as a trace has it
        }
        self._secrets = sorted(found.items(), key=lambda item: -len(item[0]))

    def __call__(self, value: T) -> T:
        """Mask text or bytes, or all of them inside a dataclass, mapping or sequence."""
        return cast(T, self._mask(value))

    def _mask(self, value: Any) -> Any:
        if isinstance(value, str):
            for secret, label in self._secrets:
                value = _without_pieces(value.replace(secret, label), secret, label)
            return without_credentials(value)
        if names := _field_names(value.__class__):
            return self._mask_fields(value, names)
        if isinstance(value, tuple | list):
            return getattr(value, "_make", type(value))(map(self._mask, value))  # a named tuple has `_make`
        if isinstance(value, bytes):
            return self._mask(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if isinstance(value, Mapping):
            return {self._mask(key): self._mask(item) for key, item in value.items()}
        return value

    def _mask_fields(self, value: Any, names: tuple[str, ...]) -> Any:
        """A record has some hundred thousand fields. Most are empty or numbers, and nearly all stay as they are."""
        for name in names:
            if (item := getattr(value, name)) and not isinstance(item, int | float):
                masked = self._mask(item)
                if masked is not item and masked != item:
                    import dataclasses  # loading it takes as long as starting Python, and `show` has no use for it

                    value = dataclasses.replace(value, **{name: masked})
        return value


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    fields = getattr(kind, "__dataclass_fields__", {})
    return tuple(name for name, field in fields.items() if "ClassVar" not in str(field.type))


def credential_names() -> list[str]:
    """The variables of a trial that hold one."""
    variables = (*os.environ.items(), *endpoint_variables().items())
    return sorted({name for name, value in variables if _secrets(name, value)})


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
