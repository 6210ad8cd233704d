"""Parsing users' files with errors that name the place, and writing files whole or not at all."""

import io
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from eval_regression.limits import NESTING, YAML_NODES
from eval_regression.messages import InputError, one_line

_FRONTMATTER = re.compile(r"\A\s*?---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_CHARACTERS_PER_NODE = 32
_Forms = Mapping[str, str]
_READS_BACK = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.0|\.[0-9]*[1-9])?")
_YAML_REMEDIES = {
    "escape": "put text that holds a backslash in single quotes",
    "another document": "remove this line of ---",
    "alphabetic or numeric": "put text that starts with * or & in quotes",
    "undefined alias": "put text that starts with * or & in quotes",
    "": "indent with plain spaces, quote text that holds a colon, and leave out any ``` fence",
}
"""By words of the parser's complaint."""
PROSE = (".md", ".mdx", ".markdown", ".txt")


def parse_text(data: bytes, name: str) -> str:
    try:
        return io.StringIO(data.decode("utf-8-sig"), newline=None).read()
    except UnicodeDecodeError as error:
        raise _not_utf8(error, name) from None


def own_text(module: str, name: str) -> str:
    """A file of ours, such as a prompt, that lies beside the module with this `__file__`."""
    return Path(module).with_name(name).read_text("utf-8").rstrip("\n")


def decoded(content: bytes) -> str:
    """For a file that Claude Code reads whatever it holds."""
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def parse_json(data: bytes, name: str, *, unique_keys: bool = False) -> Any:
    """With `unique_keys`, a repeated key is an error instead of silently replacing the first."""
    try:
        return json.loads(data, object_pairs_hook=partial(_without_repeats, name) if unique_keys else None)
    except UnicodeDecodeError as error:
        raise _not_utf8(error, name) from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{name}: {place}: not valid JSON {_json_fault(error)}") from None
    except (MemoryError, RecursionError, ValueError):
        raise InputError(f"{name}: a value is nested too deeply or is too long; simplify it") from None


def parse_yaml(
    data: bytes | str, name: str, *, unique_keys: bool = False, texts: Collection[str] = (), types: _Forms | None = None
) -> Any:
    """Under the keys in `texts`, a value such as `3.10`, `12:30` or `yes` stays as it was typed.

    With `types`, every value stays so, unless it has the form that is given there for one of YAML's types.
    """
    import yaml

    loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    if types is not None:
        resolvers = [(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{form})$")) for tag, form in types.items()]
        loader = type("Loader", (loader,), {"yaml_implicit_resolvers": {None: resolvers}})
    try:
        _check_yaml_size(yaml.parse(data, loader), name)
        if (top := yaml.compose(data, loader)) is None:
            return None
        _prepare(top, name, unique_keys, texts)
        return yaml.constructor.SafeConstructor().construct_document(top)
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        remedy = next(remedy for sign, remedy in _YAML_REMEDIES.items() if sign in str(error.problem))
        raise InputError(f"{name}: {place}not valid YAML ({error.problem}); {remedy}") from None
    except MemoryError:
        raise InputError(f"{name}: does not fit in memory; split it") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{name}: position {error.position}: {error.reason}; save it as plain UTF-8") from None
    except (AttributeError, LookupError, ValueError) as error:  # PyYAML's constructors let these through
        raise InputError(f"{name}: a date, number or !!tag is impossible ({error}); put it in quotes") from None


def objects_in(value: object) -> list[dict[str, Any]]:
    """Those in a parsed list. Anything but a list has none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def texts_in(value: object) -> list[str]:
    """Those in a parsed list. A lone text is a list of one."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def split_frontmatter(text: str) -> tuple[str, str]:
    match = _FRONTMATTER.match(text)
    return (match[1], text[match.end() :]) if match else ("", text)


def write_atomically(path: Path, data: bytes | str) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        draft.write_bytes(_as_bytes(data))
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


def update_file(path: Path, change: Callable[[bytes], bytes | str]) -> bool:
    """Change a user's file under a lock, so that nobody's change is lost. Returns whether anything changed."""
    with locked(path.parent):
        before = path.read_bytes() if path.exists() else b""
        after = _as_bytes(change(before))
        if after != before:
            write_atomically(path, after)
        return after != before


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep our other processes from changing the folder's files. It leaves no lock file there, and does not nest."""
    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":  # which cannot lock a folder
        import tempfile

        from filelock import FileLock

        with FileLock(Path(tempfile.gettempdir(), f"eval-regression-{folder.stat().st_ino}.lock")):
            yield
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def write_output(path: Path, data: bytes | str) -> None:
    """Write a file that the user named in a flag. A link, a FIFO or a device is written through, and stays."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        path.write_bytes(_as_bytes(data))
    else:
        write_atomically(path, data)


def write_file(path: Path, data: bytes | str) -> None:
    """For a folder of our own that nobody reads yet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_as_bytes(data))


