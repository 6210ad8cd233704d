"""What Claude Code sent to the model: from its log of requests or, where there is none, from its events."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from eval_regression.edit.programs import hooks_of
from eval_regression.runners.claude.cli import Extras, private_folder
from eval_regression.runners.claude.stream import Stream, events_in, text_in
from eval_regression.runners.seeing import Witness, seen_in_report
from eval_regression.suite.layout import AGENT, SKILL_FILE
from eval_regression.suite.model import Case
from eval_regression.trial import Seen, ToolCall, Transcript
from eval_regression.versions.version import Version

_FILE = r"Contents of ((?:\w:)?[/\\].+?)(?: \([^/\\\n]*\))?:"
_HEADING = re.compile(rf"^(?:{_FILE}|Base directory for this skill: (.+))$", re.MULTILINE)
_CANNOT_SEARCH = ("Read", "Write", "Edit", "Skill", "Agent", "AskUserQuestion")


@contextmanager
def request_log() -> Iterator[Path]:
    """Requests hold the account's id and e-mail address. So they lie where the sandbox hides them, and do not stay."""
    with private_folder() as private, tempfile.TemporaryDirectory(dir=private, ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


def logging_to(log: Path) -> Extras:
    return Extras(variables={"OTEL_LOG_RAW_API_BODIES": f"file:{log}"})


def requests_in(log: Path) -> Iterator[Stream]:
    """Each as the events that it repeats, with its system prompt as a message of the user's."""
    for body in events_in(*log.glob("*.request.json")):
        messages = [{"role": "system", "content": body.get("system", "")}, *body.get("messages", ())]
        events = ({"type": "assistant" if it["role"] == "assistant" else "user", "message": it} for it in messages)
        yield Stream("", tuple(events))


def replies_in(log: Path, source: str) -> Iterator[str]:
    """What the model wrote to one part of Claude Code, which the log's index names."""
    own = (each for each in events_in(log / "index.jsonl") if each.get("query_source") == source)
    files = (log / each["response_file"] for each in own if each.get("response_file"))
    return (text_in(body.get("content", "")) for body in events_in(*files))


def seen_in(
    stream: Stream, version: Version, case: Case, staged: PurePath, log: Path | None = None, hooks: bool = True
) -> Seen:
    """Without `hooks`, those of the version were switched off, so any that ran were ours."""
    witness = Witness(version, case, PurePath(stream.init.get("cwd", "")), staged)
    texts, calls = set[str](), dict[str, ToolCall]()
    for request in requests_in(log) if log else ():
        texts.update(request.user_texts())
        calls |= request.calls_by_id()
    logged = bool(texts)
    if not logged:
        calls = stream.calls_by_id()
    for call in calls.values():
        witness.called(call, fails_with_its_command=True)
        if "<system-reminder>" in call.result:
            _give_sections(witness, call.result)
        if not (logged or call.failed):
            witness.reported(call)
        elif call.name in ("Skill", "Agent") and not call.failed:
            witness.invoked(str(call.input.get("skill") or call.input.get("subagent_type")), on_trust=False)
    for text in texts:
        witness.given(_give_sections(witness, text))
    for name in _started_with(stream, version, case) if stream.reached_model else ():
        witness.invoked(name, on_trust=not logged)
    for event, subject in stream.hooks() if hooks and any(hooks_of(version)) else ():
        witness.fired(event, subject)
    searched = any(call.name not in _CANNOT_SEARCH for call in stream.calls())
    return witness.seen(complete=logged and not searched)


def seen_in_stored(transcript: Transcript, version: Version, case: Case) -> Seen:
    """For a trial that a release cached, which noted nothing of the kind."""
    stream = Stream.parse(transcript.trace)
    work = PurePath(stream.init.get("cwd", "/work"))
    staged = work if version.checkout else work.with_name("skill") / version.place
    if not stream.init:
        return seen_in_report(Witness(version, case, work, staged), transcript)
    if case.folder:
        staged = next((PurePath(each["path"]) for each in stream.init.get("plugins", ()) if "path" in each), staged)
    return seen_in(stream, version, case, staged)


def _give_sections(witness: Witness, text: str) -> str:
    """Claude Code names the file above the text of a memory file or a skill. Returns the text before any such name."""
    opening, *sections = _HEADING.split(text)
    for file, skill, section in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        witness.given(section, file or f"{skill}/{SKILL_FILE}")
    return str(opening)


def _started_with(stream: Stream, version: Version, case: Case) -> Iterator[str]:
    yield from re.findall(r"<command-name>(.*?)</command-name>", stream.user_text)
    if case.slash_command in stream.init.get("slash_commands", ()):
        yield str(case.slash_command)
    yield from filter(None, [version.entry_name(AGENT)])
