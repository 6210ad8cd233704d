"""Seeing, before any trial is paid for, that a skill will be denied a tool that it needs."""

import posixpath
import re
from collections.abc import Iterator

from eval_regression.files import decoded
from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.permissions import granted_tools
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.trial import how_to_allow
from eval_regression.versions.manifests import skills_of
from eval_regression.versions.references import SCRIPTS
from eval_regression.versions.version import Version

_RUNS = r"(?:\b(?:python3?|node|bash|sh|ruby|perl|pwsh|deno|bun|tsx|npx|uv|[Rr]un|[Ee]xecute)\b[^\n]{0,80}?|scripts/)"


def missing_tools(version: Version, options: RunnerOptions) -> str:
    """A warning, with the remedy, if the target runs a script and trials have no Bash; otherwise empty.

    `allowed-tools: Bash` alone is no sign, since many skills list it for commands that only read.
    """
    if version.form or "Bash" in granted_tools(options) or not (use := next(_script_uses(version), None)):
        return ""
    return f"{use}, but trials may only run commands that read; {how_to_allow(['Bash'])}."


def _script_uses(version: Version) -> Iterator[str]:
    scripts = [
        posixpath.basename(path) for path, file in version.files.items() if file.executable or path.endswith(SCRIPTS)
    ]
    if not scripts:
        return
    mention = re.compile(rf"{_RUNS}(?<![\w.-])({'|'.join(map(re.escape, scripts))})(?![\w-])")
    for folder, text in skills_of(version).items():
        if version.target in ("", folder) and (found := mention.search(decoded(text))):
            yield f"{version.repository_path(posixpath.join(folder, SKILL_FILE))} needs Bash to run {found[1]}"
