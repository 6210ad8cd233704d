import shutil
import subprocess

import pytest

from tests.support.sandbox import PROJECT


@pytest.mark.parametrize("example", sorted((PROJECT / "examples").glob("*.yml")), ids=lambda path: path.name)
def test_an_example_workflow_passes_actionlint(example, repo, host_environment):
    actionlint = shutil.which("actionlint", path=host_environment["PATH"])
    if actionlint is None and not host_environment.get("CI"):
        pytest.skip("actionlint is not installed")
    assert actionlint, "install actionlint, or micromamba for .ci/run to get it with"
    # As a local action, ours has its metadata, inputs and outputs checked too.
    local = example.read_text().replace("OWNER/eval-regression@main", "./")
    repo.write({".github/workflows/as-given.yml": example.read_text(), ".github/workflows/local.yml": local})
    shutil.copy(PROJECT / "action.yml", repo.path)

    done = subprocess.run([actionlint], env={"PATH": host_environment["PATH"]}, capture_output=True, text=True)

    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
