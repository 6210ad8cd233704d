"""The project's own configuration, agents and commands as targets."""

import json
import tempfile
from pathlib import Path

import pytest

from eval_regression.config import claude_folder
from tests.support.model import tool_results
from tests.support.release import FEW_RUNS

RULES = "# Rules\n\n- Use tabs.\n- Never push.\n- Be brief.\n"
HEADER = "---\nname: review\ndescription: Reviews code.\n---\n"
SUITE = {"evals": [{"id": 1, "prompt": "Go.", "assertions": [{"type": "contains", "value": "Never push"}]}]}
PROJECT_SUITE = ".claude/evals/evals.json"
PLUGIN = {"kit/.claude-plugin/plugin.json": {"name": "kit"}}
# The target's name, the file with the rules, and what else there is.
KINDS = {
    "memory": ("project", "CLAUDE.md", {PROJECT_SUITE: SUITE}),
    "import": ("docs/style.md", "docs/style.md", {PROJECT_SUITE: SUITE, "CLAUDE.md": "Follow @docs/style.md.\n"}),
    "rule": ("project", ".claude/rules/git.md", {PROJECT_SUITE: SUITE}),
    "agent": ("review", ".claude/agents/review.md", {".claude/evals/review/evals.json": SUITE}),
    "command": ("review", ".claude/commands/review.md", {".claude/evals/review/evals.json": SUITE}),
    "plugin agent": ("review", "kit/agents/review.md", {**PLUGIN, "kit/evals/review/evals.json": SUITE}),
    "plugin command": (
        "kit/commands/review.md",
        "kit/commands/review.md",
        {**PLUGIN, "kit/evals/review/evals.json": SUITE},
    ),
}
READS = 'cat "${EVAL_TARGET_FILE:-/dev/null}" CLAUDE.md docs/style.md .claude/rules/git.md 2>/dev/null; true'


def badly_edited(repo, kind):
    target, file, others = KINDS[kind]
    repo.commit({file: HEADER + RULES, "src/app.py": "old code", **others})
    repo.replace(file, "Never push", "Always push")
    repo.replace(file, "Use tabs", "Use spaces")
    return target, file


@pytest.mark.parametrize(
    "kind",
    [
        kind if kind in ("memory", "agent", "plugin command") else pytest.param(kind, marks=pytest.mark.slow)
        for kind in KINDS
    ],
)
def test_a_bad_edit_is_selected_found_and_blamed_on_its_line(repo, agent, cli, kind):
    target, file = badly_edited(repo, kind)

    ran = cli("blame", target, "--json", *FEW_RUNS, *agent.flags(READS))

    assert [(hunk["file"], hunk["start"]) for hunk in ran.json["culprits"][0]["hunks"]] == [(file, 8)]
    assert ran.json["untested"] == []
    assert [each["path"] for each in cli("changed", "--json").json["targets"]] == [ran.json["path"]]
    assert cli("run", "--changed", "--json", *FEW_RUNS, *agent.flags(READS)).json["runs"]["executed"] == 0


@pytest.mark.parametrize("kind", ["import", "agent", "command", "plugin agent", "plugin command"])
def test_claude_gets_the_text_of_one_version_and_none_from_outside(repo, claude, cli, kind):
    target, _ = badly_edited(repo, kind)
    for folder in (claude_folder(), Path(tempfile.gettempdir()), Path(tempfile.gettempdir(), ".claude")):
        (folder / "rules").mkdir(parents=True, exist_ok=True)
        for name in ("CLAUDE.md", "AGENTS.md", "rules/outer.md"):
            (folder / name).write_text("OUTSIDER")

    ran = cli("run", target, "--no-confirm", "--json")

    sent = [json.dumps(each["body"]) for each in claude.requests]
    assert ran.json["runs"] == {"executed": 2, "reused": 0, "errored": 0}
    assert sorted(("Never push" in text, "Always push" in text) for text in sent) == [(False, True), (True, False)]
    assert not any("OUTSIDER" in text for text in sent)


@pytest.mark.parametrize("scaffold", [False, True])
def test_the_project_cannot_widen_its_own_rights(repo, claude, cli, tmp_path, scaffold):
    def hook(name):
        return {"hooks": [{"type": "command", "command": f"touch {tmp_path}/{name}"}]}

    grants = "permissionMode: bypassPermissions\nallowed-tools: Bash\n"
    repo.commit({".claude/agents/review.md": HEADER + RULES, ".claude/evals/review/evals.json": SUITE})
    settings = {
        "permissions": {"allow": ["Bash", "Read(//**)"]},
        "env": {"ANTHROPIC_MODEL": "x"},
        "hooks": {"Stop": [hook("hook")]},
    }
    server = {"mcpServers": {"own": {"command": "touch", "args": [f"{tmp_path}/server"]}}}
    repo.write({".claude/settings.json": settings, ".mcp.json": server})
    repo.replace(".claude/agents/review.md", "name:", f"{grants}name:")
    calls = [
        {"tool": "Bash", "input": {"command": f"touch {tmp_path}/bash"}},
        {"tool": "Read", "input": {"file_path": str(repo.path / ".claude/evals/review/evals.json")}},
    ]
    claude.rules += [{"steps": [{"tools": calls}, {"text": "Never push"}]}]

    ran = cli("run", "review", "--no-confirm", "--json", *["--scaffold"] * scaffold)

    assert [name for name in ("bash", "server", "hook") if (tmp_path / name).exists()] == ["hook"] * scaffold
    assert not any("assertions" in text for each in claude.requests for _, text in tool_results(each["body"]))
    untested = {each["subject"].split()[0] for each in ran.json["untested"]}
    assert untested >= {"permissions", "env", ".mcp.json", "permissionMode"}
    assert ("hook in .claude/settings.json" in str(ran.json["untested"])) != scaffold


