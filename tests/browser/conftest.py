"""`page` is a tab of $CHROMIUM, or of the Chromium on PATH. Any script error fails the test."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "these tests need Chromium: install the package `chromium`, or set CHROMIUM to its path"
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as running:
        yield running


@pytest.fixture
def page(browser):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        tab, faults = context.new_page(), []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        tab.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield tab
    assert not faults