def append_line(path: Path, line: bytes) -> None:
    """Add a line in one write. A last line that a crash tore costs only itself."""
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        torn = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * torn + line + b"\n")


def is_binary(content: bytes) -> bool:
    return b"\0" in content


def json_text(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _as_bytes(data: bytes | str) -> bytes:
    return data.encode(errors="replace") if isinstance(data, str) else data


def _not_utf8(error: UnicodeDecodeError, name: str) -> InputError:
    line = error.object.count(b"\n", 0, error.start) + 1
    return InputError(f"{name}: line {line} is not UTF-8; save the file as UTF-8")


def _json_fault(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 20]
    if rest.startswith(("//", "/*", "#", "```")):
        return "(it allows no comment or ``` fence); remove it"
    if before.endswith(",") and rest.startswith(("]", "}")):
        return "(a comma follows the last item); remove it"
    return f"({error.msg}); correct the syntax at {rest!r}" if rest else f"({error.msg}); the file ends too early"


def _without_repeats(name: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        start = one_line(repr(pairs[0][1]), 40)
        raise InputError(f'{name}: "{key}" comes twice in the object whose first value is {start}; merge the two')
    return values


def _prepare(node: Any, name: str, unique_keys: bool, texts: Collection[str]) -> None:
    seen = set()
    for key, value in node.value if node.id == "mapping" else ():
        if key.id == "scalar" and key.value != "<<":
            if unique_keys and key.value in seen:
                place = f"line {key.start_mark.line + 1}"
                raise InputError(f'{name}: {place}: "{key.value}" comes twice; merge the two, or add a missing "-"')
            seen.add(key.value)
            if key.value in texts:
                _keep_texts(value.value if value.id == "sequence" else [value])
        _prepare(value, name, unique_keys, texts)
    for item in node.value if node.id == "sequence" else ():
        _prepare(item, name, unique_keys, texts)


def _keep_texts(nodes: Iterable[Any]) -> None:
    """A number that reads back as typed stays one, because stored hashes hold it so."""
    for node in nodes:
        if node.tag.endswith((":bool", ":int", ":float", ":timestamp")) and not _READS_BACK.fullmatch(node.value):
            node.tag = "tag:yaml.org,2002:str"


def _check_yaml_size(events: Iterable[Any], name: str) -> None:
    """Measure the document from its events, before deep nesting or aliases of aliases can do harm."""
    import yaml

    nodes = deepest = 0
    anchored: dict[str | None, tuple[int, int]] = {}
    opened: list[tuple[str | None, int, int]] = []
    for event in events:
        size, height = 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes, deepest))
            deepest = 0
            anchored[event.anchor] = (YAML_NODES, 0)  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, outer = opened.pop()
            anchored[anchor] = (nodes - before, deepest - len(opened))
            deepest = max(deepest, outer)
        elif isinstance(event, yaml.ScalarEvent):
            size += len(event.value) // _CHARACTERS_PER_NODE
            anchored[event.anchor] = (size, 0)
        elif isinstance(event, yaml.AliasEvent):
            size, height = anchored.get(event.anchor, (1, 0))
        nodes += size
        deepest = max(deepest, len(opened) + height)
        if deepest > NESTING:
            raise InputError(f"{name}: nested more than {NESTING} levels deep; flatten it")
        if nodes > YAML_NODES:
            raise InputError(f"{name}: expands to more than {YAML_NODES:,} values; split it or use fewer aliases")
