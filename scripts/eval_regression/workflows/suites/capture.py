"""Turning a conversation that went wrong into a case."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from eval_regression.credentials import Mask
from eval_regression.edit.freezing import edited_version
from eval_regression.files import is_binary, parse_text
from eval_regression.importers.conversation import Call, Conversation, Turn, latest_conversation, read_conversation
from eval_regression.messages import InputError, counted
from eval_regression.selection.choices import resolve_target, starting_folder
from eval_regression.selection.suites import add_cases, name_for, suite_to_grow
from eval_regression.suite.appending import Entry
from eval_regression.suite.layout import PROJECT
from eval_regression.tree import DiskTree, is_within, tree_path
from eval_regression.versions.git import GitTree, Repository
from eval_regression.versions.targets import THE_PROJECT, Target, all_targets
from eval_regression.versions.withheld import is_tracked

_OURS = "eval-regression"
_WRITING_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_WORD = re.compile(r"""(["'])(.*?)\1|(>+|<+|[^\s"'<>|&;()]+)""")
_MCP_TOOL = re.compile(r"mcp__(?P<server>.+?)__(?P<tool>.+)")


@dataclass(frozen=True)
class Captured:
    target: Target
    suite: str
    case: Entry
    notes: tuple[str, ...]


def capture(session: Path | None, named: str | None, expected: list[str], evals: str | None, write: bool) -> Captured:
    """Without a `session`, take the repository's latest conversation."""
    with Repository(start := starting_folder(named)) as repository:
        top, tree = repository.root, repository.working_tree()
        path = session or latest_conversation(top)
        conversation = read_conversation(path)
        # "Make that an eval" is part of the same conversation, and no part of the case.
        turns = [turn for turn in conversation.turns if _OURS not in _skills_used(turn)]
        if not turns:
            raise InputError(f"{path}: holds nothing but requests to {_OURS}; name another session's .jsonl file")
        used = [*(name for turn in turns for name in _skills_used(turn)), conversation.agent.rpartition(":")[2]]
        target = resolve_target(tree, top, named) if named else _target_used(tree, top, start, used)
        version = edited_version(tree, target)
    suite, notes = suite_to_grow(top, target, evals), list[str]()
    calls = [call for turn in turns for call in turn.calls]
    folder = Path(conversation.folder or top)
    # A trial gets these from the version under test, and must not get the suite at all.
    own = [*map(version.repository_path, version.files), str(Path(suite).parent.as_posix())]
    prompt, *follow_ups = (text for turn in turns for text in (_message(turn, conversation, target), *turn.answers))
    parts = {
        "prompt": prompt,
        "follow_ups": follow_ups,
        "files": list(_fixtures(calls, folder, top, own, notes, in_a_copy=target.root == PROJECT)),
        "mocks": _mocks(calls, version.name, notes),
        "assertions": list(expected),
    }
    if pasted := sum(turn.pasted for turn in turns):
        remedy = 'If the case needs one, save it and add it to "files".'
        notes.append(f"Left out {counted(pasted, 'pasted image')}. {remedy}")
    mask = Mask(top, folder)
    found = {"name": name_for(mask(expected[0])), **{key: value for key, value in parts.items() if value}}
    case = mask(found)
    if case != found:
        notes.append("Credentials were replaced with [masked].")
    if write:
        add_cases(top, suite, target, [case])
    return Captured(target, suite, case, tuple(dict.fromkeys(notes)))


def _skills_used(turn: Turn) -> list[str]:
    names = [turn.command, *(str(call.input.get("skill", "")) for call in turn.calls if call.name == "Skill")]
    return [name.rpartition(":")[2] for name in names if name]


def _target_used(tree: GitTree, top: Path, here: Path, used: Sequence[str]) -> Target:
    """The last of this repository's targets that the conversation used; or else the project, or the only skill."""
    for name in filter(None, reversed(used)):
        with suppress(InputError):
            return resolve_target(tree, top, name)
    has_project = THE_PROJECT in all_targets(tree, top)
    if not (has_project and here.resolve() == top):
        with suppress(InputError):
            return resolve_target(tree, top, None)
    if has_project:
        return THE_PROJECT
    raise InputError("the conversation used no skill of this repository; name one with --target")


def _message(turn: Turn, conversation: Conversation, target: Target) -> str:
    """A trial invokes its own target by itself, and has another working folder."""
    text = turn.message.replace(f"{conversation.folder}/", "") if conversation.folder else turn.message
    implied = turn.command.rpartition(":")[2] == target.name and text
    return f"/{turn.command} {text}".strip() if turn.command and not implied else text


def _fixtures(
    calls: Sequence[Call], folder: Path, top: Path, own: Sequence[str], notes: list[str], *, in_a_copy: bool
) -> Iterator[Entry]:
    """Each file that git tracks, as the agent first saw it, unless the agent made it."""
    base = top if folder.is_relative_to(top) else folder
    start = base if in_a_copy else folder
    seen = set()
    for call in chain.from_iterable(_in_a_command(each, folder) if each.name == "Bash" else [each] for each in calls):
        file = Path(os.path.normpath(folder / str(call.input.get("file_path", ""))))
        if call.name not in ("Read", *_WRITING_TOOLS) or call.failed or file in seen:
            continue
        seen.add(file)
        path = tree_path(file, base) if file.is_relative_to(base) else None
        if call.name != "Read" or any(path and is_within(path, each) for each in (*own, ".git")):
            continue
        if path is None or not is_tracked(file):
            why = "it is outside the project" if path is None else "git does not track it, and it may be secret"
            notes.append(f'Left out {path or file}: {why}. If the case needs it, add it to "files".')
        elif (content := call.content if call.content is not None else _on_disk(base, path, notes)) is not None:
            yield {"path": tree_path(file, start) if file.is_relative_to(start) else path, "content": content}


def _in_a_command(call: Call, start: Path) -> Iterator[Call]:
    """A shell command may read each file that it names, but for one that it redirects to."""
    words = [quoted or bare for _, quoted, bare in _WORD.findall(str(call.input.get("command", "")))]
    folder = start
    for before, word in pairwise(words):
        if before == "cd":
            folder /= word
        # Path's own methods raise on much that a command may hold.
        files = [folder / name for name in glob.glob(word, root_dir=folder)]  # noqa: PTH207
        files = [file for file in files if file.is_relative_to(start) and os.path.isfile(file)]  # noqa: PTH113
        for file in files or [folder / word] * (before == "cat" and not word.startswith(("-", "<", ">"))):
            yield Call("Write" if before.startswith(">") else "Read", {"file_path": str(file)})


def _on_disk(top: Path, path: str, notes: list[str]) -> str | None:
    with suppress(InputError):
        if not is_binary(data := DiskTree(top).read(path)):
            text = parse_text(data, path)
            notes.append(f"The conversation does not hold all of {path}, so the case has the file as it is now.")
            return text
    notes.append(f'The agent read {path}, which is gone or is not text. If the case needs it, add it to "files".')
    return None


def _mocks(calls: Sequence[Call], plugin: str, notes: list[str]) -> dict[str, dict[str, Any]]:
    mocks: dict[str, dict[str, Any]] = {}
    for call in calls:
        if (name := _MCP_TOOL.fullmatch(call.name)) and call.result is None:
            notes.append(f"Left out a call of {call.name}: the conversation does not hold its answer.")
        elif name:
            answer = {"answer": call.result, "error": True} if call.failed else call.result
            tools = mocks.setdefault(name["server"].removeprefix(f"plugin_{plugin}_"), {})
            if tools.setdefault(name["tool"], answer) != answer:
                notes.append(f"{call.name} gave several answers. Its mock always gives the first.")
    return mocks
