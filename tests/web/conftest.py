import os
import shutil
import signal

import pytest
from playwright import sync_api

from web.browsing import QUIET, SIZES, Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    (folder / "mine.py").write_text("def first(observations, masks):\n    return masks.argmax(axis=1)")
    started = Server(folder, "--agent", "mine:first")
    yield started
    started.stop(signal.SIGINT)


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"), args=QUIET
        )


@pytest.fixture
def page(browser, server):
    context, faults = browser.new_context(viewport=SIZES["desktop"]), []
    context.set_default_timeout(120_000)
    opened = context.new_page()
    opened.on("pageerror", faults.append)
    opened.on(
        "request", lambda request: request.url.startswith((server.address, "file:")) or faults.append(request.url)
    )
    opened.goto(server.address)
    yield opened
    context.close()
    assert not faults


@pytest.fixture
def phone(browser, server):
    context, faults = browser.new_context(viewport=SIZES["phone"], has_touch=True, is_mobile=True), []
    context.set_default_timeout(120_000)
    opened = context.new_page()
    opened.on("pageerror", faults.append)
    opened.goto(server.address)
    yield opened
    context.close()
    assert not faults
