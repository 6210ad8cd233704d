"""A conversation as Claude Code saves it: one JSON object to a line, of many types that we pass over."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eval_regression.config import claude_folder
from eval_regression.files import decoded, objects_in
from eval_regression.messages import InputError
from eval_regression.suite.fields import as_text

Row = Mapping[str, Any]

_ITS_TAGS = r"system-reminder|ide_\w+|task-notification|local-command-\w+|bash-\w+"
_NOT_TYPED = re.compile(rf"<({_ITS_TAGS})>.*?</\1>|^\[Request interrupted[^]]*\]$", re.DOTALL)
_COMMAND = re.compile(r"<command-name>/?(.*?)</command-name>(?:.*<command-args>(.*)</command-args>)?", re.DOTALL)
_SAVED_APART = re.compile(r"(?:<persisted-output>\n|Error: result ).*saved to.*[/\\]tool-results[/\\]([\w.-]*\w)")
_NUMBERED = re.compile(r"^ *(\d+)[\t\u2192](.*)$", re.MULTILINE)
_LINES_IN_A_READ = 2000


@dataclass
class Call:
    name: str
    input: Row
    result: str | None = None
    """None if it never returned, or is no longer on disk."""
    failed: bool = False
    content: str | None = None
    """The text of the file that it read, if it read all of it."""


@dataclass
class Turn:
    message: str
    command: str = ""
    """The slash command that the message was given to."""
    calls: list[Call] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    """What the user chose each time that the agent asked with AskUserQuestion."""
    answered: bool = False
    parent: str | None = None
    pasted: int = 0
    """How many images and documents came with the message."""


@dataclass(frozen=True)
class Conversation:
    folder: str
    turns: list[Turn]
    agent: str = ""


def latest_conversation(top: Path) -> Path:
    """The newest one that was held in the repository or in a folder below it."""
    projects = claude_folder() / "projects"
    # Claude Code cuts a longer name at 200 characters, and adds a hash.
    name = re.sub(r"[^a-zA-Z0-9]", "-", str(top))[:200]
    for path in sorted(projects.glob(f"{name}*/*.jsonl"), key=lambda path: -path.stat().st_mtime):
        folder = next((row["cwd"] for row in _rows(path) if isinstance(row.get("cwd"), str)), None)
        if folder and Path(folder).resolve().is_relative_to(top):
            return path
    raise InputError(f"{projects} has no conversation of {top}; name a session's .jsonl file instead of --last")


def read_conversation(path: Path) -> Conversation:
    turns: list[Turn] = []
    calls: dict[str, Call] = {}
    rows = list(_with_subagents(_rows(path), path.with_suffix("") / "subagents"))
    for row in rows:
        if turn := _turn(row):
            # After a rewind, a message takes the place of an earlier one and of all that followed it.
            replaced = next((at for at, each in enumerate(turns) if turn.parent and each.parent == turn.parent), None)
            turns[len(turns) if replaced is None else replaced :] = [turn]
        elif turns:
            _follow(turns[-1], row, calls)
    for call in calls.values():
        if saved := _SAVED_APART.match(call.result or ""):
            file = path.with_suffix("") / "tool-results" / saved[1]
            call.result, call.failed = decoded(file.read_bytes()) if file.is_file() else None, False
    # Claude Code carries out commands such as /clear by itself.
    turns = [turn for turn in turns if turn.answered or not turn.command]
    if not turns:
        raise InputError(f"{path}: holds no message of the user's; name a session's .jsonl file, or use --last")
    folder, agent = (next((str(row[key]) for row in rows if row.get(key)), "") for key in ("cwd", "agentSetting"))
    return Conversation(folder, turns, agent)


def _with_subagents(rows: Iterable[Row], folder: Path) -> Iterator[Row]:
    """A subagent's rows come just before its report. Those of one that never reported come last."""
    files = {file.stem: file for file in sorted(folder.glob("agent-*.jsonl"))}
    for row in rows:
        if file := files.pop(f"agent-{_part(row, 'toolUseResult').get('agentId')}", None):
            yield from ({**each, "isSidechain": True} for each in _rows(file))
        yield row
    yield from ({**each, "isSidechain": True} for file in files.values() for each in _rows(file))


