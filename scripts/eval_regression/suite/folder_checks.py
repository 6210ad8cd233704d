"""Checks of the folder as the agent left it: what its files say, and what a command makes of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from eval_regression.documents import CannotRead, Damaged, text_of
from eval_regression.suite.patterns import CheckError, find, matches_glob
from eval_regression.text import one_line
from eval_regression.trial import Grade, Transcript

_NOT_UTF_8 = "\N{REPLACEMENT CHARACTER}"
_UTF_16 = re.compile(f"{_NOT_UTF_8}{{2}}(.\0|\0.)")

Inputs = Mapping[str, bytes]
"""The files that were in the trial's folder before the agent started, by their path there."""


@dataclass(frozen=True)
class FileContains:
    """Some file that matches the glob holds the text. A fixture counts too."""

    kind: ClassVar[str] = "file_contains"
    needs_calls: ClassVar[bool] = False
    wanted: ClassVar[bool] = True
    path: str
    value: str
    flags: str | None = None
    """With flags, even empty ones, the value is a pattern."""

    def grade(self, transcript: Transcript, inputs: Inputs) -> Grade:
        files = files_left(transcript, inputs)
        paths = [path for path in sorted(files) if matches_glob(self.path.removeprefix("./"), path)]
        if not paths:  # or an agent that stopped writing the file would pass file_not_contains
            return Grade(False, f"There is no file like {self.path}.")
        shown = repr(self.value) if self.flags is None else f"/{self.value}/{self.flags}"
        damage = ""
        for path in paths:
            try:
                if self._is_in(text := file_text(path, files[path])):
                    return Grade(self.wanted, f"{path} contains {shown}.")
                if _UTF_16.match(text) or (_NOT_UTF_8 in text and "\0" not in text and not self.value.isascii()):
                    raise CheckError(f"{path} is not UTF-8, so {shown} cannot be found in it; ask for UTF-8")
            except Damaged as error:
                damage = f"{error}."
        return Grade(not (self.wanted or damage), damage or f"{shown} is not in {one_line(', '.join(paths), 200)}.")

    def _is_in(self, text: str) -> bool:
        if self.flags is None:
            return self.value.replace("\r\n", "\n") in text.replace("\r\n", "\n")
        return bool(find(self.value, self.flags, text))


@dataclass(frozen=True)
class FileNotContains(FileContains):
    """Files that match the glob exist, and none holds the text."""

    kind: ClassVar[str] = "file_not_contains"
    wanted: ClassVar[bool] = False


@dataclass(frozen=True)
class CommandSucceeds:
    """The runner runs the command while the trial's folder still exists. This only reads the outcome."""

    kind: ClassVar[str] = "command_succeeds"
    needs_calls: ClassVar[bool] = False
    command: str
    code: int = 0
    stdout: tuple[str, ...] = ()
    """Patterns that must all match."""
    stderr: tuple[str, ...] = ()

    def grade(self, transcript: Transcript, inputs: Inputs) -> Grade:
        ran = transcript.commands.get(self.command)
        if ran is None:
            raise CheckError(f"`{self.command}` was not run; pass --scaffold")
        if ran.code is None:
            raise CheckError(f"`{self.command}` did not finish in time; raise --timeout")
        for name, patterns, text in (("stdout", self.stdout, ran.stdout), ("stderr", self.stderr, ran.stderr)):
            for pattern in patterns:
                if ran.code == self.code and not find(pattern, "", text):
                    return Grade(False, f"The {name} of `{self.command}` has no match for /{pattern}/.")
        said = one_line((ran.stdout + ran.stderr)[-300:])
        return Grade(ran.code == self.code, f"`{self.command}` exited with {ran.code}{f': {said}' if said else '.'}")


def files_left(transcript: Transcript, inputs: Inputs) -> dict[str, bytes]:
    return {path: content for path, content in inputs.items() if path not in transcript.deleted} | {**transcript.files}


def file_text(path: str, content: bytes) -> str:
    """What a check searches: a document's text, or else the file's own bytes. Raises Damaged."""
    try:
        text = text_of(path, content)
    except CannotRead as error:
        raise CheckError(str(error)) from None
    return content.decode(errors="replace") if text is None else text
