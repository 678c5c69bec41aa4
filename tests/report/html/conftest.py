import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from report.html.driver import Driver

import partdiff
from partdiff.report import html

OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

DESKTOP = {"width": 1366, "height": 768}

expect.set_options(timeout=30_000)


def find_chromium(playwright):
    named = os.environ.get("PARTDIFF_CHROMIUM")
    if named:
        return shutil.which(named) or pytest.fail(f"PARTDIFF_CHROMIUM: no program {named}")
    own = playwright.chromium.executable_path
    on_path = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    return next(filter(None, on_path), own if Path(own).exists() else None)


@pytest.fixture(scope="session")
def tab():
    """One tab for all the tests, since starting a renderer costs more than any of them."""
    with sync_playwright() as playwright:
        program = find_chromium(playwright)
        if program is None:
            stop = pytest.fail if os.environ.get("PARTDIFF_REQUIRE_BROWSER") == "1" else pytest.skip
            stop("no Chromium: put one on PATH, or name it in PARTDIFF_CHROMIUM")
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE_FLAGS)
        yield browser.new_page(
            viewport=DESKTOP,
            permissions=["clipboard-read", "clipboard-write"],
            offline=True,
        )
        browser.close()


@pytest.fixture
def browse(tab, tmp_path):
    """Opens a page. Whatever the test does there, it may not log an error or make a request."""
    file = tmp_path / "report.html"
    problems, requests = [], []
    listeners = {
        "console": lambda message: problems.append(message.text),
        "pageerror": lambda error: problems.append(error.stack),
        "request": lambda request: requests.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def visit(page, scheme="light", width=DESKTOP["width"]):
        tab.set_viewport_size({**DESKTOP, "width": width})
        file.write_text(page, "utf-8")
        tab.emulate_media(color_scheme=scheme, media="null")
        tab.goto(file.as_uri())
        return Driver(tab, problems)

    yield visit
    tab.evaluate("localStorage.clear()")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert problems == []
    assert set(requests) == {file.as_uri()}


@pytest.fixture(scope="session")
def demo_report():
    return partdiff.demo()


@pytest.fixture(scope="session")
def demo_page(demo_report):
    return html.render(demo_report)


@pytest.fixture
def demo(browse, demo_page):
    return browse(demo_page)
