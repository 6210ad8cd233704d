"""What is found in an edit with no model. It stands apart, so that reading a result does not load the searches."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Break:
    """Damage that the edit did, found without a model."""

    file: str
    """In the repository."""
    line: int
    problem: str
    """With the remedy."""


@dataclass(frozen=True)
class Weight:
    """In estimated tokens. A file that the text only points to is in neither, since the model may never open it."""

    always: int
    """In every conversation: descriptions, or a project's memory."""
    loaded: int
    """Once the target is used, or a project's rules for some paths apply."""


@dataclass(frozen=True)
class Weights:
    old: Weight
    new: Weight
