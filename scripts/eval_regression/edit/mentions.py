"""Reach in reverse: the files from which an edit may be reached, found without reading every skill.

This only narrows the search. `reach` then decides, so a file too many here is harmless, and one too few is a bug.
"""

import posixpath
import re
from collections.abc import Collection, Iterable

from eval_regression.edit.reach import named_by
from eval_regression.edit.references import SCRIPTS
from eval_regression.suite.layout import SKILL_FILE, ancestors, is_skill
from eval_regression.tree import Tree
from eval_regression.versions.git import GitTree
from eval_regression.versions.manifests import skill_setting

_MOST_WORDS = 60
"""Git tries each word in turn on each file. With more, it is quicker to read every skill."""
_WILDCARDS = tuple(f"{start}/{sign}" for start in ("..", "}", "ROOT", "DIR") for sign in "*<{$")


def leading_to(before: GitTree, now: GitTree, changed: Collection[str]) -> set[str] | None:
    """The changed files and those that refer to them, through any number of steps. None if that could be any."""
    trees = (before, now)
    found, newest = set(changed), set(changed)
    asked: set[str] = set()
    suspects = set(now.unseen)
    while newest:
        newest |= {alias for tree in trees for alias in _through_links(tree, newest)}
        newest |= {main for tree in trees for path in newest for main in _skills_around(tree, path)}
        found |= newest
        words = {word for tree in trees for path in newest for word in _words_for(tree, path)} - asked
        asked |= words
        if len(asked) > _MOST_WORDS + len(_WILDCARDS):
            return None
        suspects |= set(now.mentioning(words)) if words else set()
        suspects |= {script for path in newest for script in _scripts_near(now, path)}
        mains = {path for path in newest if posixpath.basename(path) == SKILL_FILE}
        suspects |= {file for tree in trees for main in mains for file in tree.walk(posixpath.dirname(main))}
        suspects |= _through_links(now, suspects)
        newest = {path for path in suspects - found if any(_names_any(tree, path, found) for tree in trees)}
    return found


def _names_any(tree: Tree, path: str, files: set[str]) -> bool:
    return tree.is_file(path) and not files.isdisjoint(named_by(tree, path))


def _skills_around(tree: Tree, path: str) -> list[str]:
    return [posixpath.join(folder, SKILL_FILE) for folder in ancestors(path) if is_skill(tree, folder)]


def _words_for(tree: Tree, path: str) -> Iterable[str]:
    """A text that refers to the file holds one of these, unless it lies in the same skill."""
    skills = _skills_around(tree, path)
    outermost = posixpath.dirname(skills[-1]) if skills else path
    *folders, name = outermost.split("/")
    declared = (skill_setting(tree.text(main), "name") for main in skills)
    inner = (posixpath.basename(posixpath.dirname(main)) for main in skills)
    words = {_plain_part(each) for each in (*folders, name, *inner, *declared) if each}
    if skills and "skills" in folders:  # as a bare word, it is in nearly every skill and names nothing
        words = words - {"skills"} | {"skills/", "/skills", "(skills", '"skills', "'skills"}
    return {*words, *_WILDCARDS}


def _plain_part(name: str) -> str:
    """A link may spell a space or an accent as %20, and an import leaves the extension out."""
    return max(re.findall(r"[A-Za-z0-9_-]+", posixpath.splitext(name)[0]), key=len, default="")


def _scripts_near(tree: Tree, path: str) -> Iterable[str]:
    if _skills_around(tree, path):
        return ()
    files = (child for folder in ancestors(path) for child in tree.children(folder))
    return (
        file for file in files if (file.endswith(SCRIPTS) or "." not in posixpath.basename(file)) and tree.is_file(file)
    )


def _through_links(tree: GitTree, paths: Collection[str]) -> set[str]:
    """The other paths under which links show these files, or what a changed link shows."""
    return {alias for alias, real in tree.aliases.items() if any(each in paths for each in (real, *ancestors(alias)))}
