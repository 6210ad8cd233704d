import json
import multiprocessing
import os
import shutil
from pathlib import Path

import pytest

from eval_regression.cli.trend.main import main
from tests.support.repo import Repo


def record_when_all_are_ready(barrier, number):
    cases = {f"case-{case}": 0.5 for case in range(500)}  # a line longer than a write buffer
    barrier.wait()
    raise SystemExit(main(["record", "bot", json.dumps({"overall": number / 100, "perCase": cases})]))


@pytest.mark.skipif(os.name == "nt", reason="needs fork")
def test_32_processes_recording_at_once_lose_nothing(repo, trend, record, history):
    record({"greet": 1})
    with (history / "bot.jsonl").open("a") as file:
        file.write('{"ranAt": "2026-')
    fork = multiprocessing.get_context("fork")
    barrier = fork.Barrier(32)
    processes = [fork.Process(target=record_when_all_are_ready, args=(barrier, number)) for number in range(32)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()

    lines = (history / "bot.jsonl").read_text().splitlines()[2:]
    assert [process.exitcode for process in processes] == [0] * 32
    assert sorted(json.loads(line)["overall"] for line in lines) == [number / 100 for number in range(32)]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (b'{"ranAt": "2026-', "cut short"),
        (b'{"agent": "\xe2\x82', "cut short"),
        (b"<<<<<<< HEAD\n", "merge-conflict marker"),
        (b"[1]\n", "not a record"),
        (b'{"overall": 0.5}\n', '"ranAt" is missing'),
        (b'{"ranAt": "2026", "overall": 91}\n', "from 0 to 1"),
        (b'{"format": 2}\n', "later release"),
    ],
)
def test_a_damaged_line_costs_only_itself(trend, record, history, damage, cause):
    file = history / "bot.jsonl"
    record({"greet": 0.5})
    before = file.read_bytes() + damage
    file.write_bytes(before)
    record({"greet": 0.75})

    shown = trend("show", "--json")

    assert [run["overall"] for run in shown.json["agents"][0]["runs"]] == [0.75, 0.5]
    assert shown.err.startswith(f"warning: {file}: skipped line 2: ") and cause in shown.err
    assert file.read_bytes().startswith(before)


def test_each_conflict_marker_is_reported_at_its_line(trend, record, history):
    record({"greet": 0.5})
    line = (history / "bot.jsonl").read_text()
    (history / "bot.jsonl").write_text(f"<<<<<<< HEAD\n{line}=======\n\n{line}>>>>>>> topic\n")

    shown = trend("show")

    assert [warning.split("line ")[1][0] for warning in shown.err.splitlines()] == ["6", "3", "1"]
    assert "last 2 runs" in shown.out


@pytest.mark.parametrize("name", ["../up", "a/b", "a\\b", "..", "", "a\nb", "x" * 300, "{here}/absolute"])
def test_an_agents_name_cannot_reach_outside_the_folder(repo, trend, tmp_path, name):
    name = name.format(here=tmp_path)

    assert trend("record", name, '{"overall": 1}').code == 2
    assert "cannot be an agent's name" in trend("show", name).err
    assert not list(tmp_path.rglob("*.jsonl"))


def test_a_link_in_the_folder_is_not_written_through(trend, history, tmp_path):
    history.mkdir(parents=True)
    (tmp_path / "notes").write_text("mine")
    (history / "bot.jsonl").symlink_to(tmp_path / "notes")

    assert trend("record", "bot", '{"overall": 1}').code == 2
    assert (tmp_path / "notes").read_text() == "mine"


def test_every_worktree_and_subfolder_sees_one_history(repo, trend, record, tmp_path, monkeypatch):
    repo.commit({"docs/a.md": "a"})
    record({"greet": 0.5})
    repo.git("worktree", "add", "--quiet", str(tmp_path / "elsewhere"))
    monkeypatch.chdir(tmp_path / "elsewhere/docs")
    record({"greet": 0.75})
    monkeypatch.chdir(repo.path)

    assert "## bot (last 2 runs)" in trend("show").out


