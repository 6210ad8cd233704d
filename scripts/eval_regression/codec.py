"""Frozen dataclasses to JSON values and back.

Field names are therefore part of the stored formats: add a field with a default, and never rename one.
"""

import base64
import dataclasses
import hashlib
import json
import types
import typing
from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache, partial
from typing import Any, TypeVar

T = TypeVar("T")
_CLASS = "class"
IF_ABSENT = "if absent"
"""In a field's metadata: what it stood at before it was stored, where that is not today's default."""
ONCE_INLINE = "once inline"
"""In the metadata of a field that holds a dataclass: its fields were once stored directly in this one."""
UNHASHED = "unhashed"
"""In a field's metadata: `digest` leaves it out."""


def encode(value: object, tagged: bool = False, of_bytes: Callable[[bytes], object] | None = None) -> Any:
    """With `tagged`, each dataclass names its class, which `decode` needs where a field has a choice of them.

    `of_bytes` says what stands for bytes, in place of base64. Put the bytes back before decoding.
    """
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


def decode(kind: type[T], data: object) -> T:
    """Raises ValueError if the data is not of that shape."""
    try:
        return typing.cast(T, _decoder(typing.cast(Any, kind))(data))
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"not a {kind.__name__}: {error}") from None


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


@cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return _union_decoder(arguments)
    if origin is tuple and arguments[-1] is ...:
        item = _decoder(arguments[0])
        return lambda data: tuple(map(item, _checked(list, data)))
    if origin is tuple:
        items = tuple(map(_decoder, arguments))
        return lambda data: tuple(item(value) for item, value in zip(items, _checked(list, data), strict=True))
    if origin in (Mapping, dict):
        item = _decoder(arguments[1])
        return lambda data: {key: item(value) for key, value in data.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return _dataclass_decoder(kind)
    if kind is bytes:
        return lambda data: data if isinstance(data, bytes) else base64.b64decode(data)
    if kind in (str, int, bool, float):
        return partial(_checked, (int, float) if kind is float else kind)
    return kind if isinstance(kind, type) and issubclass(kind, Enum) else lambda data: data


def _dataclass_decoder(kind: type) -> Callable[[Any], Any]:
    hints = typing.get_type_hints(kind)
    fields = {field.name: _decoder(hints[field.name]) for field in dataclasses.fields(kind)}
    ready = {name: _ready_types(hints[name]) for name in fields}
    earlier = {
        field.name: field.metadata[IF_ABSENT] for field in dataclasses.fields(kind) if IF_ABSENT in field.metadata
    }
    inline = [field.name for field in dataclasses.fields(kind) if ONCE_INLINE in field.metadata]

    def decoded(data: Any) -> Any:
        if inline:
            data = dict.fromkeys(inline, data) | data
        values = {
            name: value if type(value) in ready[name] else fields[name](value)
            for name, value in data.items()
            if name in fields
        }
        return kind(**(earlier | values if earlier else values))

    return decoded


def _ready_types(hint: Any) -> set[Any]:
    """The values of a field that need no decoder. They are most of them, and a call for each would double the time."""
    choices = typing.get_args(hint) if typing.get_origin(hint) in (types.UnionType, typing.Union) else (hint,)
    return {str, int, bool, float, types.NoneType} & set(choices)


def _union_decoder(choices: tuple[Any, ...]) -> Callable[[Any], Any]:
    real = {choice.__name__: _decoder(choice) for choice in choices if choice is not types.NoneType}
    first = next(iter(real.values()))
    if len(real) == 1:
        return lambda data: None if data is None else first(data)
    return lambda data: real[data[_CLASS]](data) if isinstance(data, dict) else data


def _checked(kind: type | tuple[type, ...], data: Any) -> Any:
    if not isinstance(data, kind):
        raise TypeError(f"unexpected {type(data).__name__}")
    return data
