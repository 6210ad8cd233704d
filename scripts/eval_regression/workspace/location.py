"""Where a target's workspace is, and keeping it out of git."""

import posixpath
import re
from pathlib import Path
from typing import TYPE_CHECKING

from eval_regression.codec import digest
from eval_regression.errors import InputError
from eval_regression.files import write_atomically
from eval_regression.suite.layout import PLUGIN_FILE

if TYPE_CHECKING:  # `report` would load the whole search for targets
    from eval_regression.versions.targets import Target

_SCANNED = {".claude", "skills", "commands", "agents"}
# With a plain `*`, the Grep tool would find nothing in the files that are staged for subagents.
_IGNORE_ALL = "/*\n"


def default_workspace(top: Path, target: "Target") -> Path:
    """Beside the plugin, unless that is outside the repository or where Claude Code would load its snapshots."""
    parent = posixpath.dirname(target.root)
    if target.form or not target.root or _SCANNED & set(parent.split("/")) or (top / parent / PLUGIN_FILE).exists():
        workspace = top / ".eval-workspace" / folder_name(target.name)
    else:
        workspace = top / parent / f"{posixpath.basename(target.root).removesuffix('.md')}-workspace"
    if not workspace.resolve().is_relative_to(top):
        raise InputError(f"{workspace} is a link out of the repository; remove it, or pass --workspace")
    return workspace


def make_ignored(workspace: Path, folder: Path) -> None:
    """Create a folder of the workspace, hidden from git. Whatever else the user keeps there stays visible."""
    if not workspace.exists() or not any(workspace.iterdir()):
        write_atomically(workspace / ".gitignore", _IGNORE_ALL)
    folder.mkdir(exist_ok=True)
    ignore = workspace / ".gitignore"
    if not ignore.is_file() or ignore.read_bytes() != _IGNORE_ALL.encode():
        write_atomically(folder / ".gitignore", _IGNORE_ALL)


def folder_name(text: str) -> str:
    """The text if it is safe in a folder's name on every system, or else a safe name that only it has."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", text.lower())[:80]
    return text if safe == text else f"{safe.strip('-')[:60]}-{digest(text)[:8]}".lstrip("-")
