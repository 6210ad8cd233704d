"""The cases that a score of a target would cover today, for the trend to hold its records against."""

from pathlib import Path

from eval_regression.engine.identity import case_hash, full_case_hash
from eval_regression.errors import InputError
from eval_regression.selection.suites import choose_cases, gather_suites
from eval_regression.tree import Tree
from eval_regression.trend.coverage import SuiteCase, SuiteCases
from eval_regression.versions.kinds import Target
from eval_regression.versions.snapshot import edited_version


def suite_cases(top: Path, now: Tree, target: Target) -> SuiteCases:
    try:
        cases = choose_cases(gather_suites(top, now, target, None), edited_version(now, target), (), (), None)
    except InputError:
        return {}
    return {
        case.id: SuiteCase(case.name, case.skill, case_hash(case), full_case_hash(case), case.file) for case in cases
    }
