"""What a trial saw of its version, whoever the agent is. In doubt, a line was not seen and a script did not run."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath

from eval_regression.edit.breaks import INLINE_COMMAND
from eval_regression.edit.programs import Hook, hooks_of, is_invocable, with_loaded_scripts
from eval_regression.files import is_binary
from eval_regression.runners.folder import IN_A_PROJECT
from eval_regression.runners.quotes import TELLING, Quotable, excerpts, plain, quotable
from eval_regression.runners.shell_commands import opened_by, seen_from
from eval_regression.suite.checks import as_listed, bare_name
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.suite.model import Case
from eval_regression.trial import Seen, ToolCall, Transcript
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.version import Version

_NUMBERED = re.compile(r" *(\d{1,9})(?:[\t:-](.*))?")
_ESCAPED = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)+"')
_HAS_RUN = re.compile(r"Exit code (?!(12[467]|137|143)\b)(?!.*(syntax error|parse error|unexpected EOF))", re.DOTALL)
"""A command that was refused has no exit code. These are of one that could not be started, or was cut short."""
_AS_LISTED = str.maketrans("\N{FULLWIDTH QUESTION MARK}", "?")
_ECHOING = ("Agent", "Task", "AskUserQuestion", "Edit", "Write", "NotebookEdit", "Skill")
"""Their results hold only what a model or the user wrote."""


class Witness:
    """Tell it what happened in one trial, in any order, and then ask for `seen`. It reads nothing from disk."""

    def __init__(self, version: Version, case: Case, work: PurePath, staged: PurePath) -> None:
        """The agent ran in `work`, and the version lay in `staged`. For a project, they are the same."""
        self._version, self._work, self._staged = version, work.as_posix(), staged.as_posix()
        places = version.keys if version.checkout else {key: key for key in version.files}
        self._keys = {seen_from(self._staged, place): key for place, key in places.items()}
        covered = {seen_from(self._work, fixture.path) for fixture in case.fixtures}
        self._paths = {key: path for path, key in self._keys.items() if path not in covered}
        if IN_A_PROJECT.search(version.root):  # the working folder holds a second copy
            self._keys |= {seen_from(self._work, version.repository_path(key)): key for key in version.files}
        self._keys = {path: key for path, key in self._keys.items() if path not in covered}
        self._others = [plain(text) for text in (case.prompt, *case.follow_ups)]
        self._others += (quotable(each.file.content).plain for each in case.fixtures)
        """Texts that are known to have another source."""
        self._texts: dict[str, str] = {}
        """Those of unknown source, each with the call that brought it."""
        self._listings: list[str] = []
        self._lines: dict[str, set[int]] = {}
        self._ran: set[str] = set()
        self._events: set[tuple[str, str]] = set()
        self._invoked: set[str] = set()
        self._only_chooses = case.tests_triggering
        self._touched: set[str] = set()
        """The files that may have reached the model, whether or not their lines are found."""
        self._in_doubt = False

    def given(self, text: str, path: str = "") -> None:
        """The agent's program put this text before the model; from the file at `path`, if it says so."""
        if not path:
            self._texts[plain(text)] = ""
            self._listings.append(" ".join(text.split()))
        elif key := self._key(path):
            self._touched.add(key)
            self._quoted(text, [key], least=1)

    def printed(self, output: str) -> None:
        """For an agent with no log of its requests: it has seen what it quotes."""
        for text in _with_unescaped(output):
            self._texts[plain(text)] = ""
            self._excerpts(plain(text), list(self._paths), TELLING)

    def loaded(self, path: str) -> None:
        """The agent says that it loaded all of this file or, if it is a script, ran it."""
        if key := self._key(path):
            self._add(key, self._file(key).numbers)
            self._ran.add(key)

    def invoked(self, name: str, *, on_trust: bool) -> None:
        """The skill, command or agent of this name was loaded. With a log, that only tells it from its copies."""
        for key in self._named(name):
            self._invoked.add(key)
            if on_trust:
                self._add_body(key, plain(INLINE_COMMAND.sub("", self._file(key).body)))

    def reported(self, call: ToolCall) -> None:
        """A tool call that worked, where no log shows what it brought."""
        if call.name in ("Skill", "Agent"):
            name = str(call.input.get("skill") or call.input.get("subagent_type"))
            for key in self._named(name):
                self._add(key, self._setting_lines(key, "name", "description", "when_to_use"))
            if not self._only_chooses:
                self.invoked(name, on_trust=True)
        elif call.name == "Bash":
            self.ran(str(call.input.get("command")))
        elif call.name == "Read" and not call.result and list(call.input) == ["file_path"]:
            for key in filter(None, [self._key(str(call.input["file_path"]))]):
                self._add(key, self._file(key).numbers)

    def called(self, call: ToolCall, *, fails_with_its_command: bool = False) -> None:
        """A tool call under Claude Code's names, with the result that the model got."""
        if call.name in _ECHOING:
            self._others.append(plain(str(call.input.get("prompt", ""))))
        elif call.name == "Read":
            self._read(call)
        elif not call.failed or _HAS_RUN.match(call.result):
            succeeded = fails_with_its_command and not call.failed
            named = self.ran(str(call.input.get("command")), succeeded) if call.name == "Bash" else []
            named += filter(None, [self._key(str(call.input.get("path")))])
            typed = plain("\n".join(map(str, call.input.values())))
            for text in _with_unescaped(call.result):
                self._texts[plain(text)] = typed
                self._quoted(text, named, TELLING, typed)
            self._search_hits(call.result)

    def ran(self, command: str, succeeded: bool = False) -> list[str]:
        """A shell command ran. Returns the version's files that it names."""
        command = re.sub(r"\$\{?(CLAUDE_PLUGIN_ROOT|CLAUDE_PROJECT_DIR)\b\}?", self._variable, command)
        words = opened_by(command, self._work, succeeded)
        paths = ((path if "/" in path else f"{self._staged}/bin/{path}", is_run) for path, is_run in words)
        opened = [(key, is_run) for path, is_run in paths if (key := self._key(path))]
        self._ran |= {key for key, is_run in opened if is_run}
        return [key for key, _ in opened]

    def fired(self, event: str, subject: str = "") -> None:
        """Hooks of this event ran. `subject` is what their matchers were tried on."""
        self._events.add((event, subject))

    def seen(self, *, complete: bool = False) -> Seen:
        """With `complete`, the caller knows of no way by which anything else could reach the model."""
        self._find_bodies()
        self._find_descriptions()
        in_use = {key for key, lines in self._lines.items() if max(lines, default=0) >= self._file(key).first}
        hooks = list(self._hooks(set(map(self._version.repository_path, in_use))))
        for settings in (json.loads(hook.command) for hook in hooks):
            self.ran(" ".join(map(str, [settings.get("command", ""), *(settings.get("args") or ())])))
        ran = with_loaded_scripts(self._version, self._ran)
        is_complete = complete and not (self._in_doubt or self._events) and in_use >= self._touched | self._invoked
        lines = {key: tuple(sorted(lines)) for key, lines in sorted(self._lines.items()) if lines}
        return Seen(lines, tuple(sorted(ran)), tuple(sorted({hook.name for hook in hooks})), is_complete)

    def _read(self, call: ToolCall) -> None:
        path = str(call.input.get("file_path"))
        if call.failed:
            self._in_doubt = True
        elif (key := self._key(path)) and is_binary(self._version.files[key].content):
            self._add(key, [1])
        else:
            self.given(call.result, path)

    def _quoted(self, text: str, keys: list[str], least: int, typed: str = "") -> None:
        """The text is known to come from these files, perhaps among others."""
        keys, rest = list(dict.fromkeys(keys)), []
        for line in text.split("\n") if keys else ():
            found = _NUMBERED.fullmatch(line)
            holders = [key for key in keys if found and self._file(key).has(int(found[1]), found[2] or "")]
            if found and len(holders) == 1:
                self._add(holders[0], [int(found[1])])
            else:
                rest.append(line)
        text = plain("\n".join(rest))
        whole = [key for key in keys if self._file(key).is_in(text) and not self._file(key).is_in(typed)]
        for key in whole:
            self._add_body(key, text)
        if len(whole) < len(keys):
            self._excerpts(text, keys, least, typed)

    def _excerpts(self, text: str, keys: list[str], least: int, typed: str = "") -> None:
        for index, lines, run in excerpts(text, list(map(self._file, keys))):
            if len(run) >= least and not any(run in other for other in (typed, *self._others)):
                self._add(keys[index], lines)

    def _search_hits(self, result: str) -> None:
        """Lines such as `path:12:text`, or `path-12-text` for those around a hit."""
        for line in result.split("\n"):
            for mark in re.finditer(r"[:-](?=\d+[:-])|(?<=\w\w):", line[:500]):
                if key := self._key(line[: mark.start()]):
                    self._quoted(line[mark.end() :], [key], least=1)
                    break

    def _find_bodies(self) -> None:
        """A text of unknown source shows a file only if it holds the whole body, and nothing else explains that."""
        everything = "".join(self._texts)
        for key in self._paths:
            file = self._file(key)
            if not file.is_in(everything):
                continue
            texts = [text for text, typed in self._texts.items() if file.is_in(text) and not file.is_in(typed)]
            rivals = (*self._others, *(self._file(other).plain for other in self._paths if other != key))
            if key in self._invoked or not any(map(file.is_in, rivals)):
                for text in texts:
                    self._add_body(key, text)
            else:
                self._touched.add(key)

    def _add_body(self, key: str, text: str) -> None:
        file = self._file(key)
        self._add(key, file.whole(text))
        for found in INLINE_COMMAND.finditer(file.body) if is_invocable(key) else ():
            if plain(found[0]).strip() not in text:  # its output stands in its place
                self._in_doubt = True
                folder = posixpath.dirname(self._paths[key])
                command = (found[1] or found[2] or "").replace("${CLAUDE_SKILL_DIR}", folder)
                self._quoted(text, [each for each in self.ran(command, succeeded=True) if each != key], TELLING)

    def _find_descriptions(self) -> None:
        """Agents list what they can load as `name: description`, on one line."""
        listing = " ".join(self._listings).translate(_AS_LISTED)
        for key in filter(is_invocable, self._paths) if listing else ():
            header = read_frontmatter(self._version.files[key].content)
            description, when = (header.value(each).translate(_AS_LISTED) for each in ("description", "when_to_use"))
            entries = [f"{mark}{name}: {description}" for name in self._names(key) for mark in " :"]
            if description and (entry := next((each for each in entries if each in listing), None)):
                self._add(key, self._setting_lines(key, "name", "description"))
                self._add(key, self._setting_lines(key, "when_to_use") if f"{entry} - {when}" in listing else ())

    def _setting_lines(self, key: str, *names: str) -> Iterator[int]:
        settings = read_frontmatter(self._version.files[key].content).settings
        for setting in (settings[name] for name in names if name in settings):
            later = (each.line for each in settings.values() if each.line > setting.line)
            yield from range(setting.line, min(later, default=self._file(key).first - 1))

    def _hooks(self, in_use: set[str]) -> Iterator[Hook]:
        """Only the event is known. So a hook with an `if` counts only when no other hook can explain that."""
        declared = hooks_of(self._version) if self._events else ()
        # One in a frontmatter holds only while its skill, command or agent is in use.
        hooks = [hook for hook in declared if not hook.file.endswith(".md") or hook.file in in_use]
        for event, subject in self._events:
            matching = [hook for hook in hooks if hook.answers(event, subject)]
            yield from (hook for hook in matching if not hook.conditional or len(matching) == 1)

    def _named(self, name: str) -> list[str]:
        keys = [key for key in filter(is_invocable, self._paths) if bare_name(name) in map(as_listed, self._names(key))]
        return [] if keys[1:] else keys

    def _names(self, key: str) -> set[str]:
        folder, name = posixpath.split(self._paths[key])
        own = posixpath.basename(folder) if name == SKILL_FILE else name.removesuffix(".md")
        return {own, read_frontmatter(self._version.files[key].content).value("name") or own}

    def _key(self, path: str) -> str | None:
        """A path that starts with a variable counts if the rest of it fits only one file."""
        if (variable := re.match(r"\$[^/]*(/.*)", path)) is None:
            return self._keys.get(seen_from(self._work, path))
        fitting = [key for whole, key in self._keys.items() if whole.endswith(variable[1])]
        return fitting[0] if len(fitting) == 1 else None

    def _variable(self, found: re.Match[str]) -> str:
        return (self._work if found[1] == "CLAUDE_PROJECT_DIR" else self._staged).replace(" ", "\\ ")

    def _file(self, key: str) -> Quotable:
        return quotable(self._version.files[key].content)

    def _add(self, key: str, lines: Iterable[int]) -> None:
        self._lines.setdefault(key, set()).update(lines)


def seen_in_report(witness: Witness, transcript: Transcript, loaded: Iterable[str] = ()) -> Seen:
    """For an agent of which we have only the output, and its own word on its calls and on the paths that it loaded."""
    for answer in {transcript.answer, *(turn.answer for turn in transcript.turns)}:
        witness.printed(answer)
    for call in transcript.calls or ():
        witness.reported(call)
    for path in loaded:
        witness.loaded(path)
    return witness.seen()


def _with_unescaped(text: str) -> Iterator[str]:
    yield text
    for found in _ESCAPED.findall(text):
        with suppress(ValueError):
            yield json.loads(found)