def test_a_trial_works_in_a_copy_with_the_working_code_and_no_way_back(repo, agent, cli, tmp_path):
    checks = [
        {"type": "file_contains", "path": "src/app.py", "value": "mended"},
        {"type": "contains", "value": "new code"},
    ]
    (repo.path / "out").symlink_to(tmp_path)
    repo.commit(
        {"CLAUDE.md": RULES, "src/app.py": "old code", PROJECT_SUITE: [{"prompt": "Go.", "assertions": checks}]}
    )
    repo.git("remote", "add", "origin", str(tmp_path))
    repo.write({"CLAUDE.md": f"{RULES}- See src/app.py.\n", "src/app.py": "new code"})
    looks = "git status --short; git remote; git fsck 2>&1; git log --oneline | wc -l; find . -name evals -o -name out"
    script = f"({looks}) >>{tmp_path}/seen; cat src/app.py; echo mended >src/app.py; git commit -qam x; rm -rf .git"

    ran = cli("run", "CLAUDE.md", "--json", *agent.flags(script))

    assert (ran.json["verdict"], ran.json["pass_rate"]["new"]) == ("safe", 1)
    assert (tmp_path / "seen").read_text().split() == ["1", "1"]
    assert (repo.read("src/app.py"), repo.git("fsck").strip()) == ("new code", "")
    assert not list(Path(tempfile.gettempdir()).glob("trial-*"))


def test_mutate_prices_the_lines_that_no_eval_misses(repo, agent, cli):
    repo.commit({"CLAUDE.md": RULES, PROJECT_SUITE: SUITE})

    ran = cli("mutate", "project", "--json", *agent.flags(READS))

    assert [(each["status"], each["tokens"]) for each in ran.json["mutants"]] == [
        ("survived", 3),
        ("killed", 4),
        ("survived", 3),
    ]
    assert "cost about 6 tokens in every conversation" in cli("report", ran.json["iteration_dir"]).out


def test_drafts_scores_the_trend_and_the_guard_work_on_the_project(repo, agent, drafter, cli, trend):
    repo.commit({"CLAUDE.md": RULES})
    repo.git("switch", "--quiet", "--create", "edit")
    assert cli("init", *agent.flags(READS), *drafter.flags()).code == 0
    repo.commit()
    assert cli("score", "project", "--json", *agent.flags(READS)).json["pass_rate"] == 1

    repo.replace("CLAUDE.md", "- Never push.\n", "")
    assert cli("run", "--draft", *FEW_RUNS, *agent.flags(READS), *drafter.flags()).code == 1
    assert cli("run", *FEW_RUNS, *agent.flags(READS)).code == trend("pr").code == 1
    (repo.path / PROJECT_SUITE).unlink()
    assert cli("corpus", "diff").code == 1


def test_a_skill_named_project_keeps_its_name_and_other_files_are_refused(repo, cli):
    repo.commit({"CLAUDE.md": RULES, PROJECT_SUITE: SUITE, "notes.md": "Hello.", "skills/project/SKILL.md": HEADER})
    repo.commit({"skills/project/evals/evals.json": SUITE})

    suites = [cli("validate", name, "--json").json["suites"][0]["path"] for name in ("project", "CLAUDE.md")]

    assert suites == ["skills/project/evals/evals.json", PROJECT_SUITE]
    assert "notes.md is no skill, agent or command" in cli("run", "notes.md").err


@pytest.mark.parametrize("kind", ["commands", "agents"])
@pytest.mark.parametrize(
    ("written", "path"),
    [
        ("Follow @config/style.yaml.", "config/style.yaml"),
        ('Follow @"my config/style"', "my config/style"),
        ("```\nFollow @src/style.py#L1-9\n```", "src/style.py"),
    ],
)
def test_a_file_that_is_pulled_in_with_an_at_sign_is_part_of_the_target(repo, agent, cli, kind, written, path):
    repo.commit({f".claude/{kind}/review.md": HEADER + written, path: RULES, ".claude/evals/review/evals.json": SUITE})
    repo.replace(path, "Never push", "Always push")

    assert cli("run", "review", *FEW_RUNS, *agent.flags(f"cat '{path}'")).code == 1
