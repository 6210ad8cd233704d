"""Each run asks `claude` the same free questions first, and each takes a start of the program.

So the real binary answers each of them once, and its answer is replayed for the same question and settings.
"""

import re
from pathlib import Path

from eval_regression.runners.process import run_process
from tests.support.sandbox import PINNED_CLAUDE

_answers = {}
_SETTING = re.compile("ANTHROPIC_|CLAUDE_CODE_")


def replaying(command, *, env, stdin="", **options):
    """Stands for `run_process` where `claude` is started. Whatever may reach the model is always run."""
    is_free = command[1:] in (["--version"], ["auth", "status"]) or stdin.endswith('"content": "/cost"}}\n')
    if not is_free or Path(command[0]).resolve() != PINNED_CLAUDE.resolve():
        return run_process(command, env=env, stdin=stdin, **options)
    variables = {name: re.sub(r":\d+$", "", value) for name, value in env.items() if _SETTING.match(name)}
    settings = _content(Path(env["CLAUDE_CONFIG_DIR"], "settings.json"))
    question = repr(([_content(Path(word)) if word[:1] == "/" else word for word in command[1:]], variables, settings))
    if question not in _answers:
        _answers[question] = run_process(command, env=env, stdin=stdin, **options)
    return _answers[question]


def _content(path):
    """A temporary file or folder is known by its name and what it holds. Of a skill, only the header is loaded."""
    if path.is_dir():
        return path.name, sorted(map(_content, path.iterdir()), key=repr)
    return path.name, path.is_file() and path.read_bytes().partition(b"\n---\n")[0]