@pytest.mark.parametrize(("kind", "runs"), [("clone", [0.75, 0.5]), ("shallow", [0.75, 0.5]), ("unrelated", [0.75])])
def test_a_repository_of_the_same_name_shares_the_history_only_if_it_is_a_clone(
    repo, trend, record, tmp_path, monkeypatch, kind, runs
):
    repo.commit({"a.md": "a"})
    repo.commit({"a.md": "b"})
    record({"greet": 0.5})
    other = tmp_path / "elsewhere" / repo.path.name
    other.parent.mkdir()
    if kind == "unrelated":
        Repo(other).commit({"b.md": "b"})
    else:
        repo.git("clone", "--quiet", *["--depth=1"] * (kind == "shallow"), repo.path.as_uri(), str(other))
    monkeypatch.chdir(other)
    record({"greet": 0.75})

    assert [run["overall"] for run in trend("show", "--json").json["agents"][0]["runs"]] == runs


def test_the_folder_follows_the_flag_then_the_config_then_the_environment(repo, trend, tmp_path, monkeypatch):
    def folder(*flags):
        return Path(trend("show", "--json", *flags).json["historyDir"])

    monkeypatch.setenv("CLAUDE_PLUGIN_DATA", str(tmp_path / "data"))
    assert folder("--project", "Acme Café/EU 2.0") == tmp_path / "data/argo/agent-evals/acme_caf-eu_20"
    assert folder("--project", "注文") != folder("--project", "請求")

    repo.write({".claude/eval-regression.yaml": "trend:\n  history-dir: scores\n", "docs/a.md": "a"})
    monkeypatch.chdir("docs")
    assert folder() == repo.path / "scores"
    assert folder("--history-dir", "here") == repo.path / "docs/here"


def test_settings_come_from_flags_then_our_config_then_sf_project(repo, trend, monkeypatch):
    def settings(*flags):
        shown = trend("show", "--json", *flags).json
        return shown["project"], shown["threshold"]

    assert settings() == ("repo", 0.85)
    repo.write(
        {
            ".claude/sf-project.json": {"project": {"name": "Acme"}, "quality": {"agentEvalThreshold": 0.7}},
            ".claude/sf-project.prod.json": {"project": {"org": "x"}, "quality": {"agentEvalThreshold": 0.95}},
        }
    )
    assert (settings(), settings("--env", "prod")) == (("Acme", 0.7), ("Acme", 0.95))
    assert "sf-project.qa.json is missing" in trend("show", "--env", "qa").err
    monkeypatch.setenv("ENV", "prod")
    assert settings() == ("Acme", 0.95)
    repo.write({".claude/eval-regression.yaml": "trend:\n  threshold: 0\n"})
    assert (settings(), settings("--threshold", 0.5, "--project", "B")) == (("Acme", 0), ("B", 0.5))


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        ({".claude/eval-regression.yaml": "trend: {treshold: 1}"}, [], "no setting 'treshold'"),
        ({".claude/eval-regression.yaml": "trend: {threshold: 85}"}, [], "trend: threshold is 85"),
        ({".claude/sf-project.json": {"project": "Acme"}}, [], "cannot read project.name"),
        ({}, ["--env", "prod"], "sf-project.json is missing"),
        ({}, ["--epsilon", "nan"], "--epsilon is NaN"),
    ],
)
def test_a_bad_setting_is_named(repo, trend, files, flags, message):
    repo.write(files)

    ran = trend("show", *flags)

    assert ran.code == 2 and message in ran.err


def test_scores_can_be_kept_without_a_repository(repo, trend, record):
    shutil.rmtree(".git")
    record({"greet": 1})

    assert trend("show", "--json").json["agents"][0]["runs"][0]["git"]["sha"] is None
    assert "not in a git repository" in trend("pr").err


def test_a_worktree_whose_repository_is_gone_gets_no_history_of_its_own(trend, tmp_path, monkeypatch):
    (tmp_path / "orphan").mkdir()
    (tmp_path / "orphan/.git").write_text("gitdir: nowhere\n")
    monkeypatch.chdir(tmp_path / "orphan")

    shown = trend("show")

    assert shown.code == 2 and "git cannot open the repository" in shown.err
