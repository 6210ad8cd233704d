"""Reading the edit: the drafter lists the changes in behaviour, and --draft adds their cases to the comparison."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eval_regression.codec import digest, picked
from eval_regression.credentials import Mask
from eval_regression.edit.findings import Untested
from eval_regression.edit.parts import Part
from eval_regression.edit.rules import Rule, instruction_files
from eval_regression.engine.scheduler import ANY_PURPOSE, Engine, Round
from eval_regression.engine.trials import Request
from eval_regression.files import decoded, is_binary
from eval_regression.messages import one_line, some
from eval_regression.results.record import Claim, Run, RunCounts
from eval_regression.results.result import Fate, Result
from eval_regression.runners.kinds import AGENTS, CLAUDE
from eval_regression.selection.setup import Setup
from eval_regression.selection.suites import is_chosen
from eval_regression.suite.appending import Entry
from eval_regression.suite.checks import Triggered
from eval_regression.suite.model import Aim, Assertion, Case
from eval_regression.trial import Ending
from eval_regression.versions.git import Repository
from eval_regression.workflows.drafting.drafter import Draft, Drafter, NoDrafts, Topic, descriptions_of, rules_of
from eval_regression.workspace.cache import DraftCache, save_drafts

DEFAULT_CASES = 5
_LISTED = 8
"""The changes that the drafter may list. It is more than are run, so that --draft-cases can add to the same cases."""
_DRAFTER = "drafter"
_INTENT_CHARACTERS = 8_000
_MATERIAL_CHARACTERS = 150_000  # of the parts, and as much again of the files around them


@dataclass(frozen=True)
class Reading:
    setup: Setup
    claims: tuple[Claim, ...] | None = None
    """None if the edit was not read."""
    drafts: tuple[Draft, ...] = ()


def with_intent(setup: Setup) -> Setup:
    """The author's words: --intent, or else the messages of the commits that made this target's edit."""
    choices, paths = setup.choices, [each.path for each in setup.edit.changed_files if each.behavioural]
    intent = (choices.intent or "").strip()
    if choices.base and setup.base and paths and not intent:
        with Repository(Path(setup.top)) as repository:
            places = sorted({setup.target.path or ".", *paths[:100]})
            log = ("log", "--no-merges", "--no-show-signature", "--format=%B", f"{setup.base}..HEAD")
            intent = repository.git("--literal-pathspecs", *log, "--", *places).strip()
    intent = "" if choices.refactor else Mask()(intent)[:_INTENT_CHARACTERS].encode(errors="replace").decode()
    return replace(setup, choices=replace(choices, intent=intent or None))


def read_edit(engine: Engine, setup: Setup, alone: bool) -> Reading:
    """If the drafter fails, the suite and any other targets still run."""
    choices, runner = setup.choices, engine.source.crew.name
    # Whoever runs an agent of their own has not asked us to start another.
    has_drafter = choices.runner.draft_command or runner in (CLAUDE, *AGENTS)
    if not (choices.draft or (has_drafter and not engine.dry)):
        return Reading(setup)
    if not setup.edit.answered_for:
        return Reading(setup, claims=())
    reader, problem = _Reader(setup), engine.meter.losses.get(_DRAFTER)  # from before a pause
    try:
        if not problem:
            entries = reader.entries(engine)
            return Reading(setup) if entries is None else _tried(engine, reader, reader.drafts(entries))
    except NoDrafts as error:
        if alone and not setup.runnable:
            raise
        engine.meter.lose(_DRAFTER, problem := str(error))
    return Reading(replace(setup, untested=(*setup.untested, Untested("what the edit changes", problem))))


def keep(reading: Reading, result: Result, folder: Path) -> None:
    """Save the cases for `init --from`, and those that fell for the next try at this edit."""
    if not reading.drafts:
        return
    setup, fates = reading.setup, {each.case: each.status for each in result.changes}
    cases = {case.id: case for case in setup.cases}
    wanted = [each for each in reading.drafts if fates[each.id] not in (Fate.ACCEPTED, Fate.NO_EFFECT)]
    if wanted:
        save_drafts(folder, setup.target.path, [each.keeping(cases[each.id].assertions) for each in wanted])
    fell = [each for each in wanted if fates[each.id] in (Fate.CONFIRMED, Fate.SUSPECT) and "part" in each.entry]
    if not result.header.stopped:
        _fallen(setup).put({**each.entry, "file": each.topic.aim.file, "start": each.topic.aim.line} for each in fell)


def _fallen(setup: Setup) -> DraftCache:
    return DraftCache(Path(setup.workspace), digest("fallen", setup.old.digest, setup.choices.intent))


class _Reader:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.most = setup.choices.draft_cases or DEFAULT_CASES
        own = {part.id: part for part in setup.edit.answered_for}
        sizes = {name: len(part.removed) + len(part.added) for name, part in own.items()}
        self.parts = {name: own[name] for name in _fitting(sizes)}
        self.unread = sorted({part.file for name, part in own.items() if name not in self.parts})
        self.assertions = {f"{case.id}/{each.id}": (case, each) for case in setup.runnable for each in case.assertions}
        topics = map(self._in_the_edit, (*descriptions_of(setup.old), *rules_of(setup.old)))
        self._rules = {each.id: each for each in topics if each.aim.part or not each.is_description}

    def entries(self, engine: Engine) -> Sequence[Entry] | None:
        """None if the job has stopped."""
        drafter, runs = Drafter(self.setup, self.setup.old), 2 * (self.most + len(self.setup.runnable))
        forecast = Round("Drafting cases and running both versions", runs=runs, forecast=True)
        request, again = self._request(drafter), list(self._again())
        return drafter.draft(engine, request, forecast if self.setup.choices.draft else None, again)

    def drafts(self, entries: Sequence[Entry]) -> list[Draft]:
        """Side effects go first. Without a suite, cases for rules that the edit left alone fill the room."""
        drafts = {draft.id: draft for draft in (Draft(self._topic(each), each) for each in entries)}.values()
        aimed = sorted((each for each in drafts if each.topic.aim.part), key=lambda each: each.topic.aim.meant)
        room = 0 if self.setup.suites else max(0, self.most - len(aimed))
        return [*aimed, *[each for each in drafts if not each.topic.aim.part][:room]]

    def _request(self, drafter: Drafter) -> dict[str, Any]:
        setup, new, rules = self.setup, self.setup.new, list(self._rules.values())
        paths = dict.fromkeys([*instruction_files(new)[:1], *setup.edit.changed, *instruction_files(new)])
        edited = {part.hunk.path for part in self.parts.values()} | set(instruction_files(new))
        contents = {path: new.files[path].content for path in paths if path in edited and path in new.files}
        texts = {new.repository_path(path): decoded(each) for path, each in contents.items() if not is_binary(each)}
        return {
            **drafter.request(rules, [each for each in rules if each.aim.part], max(self.most, _LISTED)),
            "files": [{"file": path, "text": texts[path]} for path in _fitting({k: len(v) for k, v in texts.items()})],
            "parts": [picked(part, "id", "file", "start", "removed", "added") for part in self.parts.values()],
            "assertions": [
                {"id": name, "case": case.name, "prompt": one_line(case.prompt, 300), "text": each.text}
                for name, (case, each) in self.assertions.items()
            ],
            **picked(setup.choices, "intent", "refactor"),
        }

    def _again(self) -> Iterator[Entry]:
        """The cases that the last try at this edit failed, each at the nearest part. A mend must pass the same ones."""
        for entry in _fallen(self.setup).get() or ():
            if beside := [part for part in self.parts.values() if part.file == entry["file"]]:
                near = min(beside, key=lambda part: (part.id != entry["part"], abs(part.start - entry["start"])))
                yield {**{key: value for key, value in entry.items() if key not in ("file", "start")}, "part": near.id}

    def _in_the_edit(self, topic: Topic) -> Topic:
        def changes_it(part: Part) -> bool:
            rule, lines = topic.rule, part.hunk.old
            if self.setup.edit.former(part.hunk.path) != rule.path:
                return False
            if part.settings is not None:
                return topic.is_description and "description" in part.settings
            return (lines.start < rule.end and rule.start <= lines.stop) if lines else rule.text in part.removed

        part = next(filter(changes_it, self.parts.values()), None)
        return replace(topic, aim=replace(topic.aim, part=part.id)) if part else topic

    def _topic(self, entry: Entry) -> Topic:
        if "part" not in entry:
            return self._rules[entry["rule"]]
        part = self.parts[entry["part"]]
        path, what = part.hunk.path, entry["what"]
        aim = Aim(part.file, part.start, what, part.id, meant=entry["kind"] == "meant")
        return Topic(part.id, Rule(path, part.start, part.end, what), aim, self.setup.new.skill_of(path))


def _fitting(sizes: dict[str, int]) -> Iterator[str]:
    room = _MATERIAL_CHARACTERS
    for name, size in sizes.items():
        if size <= room:
            room -= size
            yield name


def _tried(engine: Engine, reader: _Reader, drafts: Sequence[Draft]) -> Reading:
    """A side effect's case first runs on the old version, and keeps only the assertions that pass there."""
    setup, cases, untested = reader.setup, dict[str, Case](), dict[str, str]()
    for draft in (each for each in drafts if "covered_by" not in each.entry):
        if why := _hindrance(engine, setup, draft, is_full=len(cases) >= reader.most):
            untested[draft.id] = why
        else:
            cases[draft.id] = _case(setup, draft)
    wanted = {name: _first_run(engine, setup, case) for name, case in cases.items() if not case.is_meant}
    runs = engine.gather(wanted, Round("Trying the drafted cases on the old version"))
    for name, run in runs.items():
        if passed := _passed(cases[name], run):
            cases[name] = replace(cases[name], assertions=passed)
        else:
            del cases[name]
            untested[name] = "the old version did not pass the case that was drafted for it"
    kept = list(cases.values())
    unread = [Untested(path, "its changes are too large for the drafter to read") for path in reader.unread]
    if not (drafts or setup.cases) and reader.parts:
        files = some(sorted({part.file for part in reader.parts.values()}))
        unread.append(Untested(files, "the drafter found no change in behaviour, so no case was run"))
    dropped = RunCounts.of(run for name, run in runs.items() if name not in cases)
    setup = replace(setup, cases=(*setup.cases, *kept), other_runs=dropped, untested=(*setup.untested, *unread))
    claims = tuple(_claim(reader, each, untested.get(each.id, "")) for each in drafts)
    return Reading(setup, claims, tuple(each for each in drafts if each.id in cases))


