"""Starting a version with no model to reach. That costs nothing, and shows what stops it before the first request."""

import posixpath
import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from eval_regression.edit.breaks import INLINE_COMMAND
from eval_regression.edit.findings import Break
from eval_regression.edit.parts import Edit, Part
from eval_regression.edit.programs import hooks_of, is_invocable
from eval_regression.errors import InputError
from eval_regression.files import decoded
from eval_regression.runners.base import DoesNotLoad, Fault, RunnerOptions
from eval_regression.runners.claude.cli import ClaudeCli
from eval_regression.runners.claude.loading import AT_A_PROMPT, Damaged, damage
from eval_regression.runners.claude.runner import ClaudeRunner
from eval_regression.runners.permissions import is_claude
from eval_regression.runners.process import Finished
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.suite.model import Case
from eval_regression.versions.manifests import is_settings_file, skill_name
from eval_regression.versions.version import Version

_ROUTES = re.compile(r"CLAUDE_CODE_USE_\w+|ANTHROPIC_UNIX_SOCKET|(?i:\w+_proxy)")


class _Offline(ClaudeCli):
    def _start(self, command: list[str], environment: dict[str, str], **options: Any) -> Finished:
        with socket.socket() as nowhere:  # ours, and never listening
            nowhere.bind(("127.0.0.1", 0))
            offline = {name: value for name, value in environment.items() if not _ROUTES.fullmatch(name)}
            offline["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{nowhere.getsockname()[1]}"
            offline |= {"ANTHROPIC_API_KEY": "none", "CLAUDE_CODE_MAX_RETRIES": "0"}
            # A wrapper or a managed setting may still lead it to a model.
            return super()._start([*command, "--max-turns", "1"], offline, **options)


def rehearse(edit: Edit, cases: Sequence[Case], options: RunnerOptions) -> tuple[Break, ...]:
    """What starts on the old version and not on the new. It runs the version's hooks, as a trial would."""
    for first, *others in _scenes(edit, cases) if is_claude(options) and edit.old.files else ():
        broken = _damage(edit.new, first, options, edit)
        always = broken and all(_damage(edit.new, each, options, edit) for each in others)
        if broken and always and not _damage(edit.old, first, options, edit):
            return (broken,)
    return ()


def _scenes(edit: Edit, cases: Sequence[Case]) -> Iterator[list[str]]:
    """Prompts that must all fail. A hook may be meant to turn one of them away."""
    if _settings(edit) or any(hook.event in AT_A_PROMPT for hook in hooks_of(edit.new)):
        yield ["Please look at this project.", *(case.prompt for case in cases[:2])]
    for path in dict.fromkeys(part.hunk.path for part in edit.own):
        file = edit.new.files.get(path)
        if file and is_invocable(path) and INLINE_COMMAND.search(decoded(file.content)):
            folder, name = posixpath.split(path)
            command = path.removeprefix("commands/").removesuffix(".md").replace("/", ":")
            yield [f"/{skill_name(edit.new, folder) if name == SKILL_FILE else command}"]


def _settings(edit: Edit) -> list[Part]:
    return [] if edit.new.checkout else [part for part in edit.own if is_settings_file(part.file)]


def _damage(version: Version, prompt: str, options: RunnerOptions, edit: Edit) -> Break | None:
    with suppress(Fault, InputError):  # the trials will meet these too, and say what to do
        try:
            ClaudeRunner(_Offline(options.claude), options).attempt(version, Case("", "", prompt, ()))
        except Damaged as fault:
            return damage(version, fault.stream, certain=True)
        except DoesNotLoad as fault:
            return next((Break(part.file, part.start, str(fault)) for part in _settings(edit)), None)
    return None
