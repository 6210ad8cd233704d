"""The pinned `claude` as a person has it: an interactive session on a pseudo-terminal."""

import json
import os
import select
import subprocess
import time
from pathlib import Path

from tests.support.sandbox import DUMMY_KEY, PROJECT


def type_into_a_session(command, agreeing_to=()):
    """Type a command, granting nothing. Returns the input of the first of two hooks that fires.

    `PermissionRequest` fires when an approval prompt is about to show, and `Stop` when the turn ends. For the tools
    in `agreeing_to`, the person takes the first choice and the session goes on. Those prompts are listed as `agreed`.
    """
    assert os.environ["ANTHROPIC_BASE_URL"].startswith("http://127.0.0.1:")
    events = _set_up(Path(os.environ["CLAUDE_CONFIG_DIR"]), ("Stop", "PermissionRequest"))
    keyboard, terminal = os.openpty()
    session = subprocess.Popen(
        ["claude", "--plugin-dir", PROJECT, "--permission-mode", "default"],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm-256color"},
        start_new_session=True,
    )
    screen, agreed = bytearray(), []

    def watch(done):
        pressed = time.monotonic()
        deadline = pressed + 120
        while not done():
            assert time.monotonic() < deadline, screen[-4000:].decode(errors="replace")
            if select.select([keyboard], [], [], 0.05)[0]:
                screen.extend(os.read(keyboard, 65536))
            if agreed and time.monotonic() > pressed + 1:  # again and again, as a prompt ignores keys at first
                pressed = time.monotonic()
                os.write(keyboard, b"\r")

    try:
        watch(lambda: "❯".encode() in screen)  # noqa: RUF001
        screen.clear()
        os.write(keyboard, f"\x1b[200~{command}\x1b[201~".encode())  # pasted, so that no menu completes it
        watch(lambda: command.split()[-1].encode() in screen)
        os.write(keyboard, b"\r")
        while True:
            watch(lambda: events.read_bytes().count(b"\n") > len(agreed))
            event = json.loads(events.read_text().splitlines()[len(agreed)])
            if event.get("tool_name") not in agreeing_to:
                return event | {"agreed": agreed}
            agreed.append(event["tool_name"])
    finally:
        session.kill()
        session.wait()
        os.close(keyboard)
        os.close(terminal)


def _set_up(folder, hooks):
    """Answer the questions of a first start, and log these hooks to the file that is returned."""
    folder.mkdir(exist_ok=True)
    events = folder / "events.jsonl"
    events.touch()
    log = [{"hooks": [{"type": "command", "command": f"cat >> {events}"}]}]
    (folder / "settings.json").write_text(json.dumps({"hooks": dict.fromkeys(hooks, log)}))
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
        "projects": {str(each): {"hasTrustDialogAccepted": True} for each in (Path.cwd(), *Path.cwd().parents)},
    }
    (folder / ".claude.json").write_text(json.dumps(answers))
    return events
