"""Chromium with the network off, for the tests and the benchmark."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, width=1100, touch=False):
    """The page at `path`. It fails on a console message, a script error or a second request."""
    context = browser.new_context(
        offline=True, has_touch=touch, viewport={"width": width, "height": 900}
    )
    page = context.new_page()
    trouble = []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda sent: sent.url == path.as_uri() or trouble.append(sent.url))
    try:
        page.goto(path.as_uri())
        yield page
    finally:
        context.close()
        assert not trouble, trouble


def drawing_time(page):
    """Wait for every chart, and give the seconds since the page began to load."""
    body = page.wait_for_selector("body[data-drawn]", state="attached")
    return float(body.get_attribute("data-drawn")) / 1000
