"""A version: the frozen files that a trial's agent is given, and what its manifests say."""

import hashlib
import json
import os
import posixpath
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from eval_regression.files import objects_in, texts_in, write_file
from eval_regression.suite.layout import AGENT, PLUGIN_FILE, SKILL_FILE
from eval_regression.suite.model import Case
from eval_regression.tree import File, RepoPath, inside, is_within
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.git import git_output


@dataclass(frozen=True)
class Checkout:
    """The code around a project's configuration. Every version of one job has the same."""

    repository: str
    commit: str
    without: tuple[str, ...]
    """The commit's suites, the files for which a version has its own, and those that the working tree has changed."""
    digest: str
    """Of the code and the names of the installed packages."""
    edited: Mapping[str, File] = field(default_factory=dict)
    links: Mapping[str, str] = field(default_factory=dict)
    """With `edited`, what the working tree has changed."""
    filtered: tuple[str, ...] = ()
    """The commit's files that git stores through a filter."""
    own: Mapping[str, File] = field(default_factory=dict)
    """The working tree's version, on which set-up commands run."""
    dependencies: tuple[str, ...] = ()
    elsewhere: tuple[str, ...] = ()
    """The dependencies outside the repository."""
    ignored: tuple[str, ...] = ()
    """The other ignored files and folders, which no trial gets."""


@dataclass(frozen=True)
class Version:
    """A commit, the working tree, no skill at all (no files), or an edit with parts undone. It holds no evals."""

    name: str
    """The staged folder's name. It is the same for all versions of a target, so it gives nothing away."""
    root: str
    """The plugin's or lone skill's folder in the repository, or the file of a flat skill."""
    files: Mapping[str, File]
    """By their path in the staged folder, where a flat skill is SKILL.md. What it names outside starts with `../`."""
    target: str = ""
    """The target's path in the staged folder: empty, or that of a skill inside its plugin."""
    flat: bool = False
    renamed: Mapping[str, str] = field(default_factory=dict)
    """For each skill of a plugin that has since moved: today's folder, and the one that it has in this version."""
    model: str | None = None
    """Replaces the run's model, to compare two models."""
    also: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """What its skills read although no text names it; see `edit/reach.py`."""
    form: str = ""
    checkout: Checkout | None = None
    """With one, its trials run in a copy of the repository."""

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for path, file in sorted(self.files.items()):
            digest.update(f"{path!a} {file.executable} {len(file.content)}\n".encode())
            digest.update(file.content)
        return digest.hexdigest()[:32]

    def repository_path(self, path: str) -> str:
        if self.flat and path == SKILL_FILE:
            return self.root
        return posixpath.normpath(posixpath.join(self.root, ".." if self.flat else "", path)) if path else self.root

    @cached_property
    def keys(self) -> dict[str, str]:
        """By its path in the repository, each file's path in the staged folder."""
        return {self.repository_path(path): path for path in self.files}

    @cached_property
    def in_the_repository(self) -> dict[str, File]:
        return {path: self.files[key] for path, key in self.keys.items()}

    @cached_property
    def skills(self) -> dict[str, bytes]:
        """The text of each SKILL.md, by its folder in the staged version."""
        mains = (path for path in self.files if posixpath.basename(path) == SKILL_FILE and not path.startswith("../"))
        return {posixpath.dirname(path): self.files[path].content for path in mains}

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return plugin_settings(self.files[PLUGIN_FILE].content) if PLUGIN_FILE in self.files else {}

    def skill_text(self, folder: str) -> bytes | None:
        file = self.files.get(posixpath.join(folder, SKILL_FILE))
        return file.content if file else None

    def skill_of(self, path: str) -> str | None:
        """The folder of the skill in whose cases the file would show; None if that is the whole plugin."""
        return self.target or max((each for each in self.skills if is_within(path, each)), key=len, default=None)

    def skill_name(self, folder: str) -> str:
        """What Claude Code calls the skill, without its plugin's prefix."""
        declared = read_frontmatter(self.skill_text(folder) or b"").value("name")
        return re.sub(r"[^\w-]", "-", declared or posixpath.basename(folder) or self.name)

    def skill_to_use(self, case: Case) -> str | None:
        """The folder of the skill that the agent is told to use, if the case wants that and this version has it."""
        if case.skill is None or case.tests_triggering:
            return None
        folder = self.target or self.renamed.get(case.skill, case.skill)
        return None if self.skill_text(folder) is None else folder

    def entry_name(self, form: str) -> str | None:
        """What Claude Code calls the target, less its plugin's prefix, if it has that form and exists."""
        if self.form != form or self.target not in self.files:
            return None
        stem = self.target.removesuffix(".md")
        if form == AGENT:
            return read_frontmatter(self.files[self.target].content).value("name") or posixpath.basename(stem)
        folder, _, below = stem.partition("/")
        return below.replace("/", ":") if folder == "commands" and below else posixpath.basename(stem)

    def is_in_its_plugin(self, folder: str) -> bool:
        """Claude Code loads the skills directly in skills/, and those at or directly in a path of the manifest's."""
        listed = self.manifest.get("skills")
        places = set(map(inside, texts_in(listed)))
        is_the_only_one = not folder and listed is None and not any(path.startswith("skills/") for path in self.files)
        return is_the_only_one or folder in places or bool(folder and posixpath.dirname(folder) in {"skills", *places})

    @property
    def declared_version(self) -> str:
        own = read_frontmatter(self.skill_text(self.target) or b"").value("version")
        return str(self.manifest.get("version") or own)

    @property
    def folder_to_load(self) -> str:
        """The whole version, unless the target is a skill that its plugin would leave out."""
        is_listed = "skills" in self.manifest or self.target.startswith("skills/")
        return "" if is_listed or self.skill_text(self.target) is None else self.target

    @cached_property
    def place(self) -> str:
        """Where to stage it. With files outside its folder, it lies as deep as it does in the repository."""
        if not any(path.startswith("../") for path in self.files):
            return self.name
        above = posixpath.dirname(self.root)
        return posixpath.join("top", posixpath.dirname(above) if self.flat else above, self.name)

    def readable(self, staged: Path) -> Path:
        return staged if self.place == self.name else staged.parents[self.place.count("/")]

    def stage(self, parent: Path) -> Path:
        folder = parent / self.place
        write_files(folder, self.files)
        return folder


