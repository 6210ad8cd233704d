"""Claude Code as the agent, headless and isolated."""

import json
import os
import posixpath
import re
import socket
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from eval_regression.codec import digest
from eval_regression.edit.breaks import INLINE_COMMAND
from eval_regression.edit.findings import Break
from eval_regression.edit.parts import Edit, Part
from eval_regression.edit.programs import hooks_of, is_invocable
from eval_regression.files import decoded
from eval_regression.messages import InputError
from eval_regression.runners import permissions
from eval_regression.runners.base import DoesNotLoad, FatalFault, Fault, RunnerOptions
from eval_regression.runners.claude import loading
from eval_regression.runners.claude.cli import DEFAULT_MODEL, ClaudeCli, Extras, ending_of, user_message
from eval_regression.runners.claude.loading import AT_A_PROMPT, Damaged, Plugin
from eval_regression.runners.claude.requests import logging_to, request_log, seen_in
from eval_regression.runners.claude.sandbox import REMEDY, sandboxed, start_failure
from eval_regression.runners.claude.stream import Event, Stream
from eval_regression.runners.claude.triggers import UNUSED, stopping_hook
from eval_regression.runners.folder import TrialFolder, as_a_command
from eval_regression.runners.headless import Conversation, HeadlessRunner, MockServers, Person, brief_for
from eval_regression.runners.process import Finished, Reply
from eval_regression.suite.checks import as_listed
from eval_regression.suite.layout import COMMAND, SKILL_FILE
from eval_regression.suite.model import Case
from eval_regression.trial import Ending, Seen, Trial
from eval_regression.versions.version import Version, is_settings_file

_ASK = "AskUserQuestion"
_SOMEONE_TO_ASK = ("--permission-prompt-tool", "stdio")  # without someone to ask, Claude Code does not offer that tool

_NOTHING_TO_ADD = "I have nothing to add."
_MAX_TURNS = 100
_TURNS_TO_CHOOSE = 4
"""Enough to look around and then load a skill. What follows is the task, which a trigger case does not grade."""
_OUR_HOOKS = {("PostToolUse", "Skill"), ("PreToolUse", _ASK)}

_HIDES_INSTRUCTIONS = ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "CLAUDE_CODE_DISABLE_ATTACHMENTS")
_BARE_MODES = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")


