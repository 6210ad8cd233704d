import subprocess


def test_show_does_not_load_the_slow_modules(repo):
    repo.commit({"README.md": "A project.\n"})

    ran = subprocess.run(
        ["env", "PYTHONPROFILEIMPORTTIME=1", "agent-eval-trend", "show"], capture_output=True, text=True
    )

    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "eval_regression.config" in loaded
    assert loaded.isdisjoint({"dataclasses", "yaml", "jinja2"})
