"""Parsing users' files with errors that name the place, and writing files whole or not at all."""

import json
import os
import re
from pathlib import Path
from typing import Any

from eval_regression import limits
from eval_regression.errors import InputError

_FRONTMATTER = re.compile(r"\A\s*?---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)


def parse_text(data: bytes, name: str) -> str:
    """Decode a text file, with plain line feeds."""
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise _not_utf8(error, name) from None


def parse_json(data: bytes, name: str) -> Any:
    try:
        return json.loads(data)
    except UnicodeDecodeError as error:
        raise _not_utf8(error, name) from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{name}: {place}: not valid JSON ({error.msg}); correct the syntax there") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name}: a value is nested too deeply or a number is too long; simplify it") from None


def parse_yaml(data: bytes | str, name: str) -> Any:
    import yaml

    try:
        _check_yaml_size(data, name)
        return yaml.safe_load(data)
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{name}: {place}not valid YAML ({error.problem}); correct the syntax there") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{name}: position {error.position}: {error.reason}; save it as plain UTF-8") from None
    except ValueError as error:
        raise InputError(f"{name}: a date or number is impossible ({error}); put it in quotes") from None


def split_frontmatter(text: str) -> tuple[str, str]:
    """Return a Markdown file's YAML header, empty if it has none, and its body."""
    match = _FRONTMATTER.match(text)
    return (match[1], text[match.end() :]) if match else ("", text)


def write_atomically(path: Path, data: bytes | str) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        draft.write_bytes(data.encode(errors="replace") if isinstance(data, str) else data)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


def json_text(value: object) -> str:
    """The JSON that we print and save for people to read."""
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _not_utf8(error: UnicodeDecodeError, name: str) -> InputError:
    line = error.object.count(b"\n", 0, error.start) + 1
    return InputError(f"{name}: line {line} is not UTF-8; save the file as UTF-8")


def _check_yaml_size(data: bytes | str, name: str) -> None:
    """Measure the document from its events, before deep nesting or aliases of aliases can do harm."""
    import yaml

    nodes = 0
    anchored: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(data, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
            anchored[event.anchor] = limits.YAML_NODES  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            anchored[anchor] = nodes - before
        nodes += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > limits.NESTING:
            raise InputError(f"{name}: nested more than {limits.NESTING} levels deep; flatten it")
        if nodes > limits.YAML_NODES:
            raise InputError(f"{name}: expands to more than {limits.YAML_NODES:,} values; use fewer aliases")
