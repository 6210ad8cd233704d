"""A suite file while it is being read."""

import posixpath
import re
from functools import cached_property

from eval_regression.files import decoded, split_frontmatter
from eval_regression.suite.fields import Fields
from eval_regression.suite.fixtures import FixtureReader
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.suite.mocks import MockReader
from eval_regression.suite.subjects import declared_name, declared_subject, enclosing_skill, placed_subject
from eval_regression.tree import Tree


class Source:
    def __init__(self, tree: Tree, path: str, top: Fields, subject: str | None) -> None:
        self.tree, self.path, self.top = tree, path, top
        self.declared = declared_subject(tree, path, top)
        self.skill_name = declared_name(top)
        self.files = FixtureReader(tree, path, self.declared, lambda: self.subject)
        self.mocks = MockReader(tree, path, top)
        self.remarks: list[tuple[str, str]] = []
        """For `validate`: a case's id, and a sentence about it."""
        self._given = subject

    @cached_property
    def subject(self) -> str | None:
        """Working it out may take a search of the repository, so it waits until a case needs it."""
        for known in (self._given, enclosing_skill(self.tree, self.path), self.declared):
            if known is not None:
                return known
        return placed_subject(self.tree, self.path, self.skill_name)

    def is_another_skill(self, name: str) -> bool:
        """Whether this is a skill's suite, and the name is not that skill's."""
        bare = name.strip().removeprefix("/").rpartition(":")[2]
        return bare != self.skill_name and bool(self._names) and bare not in self._names

    @cached_property
    def _names(self) -> set[str]:
        file = posixpath.join(self.subject or "", SKILL_FILE)
        if self.subject is None or not self.tree.is_file(file):
            return set()
        header, _ = split_frontmatter(decoded(self.tree.read(file)))
        written = re.findall(r"^name:[ \t\"']*([^\s\"']+)", header, re.MULTILINE)
        return {posixpath.basename(self.subject), *written} - {""}
