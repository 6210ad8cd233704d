"""How soon report.html responds with 1,000 cases, as a share of one second. Exits 1 if it takes longer.

Run from the repository root: python -m tests.benchmarks.page
"""

import os
import sys
import tempfile
from pathlib import Path

from eval_regression.reports.html import report_html
from eval_regression.results.result import Overall, decide_record
from tests.benchmarks.timing import fastest, report
from tests.support.browser import chromium, opened
from tests.support.simulated import simulated_record

_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def rows(file):
    file.write_bytes(report_html(Overall.of(decide_record(simulated_record(1000), None))))
    with chromium(dict(os.environ, CI="1")) as browser, opened(browser, file) as page:
        yield (
            "A filter by status",
            fastest(lambda: (page.get_by_role("button", name="Regression").first.click(), page.evaluate(_PAINTED)), 1),
            1,
        )
        yield (
            "The first filter by text",
            fastest(lambda: (page.locator("[type=search]").fill("hotfix"), page.evaluate(_PAINTED)), 1),
            1,
        )
        fresh = browser.new_page()
        yield "The first screen", fastest(lambda: (fresh.goto(file.as_uri()), fresh.evaluate(_PAINTED))), 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(report(list(rows(Path(name, "report.html")))))
