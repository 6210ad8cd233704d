import json
import os
from pathlib import Path

import pytest

from eval_regression.credentials import Mask
from eval_regression.messages import one_line
from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, break_it

CORE = "Zq8dummy0Xv3Lp7Rt2Wn"
SECRET = f"sk-ant-{CORE}_-_{CORE}"
LABEL = "[masked DEPLOY_TOKEN]"
AGENT = """
cat "$EVAL_SKILL_DIR/SKILL.md" -; echo "answer $DEPLOY_TOKEN"; echo "stderr $DEPLOY_TOKEN" >&2
echo "file $DEPLOY_TOKEN" > notes.txt; printf '\\0%s' "$DEPLOY_TOKEN" > "$DEPLOY_TOKEN.bin"
[ "$EVAL_CASE_ID" != crashes ]
"""
JUDGE = """
echo "stderr $DEPLOY_TOKEN" >&2
python3 -c '
import json, os, sys
asked, secret = json.load(sys.stdin), os.environ["DEPLOY_TOKEN"]
if "confuses" in asked["prompt"]:
    sys.exit(print("." * 45, secret))
grade = {"passed": "Ask before" in asked["transcript"], "evidence": "judge " + secret}
print(json.dumps({"expectations": [{"id": each["id"], **grade} for each in asked["assertions"]]}))'
"""
OUTPUTS = ["--junit", "../out/junit.xml", "--sarif", "../out/log.sarif", "--markdown", "../out/comment.md"]


@pytest.fixture(autouse=True)
def secret(sandbox, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)


@pytest.fixture
def leaky(repo, tmp_path, monkeypatch):
    """The credential is in the skill, a prompt, an assertion and a case that the edit removes."""
    cases = [
        {"id": "asks", "prompt": f"prompt {SECRET}", "assertions": [f"assertion {SECRET}"]},
        *({**CASES[0], "id": name, "name": name, "prompt": name} for name in ("crashes", "confuses")),
    ]
    removed = {"id": "old", "prompt": f"removed {SECRET}", "assertions": [SECRET]}
    cases_before = [{**cases[0], "assertions": [f"assertion {SECRET}", f"dropped {SECRET}"]}, *cases[1:], removed]
    repo.commit({SKILL: f"{SKILL_TEXT}- skill {SECRET}\n", SUITE: {"evals": cases_before}})
    repo.write({SUITE: {"evals": cases}})
    (tmp_path / "out").mkdir()
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "out/summary.md"))
    return repo


def saved(repo):
    """{path: text} of the workspace, the history and the outputs."""
    ours = [repo.path / name for name in repo.git("ls-files", "--others", "-z").split("\0")[:-1]]
    history = Path.home().rglob("*.jsonl")
    return {str(path): os.fsdecode(path.read_bytes()) for path in (*ours, *history, *Path("../out").iterdir())}


@pytest.mark.parametrize("command", ["run", "blame"])
def test_a_credential_that_everyone_echoes_is_saved_nowhere(leaky, cli, command):
    break_it(leaky)
    leaky.replace(SKILL, "Push at once.", f"Push at once, edit {SECRET}")

    ran = cli(command, "--command", AGENT, "--judge-command", JUDGE, *OUTPUTS)

    texts = saved(leaky) | {"stdout": ran.out, "stderr": ran.err}
    assert ran.code == 1
    assert [name for name, text in texts.items() if CORE in name + text] == []
    for source in ("answer", "stderr", "file", "judge", "prompt", "assertion", "skill", "edit"):
        assert any(f"{source} {LABEL}" in text for text in texts.values()), source
    assert any(name.startswith(str(Path.home())) for name in texts), "no history was written"


def test_nor_is_one_in_the_suite_of_an_unchanged_skill(leaky, cli):
    ran = cli("run", "--json", *OUTPUTS)

    assert ran.json["verdict"] == "unchanged"
    assert LABEL in ran.out
    assert [name for name, text in (saved(leaky) | {"log": ran.out + ran.err}).items() if CORE in text] == []


def test_a_token_is_masked_even_where_a_message_was_cut_through_it():
    assert Mask()([one_line(f"bad key {SECRET}", 40), SECRET[-30:]]) == [f"bad key {LABEL}…", LABEL]


def test_a_password_is_masked_inside_json_too(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", 'say "friend"\\é')

    assert Mask()(json.dumps(['say "friend"\\é'], ensure_ascii=False).encode()) == b'["[masked DB_PASSWORD]"]'


def test_ordinary_text_is_left_alone(monkeypatch):
    monkeypatch.setenv("USE_TOKEN", "true")
    monkeypatch.setenv("MAX_OUTPUT_TOKENS", "12345678")
    monkeypatch.setenv("CLOUD_CREDENTIALS", "/home/runner/work/project/project/login.json")
    text = b"true \xff 12345678 /home/runner/work/project/project/SKILL.md"

    assert Mask()(text) == text


@pytest.mark.parametrize(
    ("name", "value"),
    [("PGPASSWORD", "{}"), ("API_KEYS", "{}"), ("NPM_AUTH", "{}"), ("DATABASE_URL", "postgres://app:{}@db/app")],
)
def test_other_common_credentials_are_masked(monkeypatch, name, value):
    monkeypatch.setenv(name, value.format("hunter2-hunter2"))

    assert Mask()("it is hunter2-hunter2") == f"it is [masked {name}]"


@pytest.mark.parametrize("name", ["JIRA_API_TOKEN", "JIRA"])
@pytest.mark.parametrize("file", ["~/.claude/settings.json", ".claude/settings.json", ".claude/settings.local.json"])
def test_a_token_in_any_settings_file_is_masked(repo, monkeypatch, file, name):
    repo.write({Path(file).expanduser(): {"env": {name: CORE, "MODEL": "claude-sonnet-4-5-20250929"}}, "api/x": ""})
    monkeypatch.chdir("api")
    monkeypatch.delenv("DEPLOY_TOKEN")

    assert Mask()(f"{CORE} on claude-sonnet-4-5-20250929") == f"[masked {name}] on claude-sonnet-4-5-20250929"


def test_a_key_that_the_agent_found_by_itself_fails_a_check_and_is_saved_nowhere(leaky, cli, monkeypatch, tmp_path):
    monkeypatch.delenv("DEPLOY_TOKEN")
    (tmp_path / "found").write_text(SECRET)
    ban = {"type": "regex", "pattern": r"sk-ant-\S+", "match": "not_contains"}
    leaky.commit({SKILL: SKILL_TEXT, SUITE: {"evals": [{"prompt": "Go", "assertions": [ban]}]}})
    break_it(leaky)
    agent = f'grep -q "at once" "$EVAL_SKILL_DIR/SKILL.md" && tee notes.txt < {tmp_path}/found; echo " done"'

    ran = cli("run", "--command", agent, *OUTPUTS)

    assert ran.code == 1 and any("[masked] done" in text for text in saved(leaky).values())
    assert [name for name, text in (saved(leaky) | {"log": ran.out + ran.err}).items() if CORE in text] == []
