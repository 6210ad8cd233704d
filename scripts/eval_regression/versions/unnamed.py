"""The files that a skill reads although no text names them: the `reach` setting."""

from eval_regression.config import CONFIG_FILE, parse_reach
from eval_regression.tree import Tree, per_tree
from eval_regression.versions.kinds import Target
from eval_regression.versions.reach import Also


@per_tree
def configured(tree: Tree) -> Also:
    return parse_reach(tree.read(CONFIG_FILE)) if tree.is_file(CONFIG_FILE) else {}


def may_read_unnamed(now: Tree, target: Target) -> bool:
    return bool(unnamed(now, target))


def unnamed(now: Tree, target: Target) -> Also:
    return configured(now)
