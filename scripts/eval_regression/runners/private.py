"""The folder for the settings of running sessions. They may hold a secret, so the sandbox hides it."""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_lock = threading.Lock()
_users: list[Path] = []


@contextmanager
def private_folder() -> Iterator[Path]:
    """All who need it at one time get the same, since a sandbox cannot hide a folder that is made later."""
    with _lock:
        folder = _users[0] if _users else Path(tempfile.mkdtemp(prefix="claude-launch-"))
        _users.append(folder)
    try:
        yield folder
    finally:
        with _lock:
            _users.pop()
            if not _users:
                shutil.rmtree(folder, ignore_errors=True)