class LiveSession:
    """The user's side of a conversation, after `opening`. AskUserQuestion ends a turn, as a plain question does."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._events: list[Event] = []
        # The mode `dontAsk` denies the tool, unless a hook has already answered.
        hooks = {"PreToolUse": [{"matcher": _ASK, "hookCallbackIds": [_ASK]}]}
        self.opening = _line(type="control_request", request_id=_ASK, request={"subtype": "initialize", "hooks": hooks})

    def __call__(self, line: str) -> Reply:
        for event in Stream.parse(line).events:
            self._events.append(event)
            if event.get("type") == "control_request":
                response = {"subtype": "success", "request_id": event["request_id"], "response": self._decide(event)}
                return Reply(_line(type="control_response", response=response))
            if event.get("type") == "result":
                return self._after(event)
        return Reply()

    def _after(self, result: Event) -> Reply:
        answer, calls = result.get("result") or "", len(self._take_turn().calls())
        if result.get("is_error") or not result.get("modelUsage"):  # the runner reads why in this, the last result
            self._conversation.break_off(answer, calls)
            return Reply(close=True)
        message = self._conversation.answer(answer, calls)
        return Reply(close=True) if message is None else Reply(user_message(message))

    def _decide(self, event: Event) -> dict[str, Any]:
        if event["request"].get("callback_id") != _ASK:
            return {"behavior": "deny", "message": "Nobody is there to approve this."}
        asked = event["request"]["input"]["tool_input"]
        turn = self._take_turn().transcript()
        words = [*turn.remarks, *map(_question, asked["questions"])]
        message = self._conversation.answer("\n\n".join(words), len(turn.calls or ())) or _NOTHING_TO_ADD
        answered = {**asked, "answers": {each["question"]: message for each in asked["questions"]}}
        decision = {"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": answered}
        return {"hookSpecificOutput": decision}

    def _take_turn(self) -> Stream:
        events, self._events = self._events, []
        return Stream("", tuple(events))


def _question(asked: Mapping[str, Any]) -> str:
    options = (f"- {each.get('label')}: {each.get('description', '')}" for each in asked.get("options", ()))
    return "\n".join([asked["question"], *options])


def _line(**fields: object) -> str:
    return json.dumps(fields) + "\n"


class ClaudeRunner(HeadlessRunner):
    def __init__(
        self, cli: ClaudeCli, options: RunnerOptions, hidden: Sequence[Path] = (), person: Person | None = None
    ) -> None:
        super().__init__(options, hidden, person)
        self._cli, self._probing = cli, threading.Lock()
        self._plugins: dict[str, Plugin] = {}
        self._peculiar: dict[str, list[str]] = {}

    def identity(self, version: Version, case: Case) -> tuple[str, ...]:
        sandbox = ["sandbox"] if self._options.sandbox else []
        chosen = ("claude", self._cli.version, self._model(version), *sorted(self._options.allow_tools), *sandbox)
        return (*chosen, *self._played_by(case), *self._cli.tuning, *self._peculiarities(version))

    def _peculiarities(self, version: Version) -> list[str]:
        """How the launch differs from one with only the options that the key names. So no option can be forgotten."""
        if version.digest not in self._peculiar:
            options = self._options
            named = RunnerOptions(model=options.model, allow_tools=options.allow_tools, sandbox=options.sandbox)
            self._peculiar[version.digest] = sorted(self._launch(version, options) ^ self._launch(version, named))
        return self._peculiar[version.digest]

    def _launch(self, version: Version, options: RunnerOptions) -> set[str]:
        files = permissions.harmless(version.in_the_repository, options) if version.checkout else {}
        arguments = self._arguments(version, Case("", "", "", ()), Path("/a/b").joinpath(version.place), options)
        return {digest(arguments, permissions.permission_settings(options)), *map(digest, files.items())}

    def recall(self, version: Version, case: Case, trial: Trial) -> bool:
        stands, is_of_a_release = super().recall(version, case, trial), trial.seen == Seen()
        return stands and not (is_of_a_release and self._was_launched_otherwise(version, trial))

    def run(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        try:
            return super().run(version, case, budget_usd)
        except Damaged as fault:
            return Trial(Ending.CRASHED, fault.stream.transcript(), fault.usage, problem=str(fault), grantable=())

    def attempt(self, version: Version, case: Case, budget_usd: float | None = None) -> Trial:
        skill, stop_at, timeout = version.skill_to_use(case), case.deciding_skill, self._timeout(case)
        with self._probing:
            plugin = self._plugins.get(version.digest) or loading.load_plugin(self._cli, version)
            self._plugins[version.digest] = plugin
        prompt = loading.prompt_for(version, plugin, skill, as_a_command(version, case))
        loaded = permissions.enabled(permissions.unforked(version) if stop_at else version)
        loaded = permissions.without_own_grants(loaded)
        conversation = Conversation(case, self._person)
        with self._laid_out(loaded, case) as (folder, mocks), request_log() as log:
            arguments = loading.agent_arguments(version, plugin)
            arguments += self._arguments(version, case, folder.staged, self._options, mocks)
            stream, finished = self._converse(prompt, arguments, folder, conversation, timeout, log)
            usage, denied = stream.usage(finished.seconds), stream.denied()
            if broken := loading.damage(version, stream):
                raise Damaged(broken, stream, usage)
            stopped_at = _stopped_at(case, stream)
            ending, problem = (Ending.FINISHED, "") if stopped_at == UNUSED else ending_of(stream, finished, timeout)
            mocks.require_offered(stream, usage)
            transcript = mocks.add_calls(replace(stream.transcript(), turns=conversation.recorded), usage)
            transcript = folder.inspected(transcript, finished=ending is Ending.FINISHED)
            hooks = self._options.scaffold or not version.checkout
            seen = seen_in(stream, version, case, folder.staged, log, hooks)
        if self._options.sandbox and (failure := start_failure(stream)):
            raise FatalFault(f"the sandbox did not start ({failure}); {REMEDY}", usage)
        told_to_use = skill is not None or bool(version.entry_name(COMMAND))
        if ending is Ending.FINISHED and (reason := loading.why_unused(stream, prompt, told_to_use, self._options)):
            raise Fault(f"the skill did not load: {reason}", usage)
        trial = Trial(ending, transcript, usage, stream.model, problem, denied, judge_usage=conversation.usage)
        return replace(trial, grantable=permissions.grantable(denied, self._options), stopped_at=stopped_at, seen=seen)

    def _converse(
        self, prompt: str, arguments: list[str], folder: TrialFolder, talk: Conversation, timeout: float, log: Path
    ) -> tuple[Stream, Finished]:
        case, options, loan = talk.case, self._options, folder.loan
        session = LiveSession(talk) if case.is_conversation else None
        sandbox = sandboxed(folder.work.parent, self._hidden, loan.paths)
        with sandbox if options.sandbox else nullcontext(Extras()) as confinement:
            extras = logging_to(log) | confinement | _stopping(case.deciding_skill)
            settings = permissions.permission_settings(options, loan.linked)
            extras |= Extras(settings, folder.variables(self._cli.environment()))
            staged = None if folder.staged == folder.work else folder.staged  # a project's bin/ is no plugin's
            path = {"PATH": self._cli.environment(staged)["PATH"]}
            extras |= Extras(variables=path) if staged else loading.project_settings(folder.work)
            extras = replace(extras, user=session, opening=session.opening) if session else extras
            return self._cli.prompt(prompt, arguments, folder.work, timeout, extras)

    def _was_launched_otherwise(self, version: Version, trial: Trial) -> bool:
        """The releases left --scaffold and all variables out of the key."""
        if version.checkout:
            had_hooks = not self._options.scaffold and Stream.parse(trial.transcript.trace).hooks() - _OUR_HOOKS
            switches = {os.environ.get(name, "").lower() for name in (*_HIDES_INSTRUCTIONS, *_BARE_MODES)}
            if had_hooks or switches - {"", "0", "false"}:
                return True
        # The first one denied even `ls`, and let a skill widen a rule such as `Bash(git *)`.
        if trial.grantable is not None or "Bash" in self._options.allow_tools:
            return False
        in_part = any("(" in rule for rule in self._options.allow_tools)
        widened = in_part and permissions.without_own_grants(version) != version
        return widened or "Bash" in trial.denied

    def _arguments(
        self, version: Version, case: Case, staged: Path, options: RunnerOptions, mocks: MockServers | None = None
    ) -> list[str]:
        readable = None if version.checkout else version.readable(staged)
        asking = [_ASK] if case.is_conversation else []
        return [
            *loading.plugin_arguments(version, staged),
            *permissions.permission_arguments(options, readable, [*asking, *(mocks.tools if mocks else ())]),
            *(_SOMEONE_TO_ASK if asking else ()),
            *(["--mcp-config", str(mocks.config)] if mocks and case.mocks else ()),
            *("--model", self._model(version), "--replay-user-messages"),
            *("--max-turns", str(_TURNS_TO_CHOOSE if case.must_not_load else _MAX_TURNS)),
            *(["--include-hook-events"] if any(hooks_of(version)) else []),
            *(["--append-system-prompt", brief] if (brief := brief_for(case)) else []),
        ]

    def _model(self, version: Version) -> str:
        return self._cli.resolve_model(version.model or self._options.model or DEFAULT_MODEL)


def _stopping(skill: str) -> Extras:
    name = skill.rpartition(":")[2]
    return Extras(stopping_hook({name, as_listed(name)})) if skill else Extras()


def _stopped_at(case: Case, stream: Stream) -> str:
    reason = stream.result.get("terminal_reason")
    if reason == "max_turns" and case.must_not_load:
        return UNUSED
    return case.deciding_skill if reason == "hook_stopped" else ""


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
    for first, *others in _scenes(edit, cases) if options.is_claude and edit.old.files else ():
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
            yield [f"/{edit.new.skill_name(folder) if name == SKILL_FILE else command}"]


def _settings(edit: Edit) -> list[Part]:
    return [] if edit.new.checkout else [part for part in edit.own if is_settings_file(part.file)]


def _damage(version: Version, prompt: str, options: RunnerOptions, edit: Edit) -> Break | None:
    with suppress(Fault, InputError):  # the trials will meet these too, and say what to do
        try:
            ClaudeRunner(_Offline(options.claude), options).attempt(version, Case("", "", prompt, ()))
        except Damaged as fault:
            return loading.damage(version, fault.stream, certain=True)
        except DoesNotLoad as fault:
            return next((Break(part.file, part.start, str(fault)) for part in _settings(edit)), None)
    return None
