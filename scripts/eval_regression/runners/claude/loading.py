"""Getting Claude Code to load a version and to use its skill. It can fail at either and still report success."""

import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from eval_regression.runners.base import DoesNotLoad, Fault
from eval_regression.runners.claude.cli import ClaudeCli, Extras
from eval_regression.runners.claude.stream import Stream
from eval_regression.runners.folder import entry_name
from eval_regression.runners.staging import enabled
from eval_regression.suite.checks import as_listed
from eval_regression.suite.layout import AGENT
from eval_regression.suite.model import Case
from eval_regression.text import one_line
from eval_regression.trial import how_to_allow
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.manifests import folder_to_load, skill_name, skill_text, skills_of
from eval_regression.versions.project import MEMORY_FILES
from eval_regression.versions.version import Version

_TRUE = ("true", "yes", "on", "1")
"""Claude Code reads any other value of a switch as false."""


@dataclass(frozen=True)
class Plugin:
    """What Claude Code makes of a version."""

    name: str = ""
    commands: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()


class Loader:
    def __init__(self, cli: ClaudeCli) -> None:
        self._cli = cli
        self._plugins: dict[str, Plugin] = {}
        self._probing = threading.Lock()

    def load(self, version: Version) -> Plugin:
        """A broken plugin does not fail a run, so look before paying for one."""
        with self._probing:
            if version.files and not version.checkout and version.digest not in self._plugins:
                with tempfile.TemporaryDirectory() as folder:
                    init = self._cli.probe(plugin_arguments(version, enabled(version).stage(Path(folder))))
                names = [plugin["name"] for plugin in init["plugins"] if plugin.get("source", "").endswith("@inline")]
                errors = [error["message"] for error in init.get("plugin_errors", [])]
                if errors or not names:
                    reason = one_line(errors[0], 300) if errors else "Claude Code found no plugin"
                    raise DoesNotLoad(f"{version.root or '.'} does not load ({reason}); see `claude plugin validate`")
                self._plugins[version.digest] = Plugin(
                    names[0], tuple(init["slash_commands"]), tuple(init.get("agents", ()))
                )
            return self._plugins.get(version.digest, Plugin())


def plugin_arguments(version: Version, staged: Path) -> list[str]:
    return ["--plugin-dir", str(staged / folder_to_load(version))] if version.files and not version.checkout else []


def agent_arguments(version: Version, plugin: Plugin) -> list[str]:
    name = entry_name(version, AGENT)
    if name is None:
        return []
    # A plugin's agent in a subfolder has that folder in its name.
    listed = (each for each in plugin.agents if each.startswith(f"{plugin.name}:") and each.endswith(f":{name}"))
    return [f"--agent={next(listed, name)}"]


def project_settings(copy: Path) -> Extras:
    """What makes Claude Code load the copy's configuration, and none from the folders above it."""
    names = (*MEMORY_FILES, "CLAUDE.local.md", ".claude/**")
    above = [(folder / name).as_posix() for folder in copy.parents for name in names]
    return Extras({"claudeMdExcludes": above}, sources="project")


def prompt_for(version: Version, plugin: Plugin, skill: str | None, case: Case) -> str:
    prompt, typed = case.prompt, case.slash_command
    if typed and f"{plugin.name}:{typed}" in plugin.commands and ":" in typed:
        return prompt.replace(typed, f"{plugin.name}:{typed}", 1)
    if typed and (command := _command(version, plugin, typed.rpartition(":")[2])):
        return prompt.replace(typed, command, 1)
    if skill is None:
        return prompt
    name = skill_name(version, skill)
    if (read_frontmatter(skill_text(version, skill) or b"").value("user-invocable") or "true").lower() not in _TRUE:
        command = f"{plugin.name}:{_spelling(version, name)}"
        return f"First call the Skill tool for {command}, then follow that skill for this request:\n\n{prompt}"
    if command := _command(version, plugin, name) or _command(version, plugin, skill.rpartition("/")[2]):
        return f"/{command} {prompt}"
    raise Fault(
        f"the skill did not load: Claude Code has no /{plugin.name}:{name}; check the frontmatter of its SKILL.md"
    )


def _command(version: Version, plugin: Plugin, name: str) -> str | None:
    listed = f"{plugin.name}:{as_listed(name)}" in plugin.commands
    return f"{plugin.name}:{_spelling(version, name)}" if listed else None


def _spelling(version: Version, name: str) -> str:
    """发布 and 部署 are both listed as `--`, which could run either. Only the name as written tells them apart."""
    alike = {each for folder in skills_of(version) if as_listed(each := skill_name(version, folder)) == as_listed(name)}
    return name if alike - {name} else as_listed(name)


def why_unused(stream: Stream, prompt: str, told_to_use: bool) -> str | None:
    """Each of these ends with exit 0 and a result that says `success`."""
    answer = one_line(stream.result.get("result", ""), 160)
    if not stream.reached_model:
        remedy = f"; if it runs a shell command, {how_to_allow(['Bash'])}" if "Shell command" in answer else ""
        return f"no request was made ({answer}){remedy}"
    if prompt.startswith("/"):
        loaded = "<command-name>" in stream.user_text or "Base directory for this skill" in stream.user_text
    else:
        loaded = any(call.name == "Skill" and not call.failed for call in stream.calls())
    refused_first = stream.refused and not prompt.startswith("/")
    missed = told_to_use and not loaded and not refused_first
    return "the agent answered without it; check its frontmatter" if missed else None
