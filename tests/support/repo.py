"""A real temporary git repository."""

import json
import re
import subprocess


class Repo:
    def __init__(self, path):
        self.path = path
        if not (path / ".git").exists():  # all that gitrepository-layout asks for, without a start of `git init`
            for folder in ("objects", "refs", "hooks", "info"):
                (path / ".git" / folder).mkdir(parents=True)
            self.write({".git/HEAD": "ref: refs/heads/main\n"})

    def git(self, *arguments):
        command = ["git", "-c", "maintenance.auto=false", *arguments]
        return subprocess.run(command, cwd=self.path, check=True, capture_output=True, text=True).stdout

    def write(self, files):
        """Write {path: content}, where content is text, bytes, or anything else as JSON."""
        for name, content in files.items():
            data = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data.encode() if isinstance(data, str) else data)

    def read(self, name):
        return (self.path / name).read_text(encoding="utf-8")

    def replace(self, name, old, new):
        assert old in self.read(name)
        self.write({name: self.read(name).replace(old, new)})

    def commit(self, files=None, message="change"):
        """Write the files, commit everything, and return the commit's id."""
        self.write(files or {})
        self.git("add", "--all")
        summary = self.git("-c", "core.abbrev=no", "commit", "--allow-empty", "--message", message)
        return re.search(r" ([0-9a-f]+)\]", summary)[1]
