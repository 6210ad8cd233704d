"""What of a version is in the reach of a skill or a case, and so what a change to it can affect."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from eval_regression.codec import digest
from eval_regression.edit.pointers import is_instruction, pointed, pointed_by_plugin
from eval_regression.edit.reach import listing, memory_files, offered_files, reach
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT, SKILL_FILE
from eval_regression.suite.model import Case
from eval_regression.tree import File, MemoryTree
from eval_regression.versions.version import Version, plugin_settings, working_settings


def files_that_matter(version: Version, paths: Iterable[str]) -> set[str]:
    """Those that can change what the target's agent does. A file for people, such as a README, must be pointed at."""
    reached = files_in_reach(version, version.target or None).intersection(paths)
    tree, root = as_tree(version), version.root

    def matters(path: str) -> bool:
        if is_instruction(tree, path, root):
            return True
        step = pointed(tree, version.repository_path(version.target), root, version.also).get(path)
        return bool(step and step.wording) or path in pointed_by_plugin(tree, root)

    return {path for path in reached if matters(version.repository_path(path))}


def files_in_reach(version: Version, skill: str | None) -> frozenset[str]:
    """What the skill in this folder of the version reaches. With None, that is what any of it reaches."""
    return _files_in_reach(_Same.of(version), skill)


def affected_skills(old: Version, new: Version) -> set[str]:
    def held(version: Version, skill: str) -> dict[str, File]:
        folder = version.repository_path(version.renamed.get(skill, skill))
        keys = (version.keys[path] for path in pointed(as_tree(version), folder, version.root, version.also))
        return {key: version.files[key] for key in keys if not key.endswith(PLUGIN_FILE)}

    return {skill for skill in new.skills if held(old, skill) != held(new, skill)}


def reach_digest(version: Version, case: Case) -> str:
    """Stands for all of a version that can change what the agent does in the case."""
    same = _Same.of(version)
    if case.chooses_a_skill and case.skill is not None and len(offers := _offers(same)) > 1:
        return digest(_digest(same, case.skill), offers)
    return _digest(same, case.skill)


def as_tree(version: Version) -> MemoryTree:
    return _laid_out(_Same.of(version))


def always_loaded(version: Version) -> list[str]:
    """The files of a project whose text is in every conversation, by their path in the repository."""
    return memory_files(as_tree(version)) if version.root == PROJECT else []


def offers_differ(old: Version, new: Version) -> bool:
    return _offers(_Same.of(old)) != _offers(_Same.of(new))


def same_in_reach(old: Version, new: Version, cases: Sequence[Case]) -> bool:
    """Whether no case can tell the versions apart. With no cases, whether nothing in the target's reach differs."""
    if not cases:
        return _digest(_Same.of(old), new.target or None) == _digest(_Same.of(new), new.target or None)
    return old.digest == new.digest or all(reach_digest(old, case) == reach_digest(new, case) for case in cases)


@dataclass(frozen=True)
class _Same:
    """A version as a key, so that its reach is worked out once."""

    key: str
    version: Version = field(compare=False)

    @staticmethod
    def of(version: Version) -> "_Same":
        return _Same(repr((version.digest, version.root, version.renamed, version.also)), version)


@lru_cache(maxsize=8)
def _laid_out(same: _Same) -> MemoryTree:
    return MemoryTree(same.version.in_the_repository)


@lru_cache(maxsize=256)
def _files_in_reach(same: _Same, skill: str | None) -> frozenset[str]:
    version = same.version
    if SKILL_FILE in version.files and PLUGIN_FILE not in version.files:
        return frozenset(version.files)  # a lone skill is staged with its reach and nothing else
    folder = version.repository_path("" if skill is None else version.renamed.get(skill, skill))
    return frozenset(version.keys[path] for path in reach(_laid_out(same), folder, version.root, version.also))


@lru_cache(maxsize=4096)
def _digest(same: _Same, skill: str | None) -> str:
    """Where all of a version is in reach this is its own digest, which the first release's cache keys hold."""
    version = same.version
    files = {path: version.files[path] for path in _files_in_reach(same, skill)}
    if manifest := files.get(PLUGIN_FILE):
        meaning = working_settings(manifest.content) if plugin_settings(manifest.content) else manifest
        files[PLUGIN_FILE] = File(digest(meaning).encode())
    return replace(version, files=files).digest


@lru_cache(maxsize=256)
def _offers(same: _Same) -> dict[str, list[str]]:
    tree, version = _laid_out(same), same.version
    return {version.keys[path]: listing(tree.text(path)) for path in offered_files(tree, version.root)}
