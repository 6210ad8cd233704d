"""The hashes that name a case, a trial and a grade. Users have stored them, so none may change for the same input."""

import posixpath
from typing import Any

from eval_regression.codec import digest
from eval_regression.edit.changes import reach_digest
from eval_regression.grading.grade import rule_changed, wording
from eval_regression.runners.folder import IN_A_PROJECT
from eval_regression.suite.model import CASE_INPUTS, LATER_CASE_INPUTS, Assertion, Case, CaseFolder, hashed, set_fields
from eval_regression.trial import Transcript
from eval_regression.versions.version import Version

_DEFINES_A_CASE_FOLDER = ("prompt.md", "case.yaml", "graders")


def case_hash(case: Case) -> str:
    """Changes with the case's wording and fixtures. Every stored record has this one."""
    fixtures = [(fixture.path, fixture.file.content) for fixture in case.fixtures]
    return digest(case.prompt, case.expected_output, list(map(hashed, case.assertions)), fixtures)[:16]


def full_case_hash(case: Case) -> str:
    """Changes whenever the case's scores stop being comparable. The first release's records lack it."""
    kinds = [assertion.kind for assertion in case.assertions]
    folder = case.folder and _surroundings(case.folder)
    return digest(case_hash(case), kinds, case.depth, case.tests_triggering, folder, *_later_inputs(case))[:16]


def inputs_hash(case: Case) -> str:
    """Stands for all of a case that can change what the agent does. Few assertions can."""
    values = {name: getattr(case, name) for name in CASE_INPUTS}
    values["fixtures"] = [(fixture.path, hashed(fixture.file)) for fixture in case.fixtures]
    # These are gathered while the trial's folder exists, so a trial that lacks one cannot be graded later.
    gathered = (case.check_commands, case.setup and case.checked_paths)
    return digest(*values.values(), *_later_inputs(case), *([gathered] if any(gathered) else []))


def trial_keys(version: Version, case: Case, inputs: str, runner: tuple[str, ...]) -> tuple[str, str]:
    """The cache's key, and the first release's, which covers all of the version and not only the case's reach."""
    rest = (version.name, version.target, version.skill_to_use(case), inputs, runner, *_code(version, case))
    return digest(reach_digest(version, case), *rest), digest(version.digest, *rest)


def grade_keys(case: Case, transcript: Transcript, judge: tuple[str, ...], with_checks: bool) -> dict[Assertion, str]:
    """The name under which each grade is cached. Checks cost nothing, so theirs usually are not."""

    def key(assertion: Assertion) -> str:
        if assertion.check:
            return digest(assertion.kind, hashed(assertion.check), *filter(None, [assertion.turn]))
        return digest(judge, wording(assertion), case.expected_output)

    keys = {each: key(each) for each in case.assertions if not each.grader and (with_checks or not each.check)}
    return {each: digest(name, "rule 2") if rule_changed(each, transcript) else name for each, name in keys.items()}


def _code(version: Version, case: Case) -> list[Any]:
    if version.checkout:
        return [version.checkout.digest, case.checked_paths]
    return [version.root] if IN_A_PROJECT.search(version.root) else []  # the working folder holds it at that path


def _later_inputs(case: Case) -> list[Any]:
    return sorted((name, value) for name, value in set_fields(case).items() if name in LATER_CASE_INPUTS)


def _surroundings(folder: CaseFolder) -> list[Any]:
    """A case folder's mocks, scaffold and settings, wherever the suite lies."""
    files = {posixpath.relpath(path, folder.path): file.content for path, file in folder.files.items()}
    others = {path: content for path, content in files.items() if path.split("/")[0] not in _DEFINES_A_CASE_FOLDER}
    return [others, folder.model, sorted(folder.allowed_tools)]
