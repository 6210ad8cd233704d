"""A case in the format of `claude plugin eval`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from eval_regression.tree import File


@dataclass(frozen=True)
class CaseFolder:
    """What `claude plugin eval` needs to run one case. Every path is a path in the repository."""

    path: str
    files: Mapping[str, File] = field(default_factory=dict)
    """Everything that the case uses: its own folder, the mocks above it, and what its scaffold names in the suite."""
    suite: str = ""
    """The folder that holds the cases."""
    frontmatter: str = "{}"
    """That of prompt.md, as JSON."""
    plugins: tuple[str, ...] = ()
    """Where `plugins:` points; empty for the skill or plugin around the suite."""
    plugin_files: Mapping[str, File] = field(default_factory=dict)
    """If there are several plugins, their files, since only one of them is the target."""
    scaffold: str | None = None
    model: str | None = None
    timeout_seconds: int = 300
    allowed_tools: tuple[str, ...] = ()
