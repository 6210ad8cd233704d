"""We call a skill broken exactly when the pinned Claude Code stops showing its description to the model."""

import json
import subprocess

from eval_regression.edit.breaks import find_breaks
from eval_regression.tree import File
from eval_regression.versions.version import Version, write_files

PLAIN = "---\nname: NAME\ndescription: MARK\n---\n"
STILL_READ = {
    "colon": PLAIN.replace("MARK", "Use when: MARK"),
    "brackets": PLAIN.replace("MARK", "MARK\nargument-hint: [file] [line]"),
    "backtick": PLAIN.replace("MARK", "`MARK` and more"),
    "star": PLAIN.replace("MARK", "*MARK* and more"),
    "inner-quotes": PLAIN.replace("MARK", 'Say "go": MARK'),
    "folded": PLAIN.replace("MARK", ">\n  Use when: asked\n  MARK"),
    "tab-indent": PLAIN.replace("MARK", "MARK\nmetadata:\n\tauthor: me"),
    "tab-inside": PLAIN.replace("MARK", "MARK\tand more"),
    "twice": PLAIN.replace("name: NAME", "name: NAME\nname: NAME"),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "bom": "\ufeff" + PLAIN,
    "trailing-space": PLAIN.replace("---\nname", "--- \nname"),
    "no-name": PLAIN.replace("name: NAME\n", ""),
}
LOST = {
    "comment-above": "<!-- note -->\n" + PLAIN,
    "blank-above": "\n" + PLAIN,
    "never-closed": PLAIN.removesuffix("---\n"),
    "open-quote": PLAIN.replace("MARK", '"MARK'),
    "wrapped": PLAIN.replace("MARK", "MARK\nand a second line"),
    "wrapped-colon": PLAIN.replace("MARK", "MARK\n  Use when: asked"),
    "misspelt": PLAIN.replace("description", "descripton"),
    "list": PLAIN.replace("MARK", "\n  - MARK"),
}


def skill(name, text):
    return File((text.replace("NAME", name).replace("MARK", f"mark-{name}-end") + "\n# Title\n\nBody.\n").encode())


def test_a_break_is_what_claude_code_no_longer_describes(claude, tmp_path):
    skills = {name: skill(name, text) for name, text in (STILL_READ | LOST).items()}
    write_files(tmp_path / "plugin", {f"skills/{name}/SKILL.md": file for name, file in skills.items()})
    claude.rules.append({"steps": [{"text": "Hello."}]})

    subprocess.run(["claude", "-p", "--plugin-dir", tmp_path / "plugin"], input=b"Hi", check=True, capture_output=True)

    sent = json.dumps(claude.requests)
    assert {name for name in skills if f"mark-{name}-end" not in sent} == set(LOST)
    for name, file in skills.items():
        old, new = (Version(name, name, {"SKILL.md": each}) for each in (skill(name, PLAIN), file))
        assert bool(find_breaks(old, new)) == (name in LOST), name
