"""Which files differ between two versions, and which of them can change what the agent does."""

import posixpath
import re
from dataclasses import dataclass

from eval_regression.suite.layout import PLUGIN_FILE
from eval_regression.tree import File, is_within, relative
from eval_regression.versions.manifests import decoded, plugin_settings, skills_of
from eval_regression.versions.version import Version

_FOR_PEOPLE = re.compile(
    r"(^|/)(readme|changelog|changes|license|licence|notice|contributing|code_of_conduct)(\.[a-z.-]+)?$"
    r"|(^|/)\.(gitignore|gitattributes|editorconfig)$|^(docs?|tests?|\.github)/",
    re.IGNORECASE,
)
_DESCRIPTIVE_SETTINGS = {"version", "description", "author", "homepage", "repository", "license", "keywords"}


@dataclass(frozen=True)
class ChangedFile:
    path: str
    """In the repository."""
    change: str
    """`added`, `deleted` or `modified`."""
    behavioural: bool


def changed_files(old: Version, new: Version) -> tuple[ChangedFile, ...]:
    skill_text = b"\n".join(skills_of(new).values())
    changes = []
    for path in sorted({*old.files, *new.files}):
        before, after = old.files.get(path), new.files.get(path)
        if before == after:
            continue
        change = "added" if before is None else "deleted" if after is None else "modified"
        for_people = _FOR_PEOPLE.search(path) and posixpath.basename(path).encode(errors="replace") not in skill_text
        cosmetic = before and after and _meaning(path, before) == _meaning(path, after)
        changes.append(ChangedFile(new.repository_path(path), change, not (for_people or cosmetic)))
    return tuple(changes)


def affected_skills(old: Version, new: Version) -> set[str]:
    """The folders of the skills that an edit to their plugin can affect."""
    skills = skills_of(new)
    folders = {*skills, *skills_of(old)}
    changes = {relative(file.path, new.root): file.behavioural for file in changed_files(old, new)}
    edited = {folder for folder in folders if any(is_within(path, folder) for path in changes)}
    shared = [behavioural for path, behavioural in changes.items() if not any(is_within(path, each) for each in edited)]
    if any(shared) or (shared and not edited):
        return set(skills)
    if not edited:
        return set()
    # `../other/notes.md`, `/other` or `plugin:other`. A bare name is too common: skills list each other as "see also".
    names = "|".join(re.escape(posixpath.basename(folder)) for folder in edited)
    mention = re.compile(rf"[/:]({names})(?![\w-])".encode(errors="replace"))
    mentions = [path for path, file in new.files.items() if mention.search(file.content)]
    return {folder for folder in skills if folder in edited or any(is_within(path, folder) for path in mentions)}


def _meaning(path: str, file: File) -> object:
    """The file without what cannot matter: a manifest's version and credits, Markdown's blank lines."""
    if path == PLUGIN_FILE and (settings := plugin_settings(file.content)):
        return {key: value for key, value in settings.items() if key not in _DESCRIPTIVE_SETTINGS}
    if path.endswith(".md"):
        return [line.rstrip() for line in decoded(file.content).splitlines() if line.strip()]
    return file
