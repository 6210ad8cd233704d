"""Following a target whose folder was moved since the base commit."""

from difflib import SequenceMatcher

from eval_regression.tree import Tree
from eval_regression.versions.git import GitTree
from eval_regression.versions.kinds import Target

_ALIKE = 0.5  # git's own threshold for a rename


def former_path(old: GitTree, new: Tree, target: Target) -> str:
    """Where the base commit has the target: its own path, or that of the most similar one that has since gone."""
    marker, file = target.kind.marker, target.file
    if old.is_file(file):
        return target.path
    gone = [
        path for path in old.entries if path.endswith(marker or ".md") and old.is_file(path) and not new.is_file(path)
    ]
    words = new.read(file).split()
    likeness = {path: SequenceMatcher(None, old.read(path).split(), words).ratio() for path in gone}
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best.removesuffix(marker).rstrip("/") if best and likeness[best] >= _ALIKE else target.path