def _claim(reader: _Reader, draft: Draft, untested: str) -> Claim:
    aim, part = draft.topic.aim, reader.parts.get(draft.topic.aim.part)
    what = aim.text if "part" in draft.entry else f"No longer follows this: {one_line(aim.text, 200)}"
    claim = Claim(aim.meant and not reader.setup.choices.refactor, what, aim.file, aim.line, untested=untested)
    claim = replace(claim, file=part.file, start=part.start) if part else claim
    if "covered_by" in draft.entry:
        case, assertion = reader.assertions[draft.entry["covered_by"]]
        return replace(claim, case=case.id, assertion=assertion.id)
    return claim if untested else replace(claim, case=draft.id)


def _hindrance(engine: Engine, setup: Setup, draft: Draft, is_full: bool) -> str:
    choices = setup.choices
    if not choices.draft:
        return "no assertion covers this change; --draft tests it"
    if "prompt" not in draft.entry:
        return "the drafter wrote no usable case for this change"
    if choices.refactor and draft.topic.aim.meant:
        return "the drafter's case asks for the new behaviour, which --refactor rules out"
    is_loss = any(part.id == draft.topic.aim.part and not part.added for part in setup.edit.answered_for)
    if draft.topic.aim.meant and is_loss and not choices.intent:
        return "the drafter takes this loss as meant, but no intent says so; say what you meant with --intent"
    case = _case(setup, draft)
    if not is_chosen(case, choices.cases, choices.tags):
        return "left out by --case or --tag"
    if obstacle := engine.source.crew.runner(case).obstacle(case):
        return f"its drafted case cannot run: {obstacle}"
    return "there were too many changes to test; --draft-cases allows more" if is_full else ""


def _case(setup: Setup, draft: Draft) -> Case:
    return replace(draft.case(setup), file=setup.target.usual_suite)


def _first_run(engine: Engine, setup: Setup, case: Case) -> Request:
    """The comparison borrows this run, so trying a draft that is kept costs nothing more."""
    series = engine.series("draft", case, [setup.old], borrow=ANY_PURPOSE)
    return Request(setup.old, case, next(iter(series.borrowed_slots()), series.slot(1)), "old")


def _passed(case: Case, run: Run) -> tuple[Assertion, ...]:
    """After an error all stay, and the comparison says what went wrong."""
    if run.trial.ending is Ending.LOST:
        return case.assertions
    grades = run.trial.grades
    passed = tuple(each for each in case.assertions if each.id in grades and grades[each.id].passed)
    return passed if passed == case.assertions or any(map(_asks_for_something, passed)) else ()


def _asks_for_something(assertion: Assertion) -> bool:
    """An assertion on what the agent must not do is no stand-in for a dropped one: it passes without the rule too."""
    check = assertion.check
    return check.expected if isinstance(check, Triggered) else not assertion.forbids
