"""Setting up every target that a change reaches."""

from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression.results.record import Side, Untested
from eval_regression.selection.changed import refuse_orphans
from eval_regression.selection.choices import Choices
from eval_regression.selection.edit import RepositoryEdit
from eval_regression.selection.setup import Setup, set_up_target
from eval_regression.selection.suites import NoneChosen
from eval_regression.selection.untested.targets import beyond_any_target, without_evals
from eval_regression.suite.model import NoCases
from eval_regression.text import shown_path
from eval_regression.versions.targets import Target
from eval_regression.versions.version import Version
from eval_regression.workspace.location import default_workspace

_WHOLE = Target("all-changed", "", "")


@dataclass(frozen=True)
class Change:
    whole: Setup
    """It has no versions. Its cases are those of all targets, and its notes and untested parts are of none."""
    targets: tuple[Setup, ...]
    unreached: tuple[str, ...]


def set_up_change(choices: Choices, edit: RepositoryEdit) -> Change:
    refuse_orphans(edit.reach)
    if not (choices.base or edit.targets):
        edit.repository.refuse_idle_gate()
    top, setups = edit.repository.root, []
    outside = list(beyond_any_target(edit))
    for target in edit.targets:
        try:
            setup = set_up_target(replace(choices, target=shown_path(top / target.path)), edit, target)
        except NoCases:
            outside.append(without_evals(target.path))
        except NoneChosen:
            outside.append(Untested(target.path or ".", "changed, but --case or --tag left out all of its cases"))
        else:
            if setup.cases or setup.old.files or setup.breaks:
                setups.append(setup)
            else:  # nothing can be drafted from a version that does not exist
                outside.append(without_evals(target.path))
    if choices.in_steps and edit.targets and not setups:
        raise NoCases("none of the edited skills has evals")
    nothing = Version(_WHOLE.name, "", {})
    whole = Setup(
        choices=choices,
        top=str(top),
        workspace=str(Path(choices.workspace).resolve() if choices.workspace else default_workspace(top, _WHOLE)),
        target=_WHOLE,
        old=nothing,
        new=nothing,
        sides=(Side(edit.base[:7]), Side("working tree")),
        cases=tuple(case for setup in setups if setup.needs_trials for case in setup.cases),
        suites=(),
        base=edit.base,
        notes=tuple(edit.notes),
        untested=tuple(outside),
    )
    return Change(whole, tuple(setups), tuple(edit.reach.unreached))
