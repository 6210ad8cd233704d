"""What no agent is given: suites, wherever they lie, and our own results."""

import posixpath
import re

from eval_regression.suite.discover import owners_of
from eval_regression.suite.layout import PROJECT, ancestors, eval_folders, is_plugin, is_skill
from eval_regression.tree import Tree, per_tree

NEVER_STAGED = re.compile(
    r"\.eval\.ya?ml$|evals/history\.jsonl$|-workspace/iteration-|\.eval-workspace/|^\.claude/eval-regression"
    r"|^eval-ledger\.yaml$"
)


def is_withheld(tree: Tree, path: str) -> bool:
    """A link must not smuggle a suite in, so the real path counts too."""
    return any(NEVER_STAGED.search(each) or _in_a_suite(tree, each) for each in {path, tree.resolve(path) or path})


def _in_a_suite(tree: Tree, path: str) -> bool:
    return _is_usual(tree, path) or owners_of(tree, path) is not None


@per_tree
def _is_usual(tree: Tree, path: str) -> bool:
    above = list(ancestors(path))
    return bool(above) and (_is_usual(tree, above[0]) or any(path in _usual_places(tree, each) for each in above))


@per_tree
def _usual_places(tree: Tree, folder: str) -> set[str]:
    """A target's `evals` folder is withheld even with no suite in it, because results give answers away too."""
    is_target = folder == PROJECT or is_skill(tree, folder) or is_plugin(tree, folder)
    return {posixpath.join(folder, "evals.json"), *eval_folders(tree, folder)} if is_target else set()
