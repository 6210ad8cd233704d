"""The references that an edit leaves pointing at nothing."""

import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from eval_regression.edit.references import Source, links_in, located
from eval_regression.tree import Tree, inside


@dataclass(frozen=True)
class Dangling:
    file: str
    line: int
    missing: str
    """The path as the file spells it."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line} refers to {self.missing}, which does not exist."


def dangling(before: Tree, now: Tree, files: Collection[str]) -> Iterator[Dangling]:
    """In these files: a path that led somewhere before the edit, or a new link that never did."""
    for path in sorted(files):
        old, new = Source(before, path), Source(now, path)
        for mention in sorted(new.mentions):
            if located(new, mention) or now.resolve(posixpath.join(new.folders[0], mention)) is not None:
                continue
            if located(old, mention) or (mention not in old.mentions and _promises_a_file(new, mention)):
                yield Dangling(path, new.line_of(mention), mention)


def _promises_a_file(source: Source, mention: str) -> bool:
    """Most paths in a skill are the user's files. One that leads into a folder of the skill's own is not."""
    if (
        "*" in mention
        or not posixpath.splitext(mention)[1]
        or inside(posixpath.join(source.folders[0], mention)) is None
    ):
        return False
    is_link = mention in links_in(source.text) and source.path.endswith(".md")
    return (is_link and not mention.startswith("/")) or mention.startswith(("../", "references/"))
