"""Telling a gap in the skill from a failure to follow it. The judge reads the skill, so any language will do."""

from collections.abc import Sequence
from dataclasses import replace

from eval_regression.engine.scheduler import Engine
from eval_regression.engine.trials import Request
from eval_regression.results.record import CaseRecord
from eval_regression.suite.model import Case, Depth
from eval_regression.trial import Ending, Transcript
from eval_regression.versions.version import Version
from eval_regression.workflows.comparison.gaming import skill_lines
from eval_regression.workflows.score.marks import Mark, mark_trial

_CRITERIA = (
    "The transcript is the text of the agent's instructions, not its answer. "
    "Pass if they hold any guidance on this, however weak or even wrong. Fail only if they are silent on it."
)
_MOST_CHARACTERS = 400_000


def find_gaps(engine: Engine, version: Version, records: Sequence[CaseRecord]) -> frozenset[str]:
    """The ids of the cases whose subject the skill is silent on. Only those that met nothing are asked about."""
    questions = [_question(each.case) for each in records if _met_nothing(each)]
    if not (questions := [case for case in questions if case.assertions]):
        return frozenset()
    text = Transcript("\n".join(skill_lines(version))[:_MOST_CHARACTERS])
    wanted = {
        case.id: Request(version, case, engine.series("gap", case, [version]).slot(1), "the skill's text", given=text)
        for case in questions
    }
    trials = {name: run.trial for name, run in engine.gather(wanted, "Looking for gaps in the skill").items()}
    judged = {name: trial.grades.values() for name, trial in trials.items() if trial.ending is Ending.FINISHED}
    return frozenset(name for name, grades in judged.items() if not any(grade.passed for grade in grades))


def _met_nothing(record: CaseRecord) -> bool:
    finished = (run.trial for run in record.new if run.trial.ending is Ending.FINISHED)
    return any(mark_trial(record.case, trial.grades, silent=True) is Mark.GAP for trial in finished)


def _question(case: Case) -> Case:
    expected = (each for each in case.assertions if each.kind == "judge" and not each.anti_pattern)
    assertions = tuple(replace(each, criteria=_CRITERIA, turn=None) for each in expected)
    prompt = f"Do these instructions cover the following request?\n\n{case.prompt}"
    return Case(case.id, case.name, prompt, assertions, depth=Depth.DECIDE, file=case.file, skill=case.skill)
