"""Real Chromium, for the HTML reports."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

HOSTILE = (
    '</script></style></title><script>document.title="owned"</script><!--<script>'
    '"\'><img src="hostile.png" onerror="document.title=\'owned\'">{{ 7 * 7 }}&lt;\x1b[31m\x00\u202e\ud800'
)
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium(host_environment):
    found = (shutil.which(name, path=host_environment.get("PATH")) for name in ("chromium-headless-shell", "chromium"))
    program = next(filter(None, found), None)
    if not program:
        (pytest.fail if "CI" in host_environment else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


@contextmanager
def opened(browser, path, width=1280, height=720, **options):
    """The file as a page. It must raise no error, offend no policy and ask for nothing but itself."""
    with browser.new_context(viewport={"width": width, "height": height}, **options) as context:
        page, requests, errors = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(path.as_uri())
        yield page
        assert errors == []
        assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
