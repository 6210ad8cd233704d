"""What a change to a version can affect: by the reach of a skill or a case, and by the files that a trial used."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from eval_regression.codec import digest
from eval_regression.edit.pointers import is_instruction, pointed, pointed_by_plugin
from eval_regression.edit.programs import is_invocable
from eval_regression.edit.reach import listing, memory_files, offered_files, reach
from eval_regression.edit.references import SCRIPTS
from eval_regression.files import PROSE
from eval_regression.suite.checks import Triggered
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT, SKILL_FILE
from eval_regression.suite.model import Case
from eval_regression.tree import File, MemoryTree
from eval_regression.trial import Ending, Seen, ToolCall, Trial
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.version import Version, plugin_settings, skills_of, working_settings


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

    return {skill for skill in skills_of(new) if held(old, skill) != held(new, skill)}


def reach_digest(version: Version, case: Case) -> str:
    """Stands for all of a version that can change what the agent does in the case."""
    same = _Same.of(version)
    if chooses_a_skill(case) and case.skill is not None and len(offers := _offers(same)) > 1:
        return digest(_digest(same, case.skill), offers)
    return _digest(same, case.skill)


def as_tree(version: Version) -> MemoryTree:
    return _laid_out(_Same.of(version))


def always_loaded(version: Version) -> list[str]:
    """The files of a project whose text is in every conversation, by their path in the repository."""
    return memory_files(as_tree(version)) if version.root == PROJECT else []


def offers_differ(old: Version, new: Version) -> bool:
    return _offers(_Same.of(old)) != _offers(_Same.of(new))


def chooses_a_skill(case: Case) -> bool:
    """Whether the case is about which skill the agent picks, so that every description matters to it."""
    return case.tests_triggering or any(isinstance(each.check, Triggered) for each in case.assertions)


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


_UNSENT = re.compile(rb"\A---.*?\n---|<!--.*?-->", re.DOTALL)


def reads_beyond_reach(version: Version, skill: str | None, trial: Trial) -> dict[str, str]:
    """By path in the staged folder, what `held_at` gives. A file that is not there may be one that we did not stage."""
    calls = trial.transcript.calls if version.files and not version.checkout else ()
    paths = {*used_files(version, trial.seen), *(path for call in calls or () for path in _paths(call, version, skill))}
    return {path: held_at(version, path) for path in sorted(paths and paths - files_in_reach(version, skill))}


def used_files(version: Version, seen: Seen) -> list[str]:
    """Those that a trial ran, or of which it saw more than the description."""
    last = {path: max(lines, default=0) for path, lines in seen.lines.items() if path in version.files}
    return [*seen.ran, *(path for path in last if last[path] > read_frontmatter(version.files[path].content).length)]


def hidden_changes(old: Version, new: Version) -> dict[str, int] | None:
    """By changed file, the first line that may differ. None if the edit can act unread, as a setting can."""
    if replace(old, files=new.files, also=new.also) != new:
        return None
    starts = {}
    for path in {*old.files, *new.files}:
        if (before := old.files.get(path)) == (after := new.files.get(path)):
            continue
        was, now = (read_frontmatter(each.content if each else b"") for each in (before, after))
        is_blank = before is None or after is None or not re.sub(_UNSENT, b"", before.content).strip()
        loads_by_itself = is_blank and bool(new.checkout)
        is_listed_anew = is_invocable(path) and (is_blank or not now.value("description"))
        if was != now or loads_by_itself or is_listed_anew or not path.endswith((*PROSE, *SCRIPTS)):
            return None
        starts[path] = was.length + 1
    return starts


def cannot_have_seen(trial: Trial, changes: Mapping[str, int]) -> bool:
    """Given the old version's trial, and `hidden_changes`."""
    unread = all(max(trial.seen.lines.get(path, ()), default=0) < start for path, start in changes.items())
    return trial.ending is Ending.FINISHED and trial.seen.complete and unread


def held_at(version: Version, path: str) -> str:
    return digest(version.files[path]) if path in version.files else ""


def _paths(call: ToolCall, version: Version, skill: str | None) -> Iterator[str]:
    texts = [*map(str, call.input.values()), call.result if call.name == "Grep" else ""]
    staged = re.escape(f"/skill/{version.place}/")
    for text in (text.replace("\\", "/") for text in texts):
        whole = re.findall(rf"^[^\n]*{staged}([^\n]+)$", text)  # a path by itself may hold spaces
        yield from map(posixpath.normpath, [*whole, *re.findall(rf"{staged}([^\s\"'`:;|)]+)", text)])
        if (path := posixpath.normpath(posixpath.join(skill or "", text))) in version.files and text.startswith("../"):
            yield path
