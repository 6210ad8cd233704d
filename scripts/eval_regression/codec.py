"""Frozen dataclasses to JSON values and back. Field names are stored: add one with a default, and never rename one."""

import base64
import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, TypeVar

from eval_regression.collecting import closure

T = TypeVar("T")
_CLASS = "class"
UNHASHED = "unhashed"  # in a field's metadata: `digest` leaves it out


def encode(value: object, tagged: bool = False, of_bytes: Callable[[bytes], object] | None = None) -> Any:
    """`decode` needs a `tagged` value where a field is of a base class. `of_bytes` takes the place of base64."""
    if value is None or type(value) in (str, int, float, bool):  # most are, and the tests below are slow
        return value
    if dataclasses.is_dataclass(value):
        fields = {each.name: encode(getattr(value, each.name), tagged, of_bytes) for each in dataclasses.fields(value)}
        return {_CLASS: type(value).__name__, **fields} if tagged else fields
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, bytes):
        return of_bytes(value) if of_bytes else base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return {key: encode(item, tagged, of_bytes) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item, tagged, of_bytes) for item in value]
    return value


def picked(value: object, *names: str) -> dict[str, Any]:
    """Some of its attributes, encoded under their own names."""
    return {name: encode(getattr(value, name)) for name in names}


def decode(kind: type[T], data: object) -> T:
    """Raises ValueError if the data is not of that shape."""
    import msgspec

    try:
        return msgspec.convert(data, kind, dec_hook=_of_a_subclass)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _of_a_subclass(kind: type, data: Any) -> Any:
    """For a field whose type is a base class. The tag says which subclass it holds."""
    family: list[type] = closure(kind.__subclasses__(), type.__subclasses__)
    for each in family:
        if isinstance(data, dict) and each.__name__ == data.get(_CLASS):
            return decode(each, data)
    raise ValueError(f"not a {kind.__name__}")


def digest(*values: object) -> str:
    """A short name for the values, the same on every machine."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=_digestible).encode()).hexdigest()[:24]


def _digestible(value: Any) -> Any:
    """Bytes stand as their hash, so that a large version is never copied."""
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, Enum):
        return value.value
    hashed = (field.name for field in dataclasses.fields(value) if UNHASHED not in field.metadata)
    return {name: getattr(value, name) for name in hashed}
