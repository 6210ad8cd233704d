"""What Claude Code's trace shows that a trial used. In doubt a file is unused, where reach would take it in."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from eval_regression.edit import memory, references
from eval_regression.edit.changes import always_loaded, as_tree
from eval_regression.edit.programs import Hook, hooks_of, is_invocable
from eval_regression.edit.references import Source
from eval_regression.files import PROSE
from eval_regression.runners.claude.stream import Stream
from eval_regression.runners.folder import skill_to_use
from eval_regression.suite.checks import bare_name
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.suite.model import Case
from eval_regression.trial import ToolCall, Transcript
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.version import Version
from eval_regression.workflows.comparison.shell_commands import read_by, run_by, seen_from


def used_in(transcript: Transcript, version: Version, case: Case) -> set[str | Hook]:
    """The hooks that fired, and the files by their path in the repository. A script has to be run, not only read."""
    tree, stream = as_tree(version), Stream.parse(transcript.trace)
    calls = [call for call in transcript.calls or () if not call.failed]
    names = _called(case, calls) | {bare_name(str(stream.init.get("output_style")))}
    typed = [str(call.input.get("command")) for call in transcript.calls or () if _has_run(call)]
    work = "" if version.checkout else str(stream.init.get("cwd", ""))
    opened = _named(
        version, work, [*(seen_from(work, path) for call in calls for path in _read_by(call)), *read_by(typed, work)]
    )
    read = {
        *_given(version, case),
        *(path for path in opened if not Source(tree, path).is_script),
        *(path for path in tree.paths if path.endswith(".md") and _is_loaded(Source(tree, path), names, calls)),
    }
    texts = memory.with_imports(tree, (path for path in read if path.endswith(PROSE)))
    fired = _fired([hook for hook in hooks_of(version) if not hook.in_frontmatter or hook.file in texts], stream)
    inline = [command for path in texts for command in _inline_commands(Source(tree, path))]
    shown = (path for path in _named(version, work, read_by(inline, work)) if not Source(tree, path).is_script)
    started = _named(version, work, [*run_by([*typed, *inline], work), *(hook.command for hook in fired)])
    return {*read, *texts, *shown, *fired, *_with_parts(version, started)}


def _given(version: Version, case: Case) -> Iterator[str]:
    """What the trial starts with."""
    yield from always_loaded(version)
    if version.form and version.target in version.files:
        yield version.repository_path(version.target)
    elif not case.folder and (skill := skill_to_use(version, case)) is not None:
        yield version.repository_path(posixpath.join(skill, SKILL_FILE))


def _called(case: Case, calls: Sequence[ToolCall]) -> set[str]:
    """The skills, commands and agents that were asked for."""
    typed = (message.split()[0] for message in (case.prompt, *case.follow_ups) if message.startswith("/"))
    asked = (str(call.input.get(key, "")) for call in calls for key in ("skill", "subagent_type"))
    return {ending for name in (*typed, *asked) if name for ending in _spellings(name)}


def _spellings(name: str) -> list[str]:
    """`/kit:git:commit` is also `git:commit` and `commit`."""
    parts = list(map(bare_name, name.split(":")))
    return [":".join(parts[start:]) for start in range(len(parts))]


def _inline_commands(source: Source) -> list[str]:
    commands = re.findall(r"!`([^`]+)`", source.text)
    return [command.replace("${CLAUDE_SKILL_DIR}", posixpath.dirname(f"/{source.path}")) for command in commands]


def _read_by(call: ToolCall) -> list[str]:
    """By default, Grep shows only the names of files. Otherwise each line starts with one."""
    if call.name == "Grep" and call.input.get("output_mode") == "content":
        return [str(call.input.get("path")), *re.findall(r"(?m)^.{2}[^:\n]*", call.result)]
    return [str(call.input.get("file_path"))] if call.name == "Read" else []


def _has_run(call: ToolCall) -> bool:
    """A refused command fails too, but has no exit code."""
    return call.name == "Bash" and (not call.failed or call.result.startswith("Exit code"))


def _is_loaded(source: Source, names: set[str], calls: Sequence[ToolCall]) -> bool:
    """Whether Claude Code brought the file in: by its name, or because the agent read a file that it is about."""
    header, (folder, name) = read_frontmatter(source.text.encode()), posixpath.split(source.path)
    own = posixpath.basename(folder) if name == SKILL_FILE else name.removesuffix(".md")
    if "/commands/" in f"/{source.path}" and name != SKILL_FILE:  # its subfolders are part of its name
        own = source.path.rpartition("commands/")[2].removesuffix(".md").replace("/", ":")
    if name == memory.memory_name(source.tree):
        globs = [f"{folder}/*"]
    else:
        globs = re.findall(r"[^\s,\"'\[\]]+", re.sub(r"\{.*?\}|\*\*/", "*", header.value("paths")))
    read = [str(call.input.get("file_path")).replace("\\", "/") for call in calls if call.name == "Read"]
    is_about_one = name != SKILL_FILE and any(fnmatchcase(f"/{path}", f"*/{glob}") for path in read for glob in globs)
    is_called = is_invocable(source.path) and not names.isdisjoint(
        (_spellings(own)[0], bare_name(header.value("name")))
    )
    return is_about_one or is_called or header.value("force-for-plugin") == "true"


def _fired(hooks: Sequence[Hook], stream: Stream) -> set[Hook]:
    """The trace names only the event. So a hook with an `if` counts only when no other hook can explain that."""
    fired = set()
    for event, subject in stream.hooks():
        matching = []
        for hook in hooks:
            with suppress(re.error):
                if hook.event == event and (hook.matcher == "*" or re.search(hook.matcher, subject)):
                    matching.append(hook)
        fired |= {hook for hook in matching if not hook.conditional or len(matching) == 1}
    return fired


def _named(version: Version, work: str, texts: Iterable[str]) -> Iterator[str]:
    """The files that the texts name, by enough of their path to tell each from the others. `work` holds none."""
    text = "\n".join(texts).replace("\\ ", " ").replace("\\", "/")
    text = re.sub(re.escape(work.replace("\\", "/")) + r"/\S*", "", text) if work else text
    endings = {path: _endings(version, path) for path in version.files}
    sharing = Counter(ending for each in endings.values() for ending in each)
    for path, own in endings.items():
        ending = next((each for each in own if sharing[each] == 1), own[-1])
        if ending in text and re.search(rf"(?<![\w.-]){re.escape(ending)}(?!\.?[\w-])", text, re.ASCII):
            yield version.repository_path(path)


def _endings(version: Version, path: str) -> list[str]:
    """The shortest first. In a project's copy, a shorter one could mean any file of the code."""
    if version.checkout:
        return [version.repository_path(path)]
    parts = posixpath.normpath(f"{version.place}/{path}").split("/")
    return ["/".join(parts[-count:]) for count in range(1, len(parts) + 1)]


def _with_parts(version: Version, programs: Iterable[str]) -> list[str]:
    """The programs, and what each script among them imports or names outside its comments."""
    tree, found = as_tree(version), list(programs)
    for path in found:  # it grows as we go
        if (source := Source(tree, path)).is_script:
            places = {*references.paths(source), *references.imports(source)}
            code = re.sub(r"(?m)(^|\s)(#|//).*", "", source.text)
            places = {
                place for place in places if posixpath.splitext(posixpath.basename(place))[0] in f"{code} __init__"
            }
            found += {file for place in places for file in (place, *tree.walk(place))} - set(found)
    return found
