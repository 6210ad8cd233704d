"""One trial on one of the other agents."""

import math
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from eval_regression.messages import some
from eval_regression.runners.base import FatalFault, Fault, PassingFault, RunnerOptions, checked_calls
from eval_regression.runners.claude.stream import Stream
from eval_regression.runners.claude.triggers import UNUSED
from eval_regression.runners.folder import TrialFolder
from eval_regression.runners.headless import Conversation, HeadlessRunner, Person, brief_for
from eval_regression.runners.others.agent import INSTALLED, Agent, Launch, Session, command_prefix
from eval_regression.runners.permissions import need_for_commands
from eval_regression.runners.process import Reply
from eval_regression.runners.seeing import Witness
from eval_regression.suite.checks import bare_name
from eval_regression.suite.layout import AGENT, COMMAND, SKILL_FILE, ancestors
from eval_regression.suite.model import Case
from eval_regression.trial import GRANTABLE, Ending, Seen, ToolCall, Transcript, Trial
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.version import Version, write_files

_CALLS_TO_CHOOSE = 8
_LISTED = re.compile(r"<name>(.*?)</name>\s*<description>(.*?)</description>", re.DOTALL)
_CLAUDES_OWN = ("model", "effort", "context", "agent", "hooks", "paths", "when_to_use", "disable-model-invocation")
_PLACEHOLDER = re.compile(r"\$ARGUMENTS|\$\{CLAUDE_\w+\}|(?<!\S)!`")


class _Stopper:
    """Ends a trigger case once the choice is made, so that the task itself is not paid for."""

    def __init__(self, agent: Agent, version: Version, case: Case) -> None:
        self._agent, self._skill = agent, case.deciding_skill
        self._installed = {bare_name(_own_name(version, folder)) for folder in version.skills}
        self._calls_left = _CALLS_TO_CHOOSE if case.must_not_load else math.inf
        self.at = ""

    def __call__(self, line: str) -> Reply:
        for event in Stream.parse(line).events:
            self._calls_left -= event.get("type") == self._agent.call_event
            if self._skill and bare_name(self._agent.skill_in(event)) in self._installed & {bare_name(self._skill)}:
                self.at = self._skill
            elif self._calls_left <= 0:
                self.at = UNUSED
        return Reply(stop=bool(self.at))


