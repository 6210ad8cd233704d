"""The `last_eval` and `pass_rate` that a YAML suite keeps about itself.

Writing YAML out again would lose its comments and layout, so the two values are replaced where they stand.
"""

import re
from dataclasses import dataclass

from eval_regression.errors import InputError
from eval_regression.verdict.findings import points

_NUMBER = re.compile(r"([0-9]*\.?[0-9]+) ?(%?)")
_NULLS = ("", "~", "null", "Null", "NULL")
_BOM = "\N{ZERO WIDTH NO-BREAK SPACE}"


@dataclass(frozen=True)
class _Value:
    text: str
    start: int
    end: int
    quote: str
    replaceable: bool
    """False for a block scalar, and for an anchor or a tag, which other text may depend on."""


class StoredScore:
    def __init__(self, content: bytes, name: str) -> None:
        import yaml

        self._name = name
        try:
            self._text = content.decode()
            self._values = _top_level(self._text)
        except (UnicodeDecodeError, yaml.YAMLError):
            raise InputError(f"{name}: its stored score cannot be found; save it as UTF-8, with no tabs") from None

    def value(self, key: str) -> str | None:
        value = self._values.get(key)
        return None if value is None or value.text in _NULLS else value.text

    @property
    def pass_rate(self) -> float | None:
        """From 0 to 1, whichever scale the file uses."""
        text = self.value("pass_rate")
        if text is None:
            return None
        match = _NUMBER.fullmatch(text)
        if not match or float(match[1]) > 100:
            raise InputError(f"{self._name}: pass_rate is {text!r}; write a percentage, a fraction of 1 or null")
        return float(match[1]) if _is_fraction(text) else float(match[1]) / 100

    def updated(self, date: str, rate: float) -> bytes:
        """The file with those two values changed. A key that it lacks is not added."""
        former = self.value("pass_rate") if self.pass_rate is not None else None
        day = date if self.value("last_eval") or self._is_quoted("last_eval") else f'"{date}"'
        wanted = {"last_eval": day, "pass_rate": _spelled(rate, former or "100")}
        text = self._text
        for key in sorted(wanted.keys() & self._values, key=lambda key: -self._values[key].start):
            value = self._values[key]
            if not value.replaceable:
                raise InputError(f"{self._name}: {key} is not a plain value on its own; write `{key}: null`")
            space = " " if value.start == value.end else ""
            text = f"{text[: value.start]}{space}{value.quote}{wanted[key]}{value.quote}{text[value.end :]}"
        return text.encode()

    def _is_quoted(self, key: str) -> bool:
        return key in self._values and bool(self._values[key].quote)


def _is_fraction(text: str) -> bool:
    """`1` is a full score, and `0` is a percentage so that a file in percent stays that way."""
    return not text.endswith("%") and text != "0" and float(text) <= 1


def _spelled(rate: float, like: str) -> str:
    if _is_fraction(like):
        return str(round(float(rate), 3))
    percent = round(points(rate), 1)
    return f"{percent:g}%" if like.endswith("%") or 0 < percent <= 1 else f"{percent:g}"


def _top_level(text: str) -> dict[str, _Value]:
    """The Python parser, because libyaml's offsets count bytes or characters depending on its release."""
    import yaml

    shift = len(_BOM) if text.startswith(_BOM) else 0
    nodes: list[_Value] = []
    depth = 0
    for event in yaml.parse(text[shift:], yaml.SafeLoader):
        if depth == 0 and isinstance(event, yaml.SequenceStartEvent):
            return {}
        if depth == 1 and isinstance(event, yaml.NodeEvent):
            style = getattr(event, "style", None) or ""
            plain = isinstance(event, yaml.ScalarEvent) and not (event.anchor or event.tag or style in ("|", ">"))
            start, end = (shift + mark.index for mark in (event.start_mark, event.end_mark))  # type: ignore[union-attr]
            nodes.append(_Value(getattr(event, "value", "").strip(), start, end, style, plain))
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
    return {key.text: value for key, value in zip(nodes[::2], nodes[1::2], strict=True)}
