"""Claude Code as the agent, headless and isolated."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from eval_regression.edit.programs import hooks_of
from eval_regression.runners.base import FatalFault, Fault, RunnerOptions, Timeouts
from eval_regression.runners.claude import live
from eval_regression.runners.claude.cli import DEFAULT_MODEL, ClaudeCli, Extras, ending_of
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
from eval_regression.runners.claude.triggers import deciding_skill, stopping_hook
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
from eval_regression.runners.staging import enabled, unforked, without_own_grants
from eval_regression.runners.turns import Conversation, Nobody, Person
from eval_regression.suite.checks import as_listed
from eval_regression.suite.layout import COMMAND
from eval_regression.suite.model import Case, Depth
from eval_regression.trial import Ending, Trial
from eval_regression.versions.version import Version

_MAX_TURNS = 100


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

    def obstacle(self, case: Case) -> str | None:
        return self._person.obstacle if case.user else None

    def identity(self, version: Version, case: Case) -> tuple[str, ...]:
        sandbox = ["sandbox"] if self._options.sandbox else []
        rights = (*sorted(self._options.allow_tools), *sandbox)
        return (
            "claude",
            self._cli.version,
            self._model(version),
            *rights,
            *(self._person.identity if case.user else ()),
        )

    def recall(self, version: Version, case: Case, trial: Trial) -> bool:
        self._timeouts.learn(version, case, trial)
        cut_short = trial.stopped_at not in ("", deciding_skill(case)) or self._timeouts.was_too_short(trial)
        return not cut_short and not (trial.grantable is None and self._rights_differ(version, trial))

    def run(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        skill, stop_at, timeout = skill_to_use(version, case), deciding_skill(case), self._timeouts.of(case)
        plugin = self._loader.load(version)
        prompt = prompt_for(version, plugin, skill, as_a_command(version, case))
        loaded = without_own_grants(enabled(unforked(version) if stop_at else version))
        conversation = Conversation(case, self._person)
        with trial_folder(loaded, case, self._shell, self._options) as folder, request_log() as log:
            mocks = MockServers(version, case, folder.work.with_name("mocks"))
            arguments = [*agent_arguments(version, plugin), *self._arguments(version, case, folder.staged, mocks)]
            stream, finished = self._converse(prompt, arguments, folder, conversation, timeout, log.extras)
            usage, denied = stream.usage(finished.seconds), stream.denied()
            ending, problem = ending_of(stream, finished, timeout)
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
            stopped_at=stop_at if stream.result.get("terminal_reason") == "hook_stopped" else "",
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
        case, options, lent = conversation.case, self._options, folder.loan.paths
        session = LiveSession(conversation) if case.is_conversation else None
        sandbox = sandboxed(folder.work.parent, self._hidden, lent)
        with sandbox if options.sandbox else nullcontext(Extras()) as confinement:
            extras |= confinement | Extras(permission_settings(options, lent)) | _stopping(deciding_skill(case))
            extras |= Extras(variables=folder.variables(self._cli.environment()))
            staged = None if folder.staged == folder.work else folder.staged  # a project's bin/ is no plugin's
            extras |= Extras() if staged else project_settings(folder.work)
            opening = session.opening if session else ""
            return self._cli.prompt(prompt, arguments, folder.work, timeout, staged, extras, session, opening)

    def _rights_differ(self, version: Version, trial: Trial) -> bool:
        """The first release denied even `ls`, and let a skill widen a rule such as `Bash(git *)`."""
        if "Bash" in self._options.allow_tools:
            return False
        widened = any("(" in rule for rule in self._options.allow_tools) and without_own_grants(version) != version
        return widened or "Bash" in trial.denied

    def _arguments(self, version: Version, case: Case, staged: Path, mocks: MockServers) -> list[str]:
        readable = None if version.checkout else version.readable(staged)
        asking = [live.ASK] if case.is_conversation else []
        return [
            *plugin_arguments(version, staged),
            *permission_arguments(self._options, readable, [*asking, *mocks.tools]),
            *(live.ARGUMENTS if asking else ()),
            *(["--mcp-config", str(mocks.config)] if case.mocks else ()),
            *("--model", self._model(version), "--max-turns", str(_MAX_TURNS), "--replay-user-messages"),
            *(["--include-hook-events"] if any(hooks_of(version)) else []),
            *(["--append-system-prompt", brief] if (brief := _brief(case)) else []),
        ]

    def _model(self, version: Version) -> str:
        return self._cli.resolve_model(version.model or self._options.model or DEFAULT_MODEL)


def _stopping(skill: str) -> Extras:
    name = skill.rpartition(":")[2]
    return Extras(stopping_hook({name, as_listed(name)})) if skill else Extras()


def _brief(case: Case) -> str:
    inputs = ", ".join(fixture.path for fixture in case.fixtures[:50])
    parts = [f"The user's input files are in the working directory: {inputs}"] if inputs else []
    if case.depth is Depth.DECIDE and not case.tests_triggering:
        parts.append(STOP_AT_THE_DECISION)
    return "\n\n".join(parts)
