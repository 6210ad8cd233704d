"""Claude Code as the agent, headless and isolated."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from eval_regression.codec import digest
from eval_regression.edit.programs import hooks_of
from eval_regression.runners.base import FatalFault, Fault, RunnerOptions, Timeouts
from eval_regression.runners.checkout import in_the_repository
from eval_regression.runners.claude import live
from eval_regression.runners.claude.cli import DEFAULT_MODEL, ClaudeCli, Extras, ending_of
from eval_regression.runners.claude.damage import Damaged, damage
from eval_regression.runners.claude.live import LiveSession
from eval_regression.runners.claude.loading import (
    Loader,
    agent_arguments,
    plugin_arguments,
    project_settings,
    prompt_for,
    why_unused,
)
from eval_regression.runners.claude.requests import request_log, seen_in
from eval_regression.runners.claude.sandbox import REMEDY, case_shell, sandboxed, start_failure
from eval_regression.runners.claude.stream import Stream
from eval_regression.runners.claude.triggers import UNUSED, deciding_skill, must_not_load, stopping_hook
from eval_regression.runners.claude.variables import hide_instructions
from eval_regression.runners.folder import (
    STOP_AT_THE_DECISION,
    TrialFolder,
    as_a_command,
    entry_name,
    skill_to_use,
    trial_folder,
)
from eval_regression.runners.mocks import MockServers
from eval_regression.runners.permissions import grantable, permission_arguments, permission_settings
from eval_regression.runners.process import Finished
from eval_regression.runners.staging import enabled, harmless, unforked, without_own_grants
from eval_regression.runners.turns import Conversation, Nobody, Person
from eval_regression.suite.checks import as_listed
from eval_regression.suite.layout import COMMAND
from eval_regression.suite.model import Case, Depth
from eval_regression.trial import Ending, Seen, Trial
from eval_regression.versions.version import Version

_MAX_TURNS = 100
_TURNS_TO_CHOOSE = 4
"""Enough to look around and then load a skill. What follows is the task, which a trigger case does not grade."""
_OUR_HOOKS = {("PostToolUse", "Skill"), ("PreToolUse", live.ASK)}


class ClaudeRunner:
    def __init__(
        self, cli: ClaudeCli, options: RunnerOptions, hidden: Sequence[Path] = (), person: Person | None = None
    ) -> None:
        """In the sandbox, Bash cannot read the `hidden` paths."""
        self._cli = cli
        self._options = options
        self._hidden = hidden
        self._person = person or Nobody()
        self._shell = case_shell(options, lambda: cli, hidden)
        self._loader = Loader(cli)
        self._timeouts = Timeouts(options.timeout)
        self._peculiar: dict[str, list[str]] = {}

    def obstacle(self, case: Case) -> str | None:
        return self._person.obstacle if case.user else None

    def identity(self, version: Version, case: Case) -> tuple[str, ...]:
        sandbox = ["sandbox"] if self._options.sandbox else []
        return (
            *("claude", self._cli.version, self._model(version), *sorted(self._options.allow_tools), *sandbox),
            *(self._person.identity if case.user else ()),
            *self._cli.tuning,
            *self._peculiarities(version),
        )

    def _peculiarities(self, version: Version) -> list[str]:
        """How the launch differs from one with only the options that the key names. So no option can be forgotten."""
        if version.digest not in self._peculiar:
            options = self._options
            named = RunnerOptions(model=options.model, allow_tools=options.allow_tools, sandbox=options.sandbox)
            self._peculiar[version.digest] = sorted(self._launch(version, options) ^ self._launch(version, named))
        return self._peculiar[version.digest]

    def _launch(self, version: Version, options: RunnerOptions) -> set[str]:
        files = harmless(in_the_repository(version), options) if version.checkout else {}
        arguments = self._arguments(version, Case("", "", "", ()), Path("/a/b").joinpath(version.place), options)
        return {digest(arguments, permission_settings(options)), *map(digest, files.items())}

    def recall(self, version: Version, case: Case, trial: Trial) -> bool:
        self._timeouts.learn(version, case, trial)
        stops = ("", deciding_skill(case), UNUSED if must_not_load(case) else "")
        cut_short = trial.stopped_at not in stops or self._timeouts.was_too_short(trial)
        is_of_a_release = trial.seen == Seen()
        return not cut_short and not (is_of_a_release and self._was_launched_otherwise(version, trial))

    def run(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        try:
            return self.attempt(version, case)
        except Damaged as fault:
            return Trial(Ending.CRASHED, fault.stream.transcript(), fault.usage, problem=str(fault), grantable=())

    def attempt(self, version: Version, case: Case) -> Trial:
        skill, stop_at, timeout = skill_to_use(version, case), deciding_skill(case), self._timeouts.of(case)
        plugin = self._loader.load(version)
        prompt = prompt_for(version, plugin, skill, as_a_command(version, case))
        loaded = without_own_grants(enabled(unforked(version) if stop_at else version))
        conversation = Conversation(case, self._person)
        with trial_folder(loaded, case, self._shell, self._options) as folder, request_log() as log:
            mocks = MockServers(version, case, folder.work.with_name("mocks"))
            arguments = [
                *agent_arguments(version, plugin),
                *self._arguments(version, case, folder.staged, self._options, mocks),
            ]
            stream, finished = self._converse(prompt, arguments, folder, conversation, timeout, log.extras)
            usage, denied = stream.usage(finished.seconds), stream.denied()
            if broken := damage(version, stream):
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
        if ending is Ending.FINISHED and (
            reason := why_unused(stream, prompt, skill is not None or bool(entry_name(version, COMMAND)))
        ):
            raise Fault(f"the skill did not load: {reason}", usage)
        trial = Trial(
            ending,
            transcript,
            usage,
            stream.model,
            problem,
            denied,
            judge_usage=conversation.usage,
            grantable=grantable(denied, self._options),
            stopped_at=stopped_at,
            seen=seen,
        )
        self._timeouts.learn(version, case, trial)
        return trial

    def _converse(
        self,
        prompt: str,
        arguments: list[str],
        folder: TrialFolder,
        conversation: Conversation,
        timeout: float,
        extras: Extras,
    ) -> tuple[Stream, Finished]:
        case, options, loan = conversation.case, self._options, folder.loan
        session = LiveSession(conversation) if case.is_conversation else None
        sandbox = sandboxed(folder.work.parent, self._hidden, loan.paths)
        with sandbox if options.sandbox else nullcontext(Extras()) as confinement:
            extras |= confinement | Extras(permission_settings(options, loan.linked)) | _stopping(deciding_skill(case))
            extras |= Extras(variables=folder.variables(self._cli.environment()))
            staged = None if folder.staged == folder.work else folder.staged  # a project's bin/ is no plugin's
            extras |= Extras() if staged else project_settings(folder.work)
            opening = session.opening if session else ""
            return self._cli.prompt(prompt, arguments, folder.work, timeout, staged, extras, session, opening)

    def _was_launched_otherwise(self, version: Version, trial: Trial) -> bool:
        """The releases left --scaffold and all variables out of the key."""
        if (
            version.checkout
            and not self._options.scaffold
            and Stream.parse(trial.transcript.trace).hooks() - _OUR_HOOKS
        ):
            return True
        if version.checkout and hide_instructions(os.environ):
            return True
        # The first one denied even `ls`, and let a skill widen a rule such as `Bash(git *)`.
        if trial.grantable is not None or "Bash" in self._options.allow_tools:
            return False
        widened = any("(" in rule for rule in self._options.allow_tools) and without_own_grants(version) != version
        return widened or "Bash" in trial.denied

    def _arguments(
        self, version: Version, case: Case, staged: Path, options: RunnerOptions, mocks: MockServers | None = None
    ) -> list[str]:
        readable = None if version.checkout else version.readable(staged)
        asking = [live.ASK] if case.is_conversation else []
        return [
            *plugin_arguments(version, staged),
            *permission_arguments(options, readable, [*asking, *(mocks.tools if mocks else ())]),
            *(live.ARGUMENTS if asking else ()),
            *(["--mcp-config", str(mocks.config)] if mocks and case.mocks else ()),
            *("--model", self._model(version), "--replay-user-messages"),
            *("--max-turns", str(_TURNS_TO_CHOOSE if must_not_load(case) else _MAX_TURNS)),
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
    if reason == "max_turns" and must_not_load(case):
        return UNUSED
    return deciding_skill(case) if reason == "hook_stopped" else ""


def brief_for(case: Case) -> str:
    inputs = ", ".join(fixture.path for fixture in case.fixtures[:50])
    parts = [f"The user's input files are in the working directory: {inputs}"] if inputs else []
    if case.depth is Depth.DECIDE and not case.tests_triggering:
        parts.append(STOP_AT_THE_DECISION)
    return "\n\n".join(parts)
