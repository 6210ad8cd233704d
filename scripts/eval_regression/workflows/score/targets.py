"""What to score when the user names nothing."""

from dataclasses import replace
from pathlib import Path

from eval_regression.errors import InputError
from eval_regression.selection.choices import Choices, plain_top
from eval_regression.selection.setup import Setup, set_up_one_version
from eval_regression.suite.discover import find_suites
from eval_regression.versions.git import Repository
from eval_regression.versions.kinds import all_targets
from eval_regression.versions.lookup import NoTarget


class SeveralTargets(InputError):
    """The person has to choose."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(f"several targets have evals ({', '.join(names)}); name one")
        self.names = names


def set_up_score(choices: Choices) -> Setup:
    """Outside any skill or plugin, no name means the one target that has a suite."""
    try:
        return set_up_one_version(choices)
    except NoTarget:
        with Repository(Path.cwd(), plain_top(None)) as repository:
            top, now = repository.root, repository.working_tree()
            targets = [target for target in all_targets(now, top) if find_suites(now, target.path)]
        if not targets or choices.evals:
            raise
    if len(targets) > 1:
        distinct = len({target.name for target in targets}) == len(targets)
        raise SeveralTargets([target.name if distinct else target.path for target in targets])
    return set_up_one_version(replace(choices, target=str(top / targets[0].path)))
