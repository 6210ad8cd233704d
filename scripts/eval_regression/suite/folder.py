"""A case in the format of `claude plugin eval`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from eval_regression.tree import File


@dataclass(frozen=True)
class CaseFolder:
    """What `claude plugin eval` needs to run one case."""

    path: str
    """In the repository."""
    files: Mapping[str, File] = field(default_factory=dict)
    """Everything that the case uses, by its path in the repository."""