class AgentRunner(HeadlessRunner):
    def __init__(self, agent: Agent | None, options: RunnerOptions, hidden: Sequence[Path], person: Person) -> None:
        super().__init__(options, hidden, person)
        assert agent
        self._agent = agent

    def obstacle(self, case: Case) -> str | None:
        agent = self._agent
        if case.folder:
            return "only `claude plugin eval` grades a case folder; use --runner claude"
        if own := [each.path for each in case.fixtures if agent.is_setting(each.path)]:
            return f"{agent.title} would take its input file {own[0]} for settings; move that into a subfolder"
        for tool in (each.tool for each in checked_calls(case.assertions) if not each.tool.startswith("mcp__")):
            if tool not in agent.tools.values():
                return f"{agent.title} has no tool like {tool} to check; use --runner claude, or check the outcome"
            if tool in GRANTABLE and not self._offers(tool):
                return f"it checks {tool}, which {agent.title} is not offered; allow it with --allow-tools {tool}"
        return super().obstacle(case)

    def _offers(self, tool: str) -> bool:
        rules = self._options.allow_tools
        return tool in rules or (tool == "Bash" and (self._agent.has_sandbox or any(map(command_prefix, rules))))

    def identity(self, version: Version, case: Case) -> tuple[str, ...]:
        model = version.model or self._options.model or ""
        return (*self._agent.identity, model, *sorted(self._options.allow_tools), *self._played_by(case))

    def attempt(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        if problem := _cannot_load(self._agent, version):
            raise Fault(problem)
        model = version.model or self._options.model
        if budget_usd is not None and (problem := self._agent.budget_problem(model)):
            raise FatalFault(problem)
        places, conversation = _places(version), Conversation(case, self._person)
        with self._laid_out(version, case) as (folder, mocks):
            for each in checked_calls(case.assertions):
                if each.tool.startswith("mcp__") and not any(map(each.names, mocks.tools)):
                    raise Fault(f"{case.file}: case {case.id} checks {each.tool}; correct its name, or give it a mock")
            launch = Launch(folder.work, model, brief_for(case), self._options.allow_tools, mocks.commands)
            variables = folder.variables(os.environ)
            launch = replace(launch, hidden=self._hidden, lent=folder.loan.paths, variables=variables)
            write_files(launch.home / INSTALLED, {place: version.files[key] for place, key in places.items()})
            trial, session = self._converse(version, conversation, launch)
            calls = tuple(_as_mocked(call, mocks.tools) for call in session.calls)
            transcript = mocks.add_calls(replace(trial.transcript, calls=calls), trial.usage)
            if case.mocks and transcript.mock_calls is None and trial.finished:
                raise PassingFault(f"{self._agent.title} did not start the mocks; check its policy on MCP", trial.usage)
            transcript = folder.inspected(transcript, finished=trial.finished)
        # The settings that were set aside look new, as does all that was merely touched.
        changed = {path: each for path, each in transcript.files.items() if each != transcript.originals.get(path)}
        transcript = replace(transcript, files=changed)
        asked_for = dict.fromkeys(call.name for call in calls if call.name in GRANTABLE)
        denied = tuple(tool for tool in asked_for if not self._offers(tool))
        seen = _seen(version, folder, places, launch.home / INSTALLED, session)
        return replace(trial, transcript=transcript, denied=denied, grantable=denied, seen=seen)

    def _converse(self, version: Version, conversation: Conversation, launch: Launch) -> tuple[Trial, Session]:
        agent, case = self._agent, conversation.case
        skill, message = _opening(version, case)
        if skill is not None:
            file = launch.home / INSTALLED / "skills" / version.skill_name(skill) / SKILL_FILE
            message = agent.invoke(_own_name(version, skill), file, message)
        stopper = _Stopper(agent, version, case)
        said: list[str] = []
        timeout, seconds, trace = self._timeout(case), 0.0, ""
        while True:
            session, finished = agent.turn(message, launch, timeout - seconds, stopper)
            seconds, said, trace = seconds + finished.seconds, said + session.said, trace + finished.stdout
            usage = session.usage(seconds)
            ending, problem = (Ending.FINISHED, "") if stopper.at else agent.ending(session, finished, timeout, usage)
            answer, made = "".join(session.said[-1:]), len(session.calls) - sum(t.calls for t in conversation.turns)
            if ending is Ending.FINISHED and skill is not None and not _has_loaded(session, _own_name(version, skill)):
                ending, problem = Ending.CRASHED, self._why_not_loaded(version, skill, session, seconds)
            if ending is not Ending.FINISHED:
                conversation.break_off(answer, made)
            elif (following := conversation.answer(answer, made)) is not None:
                message, launch = following, replace(launch, resume=True)
                continue
            break
        if stopper.at not in ("", UNUSED) and not _has_loaded(session, stopper.at):  # its log ends before that call
            session.calls.append(ToolCall("Skill", {"skill": stopper.at}))
        transcript = Transcript(answer, trace=trace, remarks=tuple(said[:-1]), turns=conversation.recorded)
        trial = Trial(ending, transcript, usage, session.model, problem, judge_usage=conversation.usage)
        return replace(trial, stopped_at=stopper.at), session

    def _why_not_loaded(self, version: Version, skill: str, session: Session, seconds: float) -> str:
        """A skill that the agent did not list is the version's doing. One that the model passed over is not."""
        listed = re.compile(rf"[/\\]{re.escape(version.skill_name(skill))}[/\\]SKILL\.md(</location>|\)$)", re.M)
        if any(map(listed.search, session.given)):
            raise PassingFault("the model answered without the skill; try another --model", session.usage(seconds))
        return f"{self._agent.title} did not load the skill; give its SKILL.md a name and a description, in valid YAML"


def _opening(version: Version, case: Case) -> tuple[str | None, str]:
    """The folder of the skill to use, and the prompt. None of these agents takes `/name` for a skill."""
    if typed := case.slash_command:
        rest = case.prompt.removeprefix(f"/{typed}").lstrip()
        for folder in () if version.checkout else version.skills:
            if bare_name(typed) in (bare_name(version.skill_name(folder)), posixpath.basename(folder)):
                return folder, rest
    return None if version.checkout else version.skill_to_use(case), case.prompt


def _own_name(version: Version, folder: str) -> str:
    return read_frontmatter(version.skills[folder]).value("name") or version.skill_name(folder)


def _has_loaded(session: Session, name: str) -> bool:
    loaded = (str(call.input["skill"]) for call in session.calls if call.name == "Skill" and not call.failed)
    return bare_name(name) in map(bare_name, loaded)


def _places(version: Version) -> dict[str, str]:
    """The key of each file, by its path in INSTALLED. A file outside the skills keeps its place relative to them."""
    names = {} if version.checkout else {folder: version.skill_name(folder) for folder in version.skills}
    one_of_each_level = {posixpath.dirname(folder): folder for folder in names}.values()
    places, deep = {}, f"/{version.place}"
    for key in version.files:
        above = () if key.startswith("../") else tuple(ancestors(key))
        for folder in sorted((each for each in above if each in names), key=len)[:1] or one_of_each_level:
            inner = posixpath.relpath(posixpath.join(deep, key), posixpath.join(deep, folder))
            if not (place := posixpath.normpath(f"skills/{names[folder]}/{inner}")).startswith("../"):
                places[place] = key
    return places


def _seen(version: Version, folder: TrialFolder, places: Mapping[str, str], installed: Path, session: Session) -> Seen:
    """A project's files lie in the working folder, a skill's in the home, and those of a project's skill in both."""
    here = _witnessed(version, folder, folder.staged, session)
    files = {place: version.files[key] for place, key in places.items()}
    there = _witnessed(replace(version, root="", flat=False, files=files), folder, installed, session)
    lines = dict(here.lines)
    for place, numbers in there.lines.items():
        lines[places[place]] = tuple(sorted({*numbers, *lines.get(places[place], ())}))
    return Seen(lines, tuple(sorted({*here.ran, *(places[place] for place in there.ran)})))


def _witnessed(version: Version, folder: TrialFolder, staged: Path, session: Session) -> Seen:
    witness = Witness(version, folder.case, folder.work, staged)
    for text in session.given:
        witness.given(_LISTED.sub(r"- \1: \2 ", text))
    # A trigger case ends at the choice, and nothing grades what the model makes of the skill's text.
    for call in () if folder.case.deciding_skill or folder.case.must_not_load else session.returned:
        if call.name != "Skill":
            witness.called(call)
        elif not call.failed:
            witness.invoked(str(call.input["skill"]), on_trust=False)
            witness.given(call.result)
    return witness.seen()


def _as_mocked(call: ToolCall, mocked: Sequence[str]) -> ToolCall:
    """Each agent joins a server's name and its tool's in another way."""

    def letters(name: str) -> str:
        return re.sub(r"[\W_]", "", name).removeprefix("mcp")

    return replace(call, name=next((name for name in mocked if letters(name) == letters(call.name)), call.name))


def _cannot_load(agent: Agent, version: Version) -> str:
    if version.form in (AGENT, COMMAND):
        return f"{agent.title} cannot load Claude Code's {version.form}s; use --runner claude"
    return ""


def shortcomings(agent: Agent, version: Version, cases: Sequence[Case], options: RunnerOptions) -> Iterator[str]:
    """What the agent will leave aside, for the person to know before anything is paid for."""
    if problem := _cannot_load(agent, version):
        yield f"{problem}."
    elif version.checkout and not any(posixpath.basename(path) in agent.reads for path in version.files):
        yield f"{agent.title} reads {agent.reads[0]}, and this project has none."
    for folder, content in version.skills.items():
        header, file = read_frontmatter(content), version.repository_path(posixpath.join(folder, SKILL_FILE))
        ignored = [key for key in header.settings if key in _CLAUDES_OWN]
        ignored += dict.fromkeys(_PLACEHOLDER.findall(content.decode(errors="replace")))
        if ignored and version.target in ("", folder):
            yield f"{agent.title} does not act on {some(ignored, 6)} in {file}."
    if not agent.lists_descriptions and any(case.tests_triggering for case in cases):
        yield f"{agent.title} chooses skills by name, unless its config has features.omit_skill_descriptions = false."
    whole = {"Bash", "WebFetch", "WebSearch"} & set(agent.tools.values())
    in_part = [rule for rule in options.allow_tools if rule not in whole]
    if unused := [rule for rule in in_part if agent.has_sandbox or not command_prefix(rule)]:
        yield f"{agent.title} cannot be granted {some(unused, 3)}, so its trials run without."
    need = "--sandbox asks for Bash" if options.sandbox else need_for_commands(version)
    if need and not (agent.has_sandbox or any(rule.startswith("Bash") for rule in options.allow_tools)):
        yield f"{need}, but we cannot confine {agent.title}'s. To let it run commands as you, pass --allow-tools Bash."
