"""Keeping the environment's credentials out of what we save, since workspaces become CI artifacts."""

import dataclasses
import os
import re
from collections.abc import Mapping
from typing import Any, TypeVar, cast

T = TypeVar("T")

_NAME = re.compile(r"(^|_)(\w*KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|PAT|CUSTOM_HEADERS)(_|$)", re.IGNORECASE)
_SHORTEST = 8  # shorter values, such as `1` or `true`, would mask ordinary text


class Mask:
    """Replaces each credential with `[masked NAME]`."""

    def __init__(self) -> None:
        found = {
            value.strip(): f"[masked {name}]"
            for name, value in os.environ.items()
            if _NAME.search(name) and len(value.strip()) >= _SHORTEST and not name.startswith("GIT_CONFIG_KEY")
        }
        self._secrets = sorted(found.items(), key=lambda item: -len(item[0]))

    def __call__(self, value: T) -> T:
        """Mask text or bytes, or all of them inside a dataclass, mapping or sequence."""
        return cast(T, self._mask(value)) if self._secrets else value

    def _mask(self, value: Any) -> Any:
        if isinstance(value, str | bytes):
            spell: Any = str if isinstance(value, str) else os.fsencode
            for secret, label in self._secrets:
                value = value.replace(spell(secret), spell(label))
            return value
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {field.name: self._mask(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return dataclasses.replace(value, **fields)
        if isinstance(value, Mapping):
            return {self._mask(key): self._mask(item) for key, item in value.items()}
        return type(value)(map(self._mask, value)) if isinstance(value, tuple | list) else value
