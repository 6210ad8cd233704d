"""For random edits of random layouts, "Safe to commit" means that the mock API received each changed line."""

import json
import random
import re

import pytest

from tests.support.mock_api import text_of

CASE = {"id": 1, "prompt": "Go.", "assertions": [{"type": "contains", "value": "Done"}]}
HEADER = "---\nname: {0}\ndescription: Helps with {0}.\n---\n"
FILLERS = [
    "",
    "Ask.",
    "## Notes",
    "Never push a tag before the tests have passed.",
    "Use $ARGUMENTS here.",
    "<!-- a -->",
]
LAYOUTS = {
    "ship": {
        "skills/ship/SKILL.md": HEADER.format("ship")
        + "See a.md, deep/a.md and @b.md. Use /kit:note and kit:critic.\n",
        **dict.fromkeys(["skills/ship/a.md", "skills/ship/deep/a.md", "skills/ship/b.md"], ""),
        "commands/note.md": HEADER.format("note"),
        "agents/critic.md": HEADER.format("critic"),
    },
    "project": {
        "CLAUDE.md": "Follow @docs/a.md, and read docs/b.md.\n",
        **dict.fromkeys(["docs/a.md", "docs/b.md", "api/CLAUDE.md", "AGENTS.md", ".claude/rules/all.md"], ""),
        ".claude/rules/ts.md": '---\npaths: ["**/*.{ts,tsx}"]\n---\n',
    },
}
BESIDES = {
    "ship": {".claude-plugin/plugin.json": {"name": "kit"}, "skills/ship/evals/evals.json": [CASE]},
    "project": {".claude/evals/evals.json": [CASE], "api/x.py": "pass", "web/x.ts": "1"},
}


def random_call(chance, target):
    paths = ["BASE/a.md", "BASE/deep/a.md", "BASE/b.md"] if target == "ship" else ["docs/b.md", "api/x.py", "web/x.ts"]
    path = chance.choice(paths)
    calls = [
        ("Read", {"file_path": path}),
        ("Read", {"file_path": path, "offset": chance.randint(1, 5), "limit": chance.randint(1, 5)}),
        ("Bash", {"command": f"{chance.choice(['cat', 'head -n 4', 'tail -n 3', 'wc'])} {path}"}),
        ("Grep", {"pattern": chance.choice(["Ask", "Rule"]), "path": path, "output_mode": "content"}),
        ("Skill", {"skill": "kit:note", "args": "this"}),
        ("Agent", {"description": "Review", "prompt": "REVIEW", "subagent_type": "kit:critic"}),
    ]
    return dict(zip(("tool", "input"), chance.choice(calls if target == "ship" else calls[:4]), strict=True))


def random_edit(chance, target):
    """The files before and after, and the words that tell the changed lines."""
    old = {path: chance.choices(FILLERS, k=chance.randint(2, 9)) for path in LAYOUTS[target]}
    new, words = {path: list(lines) for path, lines in old.items()}, []
    for number, path in enumerate(chance.sample(sorted(old), chance.choice([1, 1, 1, 2]))):
        words.append(f"Rule{number}")
        line = chance.choice(["{}", "- {} holds for $ARGUMENTS.", "<!-- {} -->", '"{}" \\ é']).format(words[-1])
        chance.choice([old, new, new])[path].insert(chance.randint(0, len(old[path])), line)
    return *(
        {path: LAYOUTS[target][path] + "\n".join(each[path]) + "\n" for path in each} for each in (old, new)
    ), words


USUAL = (2, 4, 5, 9)
"""For each layout, one edit that reaches the model and one that does not."""


@pytest.mark.parametrize("seed", [pytest.param(n, marks=[] if n in USUAL else pytest.mark.slow) for n in range(40)])
def test_an_edit_is_safe_only_if_each_changed_line_was_in_a_request(repo, claude, cli, seed):
    chance = random.Random(seed)
    target = list(LAYOUTS)[seed % 2]
    old, new, words = random_edit(chance, target)
    repo.commit({**old, **BESIDES[target]})
    repo.write(new)
    calls = json.dumps([random_call(chance, target) for _ in range(chance.randint(3, 10))])

    def work(body):
        base = re.search(r"Base directory for this skill: (.*)", text_of(body["messages"][0]["content"]))
        return {"tools": json.loads(calls.replace("BASE", base[1] if base else ""))}

    claude.rules += [{"user": "REVIEW", "steps": [{"text": "Fine."}]}, {"steps": [work, {"text": "Done."}]}]

    ran = cli("run", target, "--no-confirm", "--no-sandbox")

    sent = json.dumps([each["body"] for each in claude.requests])
    all_sent = all(word in sent for word in words)
    assert ran.code == 0
    assert all_sent or "Safe to commit" not in ran.out
    if all_sent and not re.search("Grep|head|tail|limit", calls):  # a short excerpt may prove nothing
        assert "Safe to commit" in ran.out
