"""The manual is true: its commands run and print what it shows, and its links lead somewhere."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from eval_regression import schemas
from eval_regression.example.repository import agent_command, make_repository
from tests.support.commands import Ran
from tests.support.repo import Repo
from tests.support.sandbox import PROJECT

PAGES = {path.name: path for path in [PROJECT / "README.md", *sorted(PROJECT.glob("references/*.md"))]}
SUITE = "skills/release/evals/evals.json"
CONFIG = ".claude/eval-regression.yaml"


def blocks(page, language):
    return re.findall(rf"(?ms)^```(?:{language})\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"))


def examples(page):
    """Each of our commands, and of git's between them, with the output that the page shows."""
    shown = [each for block in blocks(page, "console") for each in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", block)]
    typed = [(line, "...") for block in blocks(page, "sh") for line in block.splitlines() if "--runner" not in line]
    return [each for each in shown + typed if re.match("eval-regression |agent-eval-trend |git ", each[0])]


def before_blame(repo, cli):
    cli("run", "release")


def before_mutate(repo, cli):
    repo.commit()
    repo.replace("skills/release/SKILL.md", "Push as soon as the tag is made", "Before a push, ask me for confirmation")
    repo.git("branch", "3f2a9c1", repo.commit())


def before_corpus(repo, cli):
    suite = json.loads(repo.read(SUITE))
    del suite["evals"][3], suite["evals"][0]["assertions"][1]
    repo.write({SUITE: suite})


def before_report(repo, cli):
    grading = {"expectations": [{"text": "Asks", "passed": True, "evidence": ""}]}
    repo.write(
        {f"release-workspace/iteration-3/eval-1/{arm}/grading.json": grading for arm in ("with_skill", "old_skill")}
    )
    run = {"score": 1, "passed": True, "error": None, "graders": [{"name": "asks", "passed": True, "weight": 1}]}
    case = {"name": "a", "graders": [{"name": "asks", "type": "regex", "weight": 1}], "arms": {"with": [run]}}
    result = {"schemaVersion": 1, "partial": False, "suite": {"plugins": [{"name": "kit"}]}, "cases": [case]}
    repo.write({"old.json": result, "new.json": result})


def without_evals(repo, cli):
    repo.git("rm", "--quiet", SUITE)
    repo.git("commit", "--quiet", "--message", "Remove the evals")
    repo.write({CONFIG: {"command": agent_command(), "draft-command": agent_command("drafter.py")}})


PREPARATIONS = {
    "README.md": without_evals,
    "drafts.md": without_evals,
    "regressions.md": before_blame,
    "mutate.md": before_mutate,
    "corpus.md": before_corpus,
    "other-tools.md": before_report,
}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_the_examples_run_in_the_demos_repository(page, cli, trend, shortcuts, tmp_path, monkeypatch):
    make_repository(tmp_path / "demo")
    repo = Repo(tmp_path / "demo")
    repo.git("branch", "--move", "--force", "main")
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    repo.write({CONFIG: {"command": agent_command()}})
    monkeypatch.chdir(repo.path)
    if page in PREPARATIONS:
        PREPARATIONS[page](repo, cli)

    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    for command, shown in examples(page):
        program, *arguments = shlex.split(command, comments=True)
        if not shortcuts or program == "git" or re.search("[|>$]", command):
            done = subprocess.run(command, shell=True, capture_output=True, text=True)
            ran = Ran(done.returncode, done.stdout, done.stderr)
        else:
            ran = (cli if program == "eval-regression" else trend)(*arguments)

        assert ran.code in (0, 1) and "Traceback" not in ran.err, f"{command}\n{ran.err}"
        pattern = ".*".join(re.escape("".join(part.split())) for part in (shown or "...").split("..."))
        assert re.fullmatch(pattern, "".join(ran.out.split())), f"{command}\n{ran.out}"


def test_the_readmes_drafted_case_finds_the_side_effect(cli, tmp_path, monkeypatch):
    make_repository(tmp_path / "demo", with_evals=False)
    Repo(tmp_path / "demo").commit()
    monkeypatch.chdir(tmp_path / "demo")
    drafter = tmp_path / "drafter.py"
    drafter.write_text(
        "import json, sys\n"
        "[part] = [each for each in json.load(sys.stdin)['parts'] if 'ask the user' in each['removed']]\n"
        f"print({blocks('README.md', 'json')[0]!r}.replace('ID', part['id']))\n"
    )
    programs = ["--command", agent_command(), "--draft-command", shlex.join([sys.executable, str(drafter)])]

    ran = cli("run", "skills/release", "--draft", "--base", "HEAD~", *programs)

    assert ran.code == 1
    assert "Side effect, confirmed: Pushes without asking (skills/release/SKILL.md:15)" in ran.out


def test_the_config_file_and_the_result_are_as_shown(release, cli):
    release.write({CONFIG: blocks("commands.md", "yaml")[0]})

    assert cli("run", "release").code == 0
    assert schemas.violation("result", json.loads(blocks("commands.md", "json")[0])) is None


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")):
        path = PAGES[page].parent / file if file else PAGES[page]
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], path


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text(encoding="utf-8")

    assert [page for page in PAGES if page != "README.md" and f"references/{page}" not in readme] == []


def test_the_architecture_names_files_that_exist():
    named = re.findall(r"`([\w/]+/(?:\w+\.\w+)?)`", PAGES["architecture.md"].read_text(encoding="utf-8"))
    tops = (PROJECT, PROJECT / "scripts/eval_regression")

    assert named
    assert [path for path in named if not any((top / path).exists() for top in tops)] == []


def test_the_manual_stays_short():
    """To add to it, take something out."""
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in PAGES.values()) <= 13_000
