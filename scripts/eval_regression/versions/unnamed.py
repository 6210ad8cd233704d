"""The files that a skill reads although no text names them: the `reach` setting, and what trials were seen to read."""

from eval_regression.config import CONFIG_FILE, parse_reach
from eval_regression.tree import Tree, per_tree
from eval_regression.versions.git import GitTree
from eval_regression.versions.reach import Also


@per_tree
def configured(tree: Tree) -> Also:
    return parse_reach(tree.read(CONFIG_FILE)) if tree.is_file(CONFIG_FILE) else {}


def unnamed(now: Tree) -> Also:
    settings, seen = configured(now), now.read_in_trials if isinstance(now, GitTree) else {}
    return {owner: (*settings.get(owner, ()), *seen.get(owner, ())) for owner in (*settings, *seen)}