Versions = tuple[Version, Version]


@dataclass(frozen=True)
class ChangedFile:
    path: RepoPath
    change: str
    """`added`, `deleted` or `modified`."""
    behavioural: bool


def spellings(content: str | None) -> set[str | None]:
    """A content hash, and what earlier releases stored for the same version."""
    return {content, content and content.partition("+")[0]}


def write_files(folder: Path, files: Mapping[str, File]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in files.items():
        write_file(folder / name, file.content)
        if file.executable:
            (folder / name).chmod(0o755)


def patch(current: Version, wanted: Version) -> bytes:
    """What `git apply`, at the top of the repository, needs to turn the one version into the other."""
    with tempfile.TemporaryDirectory() as folder:
        for side, version, other in (("a", current, wanted), ("b", wanted, current)):
            changed = {path: file for path, file in version.files.items() if other.files.get(path) != file}
            write_files(Path(folder, side), {current.repository_path(path): file for path, file in changed.items()})
        diff = ("-c", "core.autocrlf=false", "diff", "--no-index", "--binary", "--unified=3", "--no-prefix")
        options = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames")
        return os.fsencode(git_output(Path(folder), *diff, *options, "a", "b", passing=(0, 1), plain=True))


MARKETPLACE = ".claude-plugin/marketplace.json"
_DESCRIPTIVE = {"$schema", "version", "description", "author", "homepage", "repository", "license", "keywords"}


def plugin_settings(content: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(settings := json.loads(content), dict):
            return settings
    return {}


def working_settings(content: bytes) -> dict[str, Any]:
    """A plugin's settings without its version and credits, which the agent never sees."""
    return {key: value for key, value in plugin_settings(content).items() if key not in _DESCRIPTIVE}


def listed_plugins(content: bytes) -> dict[str, dict[str, Any]]:
    """By name, the settings that a marketplace gives its plugins, less those that only describe them."""
    plugins = objects_in(plugin_settings(content).get("plugins"))
    idle = {*_DESCRIPTIVE, "category", "tags", "displayName"}
    return {str(each.get("name")): {key: each[key] for key in each if key not in idle} for each in plugins}


def is_settings_file(path: str) -> bool:
    """Whether Claude Code applies the JSON file at this path of the repository, so that no model reads it."""
    pattern = r"(^|/)(\.claude-plugin/plugin|hooks/[^/]*hooks|\.claude/settings(\.local)?)\.json$"
    return re.search(pattern, path) is not None


def is_server_file(path: str) -> bool:
    return posixpath.basename(path).lstrip(".") in ("mcp.json", "lsp.json")
