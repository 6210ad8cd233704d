"""Takes the README's picture from the demo. Run from the repository's root: python -m tests.support.picture"""

import os
import tempfile
from pathlib import Path

from eval_regression.cli.main import main
from tests.support.browser import chromium, opened
from tests.support.sandbox import PROJECT, enter_sandbox

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chromium(os.environ) as browser:
        enter_sandbox(Path(folder))
        tempfile.tempdir = folder
        main(["demo", "--draft"])
        [report] = Path(folder).glob("*/.eval-workspace/release/iteration-1/report.html")
        with opened(browser, report, width=1100, height=925) as page:
            page.screenshot(path=PROJECT / "references/report.png")