def _rows(path: Path) -> Iterator[Row]:
    if not path.is_file():
        raise InputError(f"{path}: no such file; name a session's .jsonl file, or use --last")
    lines = path.read_bytes().splitlines(keepends=True)
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line) if line.strip() else None
        except (ValueError, RecursionError):
            if number > 1 and not line.endswith((b"\n", b"\r")):  # the session may be writing its last line now
                return
            raise InputError(f"{path}: line {number} is not JSON; give the file as Claude Code saved it") from None
        if isinstance(row, dict):
            yield row


def _turn(row: Row) -> Turn | None:
    queued = _part(row, "attachment")
    if any(each.get(key) for each in (row, queued) for key in ("isMeta", "isCompactSummary", "isSidechain")):
        return None
    if queued.get("type") == "queued_command" and queued.get("commandMode", "prompt") == "prompt":
        content, parent = queued.get("prompt"), None  # typed while the agent worked
    elif row.get("type") == "user" and not _blocks(row, "tool_result"):
        content, parent = _part(row, "message").get("content"), row.get("parentUuid")
    else:
        return None
    text = _NOT_TYPED.sub("", _text(content)).strip()
    pasted = len(_of_kind(content, "image") + _of_kind(content, "document"))
    if text.startswith("<command-") and (command := _COMMAND.search(text)):
        return Turn((command[2] or "").strip(), command[1], parent=parent, pasted=pasted)
    return Turn(text or "[Image]", parent=parent, pasted=pasted) if text or pasted else None


def _follow(turn: Turn, row: Row, calls: dict[str, Call]) -> None:
    turn.answered |= row.get("type") == "assistant"
    for block in _blocks(row, "tool_use"):
        call = calls[str(block.get("id"))] = Call(str(block.get("name")), _part(block, "input"))
        turn.calls.append(call)
    for block in _blocks(row, "tool_result"):
        if made := calls.get(str(block.get("tool_use_id"))):
            made.result, made.failed = _text(block.get("content")), bool(block.get("is_error"))
            file = _part(row, "toolUseResult", "file")
            made.content = _whole(file) if file else _unnumbered(made)
            if made.name == "AskUserQuestion" and (chosen := _part(row, "toolUseResult", "answers")):
                turn.answers.append("\n".join(map(as_text, chosen.values())))
    if file := _part(row, "attachment", "content", "file"):  # what an @path in the message named
        turn.calls.append(Call("Read", {"file_path": file.get("filePath")}, "", content=_whole(file)))


def _whole(file: Row) -> str | None:
    is_whole = file.get("startLine", 1) in (0, 1) and file.get("numLines") == file.get("totalLines")
    return as_text(file["content"]) if is_whole and "content" in file else None


def _unnumbered(call: Call) -> str | None:
    """Some rows, such as a subagent's, hold a file only as the model was shown it."""
    lines = _NUMBERED.findall(call.result or "") if call.name == "Read" and "limit" not in call.input else []
    is_whole = 0 < len(lines) < _LINES_IN_A_READ and all(int(number) == at for at, (number, _) in enumerate(lines, 1))
    return "\n".join(text for _, text in lines) if is_whole else None


def _part(row: Row, *keys: str) -> Row:
    for key in keys:
        row = row[key] if isinstance(row.get(key), dict) else {}
    return row


def _blocks(row: Row, kind: str) -> list[Row]:
    return _of_kind(_part(row, "message").get("content"), kind)


def _of_kind(content: object, kind: str) -> list[Row]:
    return [block for block in objects_in(content) if block.get("type") == kind]


def _text(content: object) -> str:
    parts = [content] if isinstance(content, str) else [block.get("text", "") for block in _of_kind(content, "text")]
    return "\n".join(map(as_text, parts))
