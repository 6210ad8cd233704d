"""The rules that a drafter is shown."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from eval_regression.edit.rules import Rule, single_rules
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.suite.model import Aim
from eval_regression.tree import is_within
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.manifests import skills_of
from eval_regression.versions.version import Version

_DESCRIPTION = "description"


@dataclass(frozen=True)
class Topic:
    """Something to draft a case about: a rule, or a skill's description."""

    id: str
    rule: Rule
    aim: Aim
    skill: str | None
    """The folder, in the staged version, of the skill that a case about it belongs to."""

    @property
    def is_description(self) -> bool:
        return self.id.startswith(_DESCRIPTION)


def rules_of(version: Version) -> list[Topic]:
    return [_topic(version, f"r{number}", rule) for number, rule in enumerate(single_rules(version), 1)]


def descriptions_of(version: Version) -> Iterator[Topic]:
    for folder, content in skills_of(version).items():
        setting = read_frontmatter(content).settings.get(_DESCRIPTION)
        if not version.form and version.target in ("", folder) and setting and setting.value:
            id_ = _DESCRIPTION if folder == version.target else f"{_DESCRIPTION}:{folder}"
            rule = Rule(posixpath.join(folder, SKILL_FILE), setting.line, setting.line, setting.value)
            yield _topic(version, id_, rule)


def _topic(version: Version, id_: str, rule: Rule) -> Topic:
    holders = [folder for folder in skills_of(version) if is_within(rule.path, folder)]
    skill = version.target or max(holders, key=len, default=None)
    return Topic(id_, rule, Aim(version.repository_path(rule.path), rule.start, rule.text), skill)
