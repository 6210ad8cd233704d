"""The few facts that we need from SKILL.md and plugin.json. Claude Code reads both leniently, so these never fail."""

import json
import posixpath
import re
from contextlib import suppress
from typing import Any

from eval_regression.files import objects_in, texts_in
from eval_regression.suite.layout import PLUGIN_FILE, SKILL_FILE
from eval_regression.tree import inside
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.version import Version

MARKETPLACE = ".claude-plugin/marketplace.json"
_DESCRIPTIVE = {"$schema", "version", "description", "author", "homepage", "repository", "license", "keywords"}


def plugin_settings(content: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(settings := json.loads(content), dict):
            return settings
    return {}


def manifest_of(version: Version) -> dict[str, Any]:
    return plugin_settings(version.files[PLUGIN_FILE].content) if PLUGIN_FILE in version.files else {}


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
    """Whether it declares MCP or language servers."""
    return posixpath.basename(path).lstrip(".") in ("mcp.json", "lsp.json")


def skills_of(version: Version) -> dict[str, bytes]:
    """The text of each SKILL.md, by its folder in the staged version."""
    return {
        posixpath.dirname(path): file.content
        for path, file in version.files.items()
        if posixpath.basename(path) == SKILL_FILE and not path.startswith("../")
    }


def skill_text(version: Version, folder: str) -> bytes | None:
    """The text of one folder's SKILL.md, if it has one."""
    file = version.files.get(posixpath.join(folder, SKILL_FILE))
    return file.content if file else None


def skill_name(version: Version, folder: str) -> str:
    """What Claude Code calls the skill, without its plugin's prefix."""
    declared = read_frontmatter(skill_text(version, folder) or b"").value("name")
    return re.sub(r"[^\w-]", "-", declared or posixpath.basename(folder) or version.name)


def is_in_its_plugin(version: Version, folder: str) -> bool:
    """Claude Code loads the skills directly in skills/, and those at or directly in a path of the manifest's."""
    listed = manifest_of(version).get("skills")
    places = set(map(inside, texts_in(listed)))
    is_the_only_one = not folder and listed is None and not any(path.startswith("skills/") for path in version.files)
    return is_the_only_one or folder in places or bool(folder and posixpath.dirname(folder) in {"skills", *places})


def folder_to_load(version: Version) -> str:
    """The whole version, unless the target is a skill that its plugin would leave out."""
    is_listed = "skills" in manifest_of(version) or version.target.startswith("skills/")
    return "" if is_listed or skill_text(version, version.target) is None else version.target


def declared_version(version: Version) -> str:
    """The version number that the plugin, or else the skill, gives itself."""
    own = read_frontmatter(skill_text(version, version.target) or b"").value("version")
    return str(manifest_of(version).get("version") or own)
