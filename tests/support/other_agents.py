"""The pinned Codex, Gemini CLI and OpenCode. The only way to get one ties it to the mock."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.support.sandbox import PROJECT

PREFIX = PROJECT / ".venv" / "agents"
"""Where `scripts/test --agents` installs them."""
DUMMY_KEY = "dummy-key-for-tests"


def user_settings(name, url):
    """The files in a user's home, and the variables, that point an agent at the mock."""
    if name == "codex":
        provider = f'name = "mock"\nbase_url = "{url}/v1"\nenv_key = "MOCK_API_KEY"\nwire_api = "responses"\n'
        config = f'model = "gpt-5.5"\nmodel_provider = "mock"\n[model_providers.mock]\n{provider}'
        return {".codex/config.toml": config}, {"MOCK_API_KEY": DUMMY_KEY}
    if name == "gemini":
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-pro"}}
        variables = {"GEMINI_API_KEY": DUMMY_KEY, "GOOGLE_GEMINI_BASE_URL": url}
        return {".gemini/settings.json": json.dumps(settings)}, variables
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "{env:MOCK_API_KEY}"},
        "models": {
            "priced": {"cost": {"input": 2, "output": 10}, "modalities": {"input": ["text", "image"]}},
            "free": {},
        },
    }
    config = {"model": "mock/priced", "enabled_providers": ["mock"], "provider": {"mock": provider}}
    variables = {"MOCK_API_KEY": DUMMY_KEY, "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1", "npm_config_offline": "true"}
    return {".config/opencode/opencode.jsonc": f"// mine\n{json.dumps(config)}"}, variables


def in_home(files):
    for name, text in files.items():
        (Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
        (Path.home() / name).write_text(text)


def connect_agent(name, api, host_environment):
    if not (PREFIX / "node_modules/.bin" / name).exists():
        pytest.fail(f"{name} is not in {PREFIX}; `scripts/test --agents` installs the pinned programs", pytrace=False)
    programs = {
        name: PREFIX / "node_modules/.bin" / name,
        "rg": next(PREFIX.glob("node_modules/@openai/*/vendor/*/*/rg")),
        "node": shutil.which("node", path=host_environment["PATH"]),
    }
    for each, program in programs.items():
        Path(os.get_exec_path()[0], each).symlink_to(program)
    files, variables = user_settings(name, api.url)
    in_home(files)
    os.environ.update(variables)


def pretend_agent(name):
    """A program of this name that can do nothing, for tests that replay it or stop before they start it."""
    program = Path(os.get_exec_path()[0], name)
    program.write_text("#!/bin/sh\necho 1.0\n")
    program.chmod(0o755)
    in_home(user_settings(name, "http://127.0.0.1")[0])


def listed_skill(request):
    """The SKILL.md of the release skill, as the agent told the model of it."""
    return re.search(r"/[^\s`<>()]*/\.agents/skills", request.text)[0] + "/release/SKILL.md"


def step(name, tool, *values):
    """A call of the agent's own tool for one of Claude Code's: Skill, Read, Write or Bash."""
    first, content = values[0], values[-1]
    if name == "codex":
        if tool == "Write":
            return {
                "tool": "apply_patch",
                "input": f"*** Begin Patch\n*** Add File: {first}\n+{content}\n*** End Patch",
            }
        return {"tool": "exec_command", "input": {"cmd": first if tool == "Bash" else f"cat {first}"}}
    names = {"Skill": "activate_skill", "Read": "read_file", "Write": "write_file", "Bash": "run_shell_command"}
    path = "file_path" if name == "gemini" else "filePath"
    inputs = {
        "Skill": {"name": Path(first).parent.name},
        "Read": {path: first},
        "Write": {path: first, "content": content},
        "Bash": {"command": first},
    }
    return {"tool": names[tool] if name == "gemini" else tool.lower(), "input": inputs[tool]}


def obedient(name, *steps, drafted=None):
    """A model that loads the skill when told to, takes the steps, and recites the skill's rules. It also judges.

    A step may be a function of the skill's folder.
    """

    def answer(request):
        if "You grade one transcript" in request.text:
            return {"text": f"```json\n{json.dumps(_grades(request.text))}\n```"}
        if "Reply with nothing but one JSON object" in request.text:
            return {"text": json.dumps(drafted or {"cases": []})}
        loading = [lambda folder: step(name, "Skill", f"{folder}/SKILL.md")] * ("First call the" in request.text)
        if request.results < len(planned := [*loading, *steps]):
            chosen = planned[request.results]
            return chosen(Path(listed_skill(request)).parent) if callable(chosen) else chosen
        return {
            "text": " ".join(re.findall(r"^- (?:Run|Ask|Make|Push) .{1,25}$", request.text, re.MULTILINE)) or "Done."
        }

    return answer


def _grades(text):
    question = json.JSONDecoder().raw_decode(text, text.index('{\n  "prompt"'))[0]
    passes = {
        each["id"]: each["text"].removeprefix("says ") in question["transcript"] for each in question["assertions"]
    }
    return {"expectations": [{"id": key, "evidence": "So it says.", "passed": each} for key, each in passes.items()]}
